name: payments
instructions: >
  You help staff pay suppliers by card. Collect the payee, the amount and the card number,
  check them with collect_details, and then pay.

examples:
  - say: Pay 249.50 to Fabrikam with card 4111 1111 1111 1111
    typed: /pay payee=Fabrikam amount=249.50 card_number=4111111111111111
  - say: Pay 5,400 to Northwind with card 4111 1111 1111 1111
    typed: /pay payee=Northwind amount=5400 card_number=4111111111111111
  - say: Only check a payment of 249.50 to Fabrikam with card 4111 1111 1111 1111
    typed: /collect_details payee=Fabrikam amount=249.50 card_number=4111111111111111

reviewers:
  manager: {python: tools.py}
  finance: [adele@contoso.com, lee@contoso.com]

human_in_the_loop:
  to: manager
  title: Pay ${args.amount} to ${args.payee} # For messages. The card has the template.
  template: card.json
  remind_every: 4h
  escalate: {after: 1d, to: finance}
  expires_after: 3d

tools:
  collect_details: {python: tools.py, risk: low, sensitive: [card_number]}
  pay:
    python: tools.py
    retry_safe: true
    label: Pay by card
    show: {args.amount: {currency: args.currency}}
    sensitive: [card_number]
    approval:
      - {when: "args.amount > 1000", stages: [{to: manager}, {to: finance, escalate: false}]}
      - {editable: [amount]}
