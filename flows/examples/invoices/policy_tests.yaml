# approval-bot test invoices
- name: A small sum is only logged
  call: pay_invoice
  args: {supplier: Fabrikam, invoice_no: F-1, amount: 490, currency: EUR, cost_centre: office}
  expect: {do: log, rule: Small sums}

- name: A second copy is denied
  call: pay_invoice
  args: {supplier: Fabrikam, invoice_no: F-1, amount: 490, currency: EUR, cost_centre: office}
  totals: {copies: 2}
  expect: {do: deny, rule: Duplicate}

- name: An amount above its lines is denied
  call: pay_invoice
  args:
    supplier: Fabrikam
    invoice_no: F-2
    amount: 100
    currency: EUR
    cost_centre: office
    lines: [{item: Desk, quantity: 1, unit_price: 90}]
  expect: {do: deny, rule: Lines}

- name: A large invoice needs the manager, the owner and the CFO
  call: pay_invoice
  requester: alex@contoso.com
  args: {supplier: Fabrikam, invoice_no: F-3, amount: 60000, currency: EUR, cost_centre: engineering}
  expect:
    rule: Delegation of authority
    stages: [[megan@contoso.com], [diego@contoso.com], [nestor@contoso.com]]

- name: An owner's own invoice goes to treasury instead
  call: pay_invoice
  requester: diego@contoso.com
  args: {supplier: Fabrikam, invoice_no: F-4, amount: 6000, currency: EUR, cost_centre: engineering}
  expect: {stages: [[megan@contoso.com], [treasury]]}

- name: An invoice with another IBAN needs treasury too
  call: pay_invoice
  requester: alex@contoso.com
  args:
    invoice: Fabrikam-F-201.pdf
    supplier: Fabrikam
    invoice_no: F-201
    amount: 2380
    currency: EUR
    iban: DE89370400440532013000
    cost_centre: office
  expect: {stages: [[megan@contoso.com], [treasury]]}

- {name: Anyone may list payments, call: list_payments, args: {supplier: Fabrikam}, expect: {do: allow}}
