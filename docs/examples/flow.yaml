name: treasury

callers:
  billing_agent: {key: "${APPROVAL_BOT_KEY}"}

external:
  wire_money:
    callers: [billing_agent]
    parameters:
      type: object
      properties: {iban: {type: string}, amount: {type: number}}
      required: [iban, amount]
    approval: {to: megan@contoso.com, title: "Wire ${args.amount}", editable: [amount]}
