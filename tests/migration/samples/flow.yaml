name: formats
instructions: You help.
reviewers: {leads: [megan@contoso.com, diego@contoso.com]}
tools:
  look_up: {python: tools.py}
  refund: {python: tools.py, approval: {to: leads, quorum: 2, editable: [amount]}}
