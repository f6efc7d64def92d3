# Run these with: approval-bot test .
- name: Looking an order up needs no approval
  call: look_up_order
  args: {order_id: "1042"}
  expect: {do: allow}

- name: A refund is asked about
  call: issue_refund
  args: {order_id: "1042", amount: 80}
  expect: {do: ask, stages: [[leads]]}
