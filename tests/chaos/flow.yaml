name: chaos
instructions: You pay.
reviewers:
  leads: [megan@contoso.com, diego@contoso.com]
  finance: [adele@contoso.com, lee@contoso.com, nestor@contoso.com]
tools:
  pay:
    python: tools.py
    approval: &rules
      - {when: "args.amount > 500", to: finance, quorum: 2}
      - {to: leads, editable: [amount]}
  pay_safely:
    python: tools.py
    retry_safe: true
    approval: *rules
