# approval-bot test payments
- name: A small payment needs the requester's manager
  call: pay
  requester: alex@contoso.com
  args: {payee: Fabrikam, amount: 249.50, card_number: "4111111111111111"}
  reviewers: {manager: [megan@contoso.com]}
  expect: {stages: [[megan@contoso.com]]}

- name: A large one needs finance too
  call: pay
  requester: alex@contoso.com
  args: {payee: Northwind, amount: 5400, card_number: "4111111111111111"}
  reviewers: {manager: [megan@contoso.com]}
  expect: {stages: [[megan@contoso.com], [finance]]}
