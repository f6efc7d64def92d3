name: chaos
instructions: You pay.
reviewers:
  leads: [megan@contoso.com, diego@contoso.com]
  finance: [adele@contoso.com, lee@contoso.com, nestor@contoso.com]
  owner: {python: tools.py}
  by_table: {table: approvers.csv, amount: args.amount}
attachments: true
callers:
  staff: {entra: {clients: [aebc6443-996d-45c2-90f0-388ff96faa56]}, tools: [pay_signed_in], hold_for: 2s}
  agent: {key: the-key-of-the-agent, tools: ["pay*"], hold_for: 2s}
tools:
  pay:
    python: tools.py
    approval: &rules
      - {when: "args.amount > 500", to: finance, quorum: 2, substitutes: [sam@contoso.com]}
      - {to: leads, editable: [amount]}
  pay_safely:
    python: tools.py
    retry_safe: true
    approval: *rules
  pay_in_stages:
    python: tools.py:pay
    facts: tools.py:standing
    one_at_a_time: false
    approval: {stages: [{to: leads}, {to: finance, when: args.amount > 100 && facts.known}], editable: [amount]}
  pay_a_supplier:
    python: tools.py
    facts: tools.py:supplier
    approval: {stages: [{to: leads}, {to: adele@contoso.com}]}
  pay_from_a_list:
    python: tools.py:pay
    approval: {to: megan@contoso.com, batch: true}
  pay_petty_cash:
    python: tools.py:pay_slowly
    timeout: 10s
    one_at_a_time: {per: args.account}
    totals: {today: {sum: args.amount, per: args.account, within: 1d}}
    approval: [{when: totals.today > 100, do: deny}, {do: log}]
  pay_an_invoice: {python: tools.py, files: [invoice], approval: {to: leads}}
  pay_by_table: {python: "tools.py:pay", approval: {to: by_table}}
  pay_a_colleague: {python: "tools.py:pay", facts: "tools.py:colleague", concerns: [facts.who], approval: {to: leads}}
  pay_later: {python: "tools.py:pay", not_before: 2s, approval: {to: leads}}
  pay_signed_in: {python: "tools.py:pay", approval: {to: [leads, owner]}}
  lend:
    python: tools.py:pay
    timeout: 10s
    undo: {tool: take_back, after: 1s}
    approval: {do: review, to: adele@contoso.com}
  take_back: {python: tools.py, retry_safe: true, approval: deny}
external:
  wire:
    callers: [agent]
    parameters: &payment
      type: object
      properties: {case: {type: string}, amount: {type: integer}, account: {type: integer}, fatal: {type: boolean}}
    approval: *rules
  expenses: {callers: [agent], parameters: *payment, approval: {to: [leads, owner]}}
