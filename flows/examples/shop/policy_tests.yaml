# approval-bot test shop
- name: A refund of more than is left is denied
  call: issue_refund
  args: {order_id: "1042", amount: 50}
  facts: {customer: Dana Swope, total: 120, refunded: 80, refundable: 40}
  expect: {do: deny, reason: more than is left}

- name: A tiny refund is only logged
  call: issue_refund
  args: {order_id: "1042", amount: 5}
  facts: {customer: Dana Swope, total: 120, refunded: 0, refundable: 120}
  expect: {do: log}

- name: A large refund needs a lead, and two of finance
  call: issue_refund
  args: {order_id: "1046", amount: 750}
  facts: {customer: Dana Swope, total: 900, refunded: 0, refundable: 900}
  expect: {stages: [[leads], [finance]], quorums: [1, 2]}

- name: A lead does not approve their own refund
  call: issue_refund
  requester: megan@contoso.com
  args: {order_id: "1042", amount: 80}
  facts: {customer: Dana Swope, total: 120, refunded: 0, refundable: 120}
  expect: {stages: [[diego@contoso.com]]}

- {name: Deleting needs every lead, call: delete_customer, args: {email: casey@example.com}, expect: {quorums: [all]}}
