name: shop
instructions: >
  You help the support staff of a small shop with orders, refunds and customers.
  Look an order up before you refund it. Keep your answers short.

examples: # With no model, each stands for its typed calls.
  - say: Refund $80 on order 1042, it came broken
    typed: /issue_refund order_id=1042 amount=80 reason="It came broken"
  - say: Refund $25 on order 1043 and $45 on 1044
    typed: |-
      /issue_refund order_id=1043 amount=25
      /issue_refund order_id=1044 amount=45
  - {say: Refund $750 on order 1046, typed: /issue_refund order_id=1046 amount=750}
  - {say: Refund $5 on order 1045, typed: /issue_refund order_id=1045 amount=5}
  - say: Tell Dana that her refund is on its way
    typed: /send_email to=dana@example.com subject="Your refund" body="It is on its way."
  - say: Dispute the chargeback on order 1044
    typed: /disputes task="File a dispute about the chargeback on order 1044"
  - {say: Reserve two kettles, typed: /warehouse__reserve_stock item=kettle quantity=2}
  - {say: Write off a debt, typed: /use_skill name=write_off_debt}
  - {say: Delete the customer casey@example.com, typed: /delete_customer email=casey@example.com}

reviewers:
  leads: [megan@contoso.com, diego@contoso.com]
  finance: [adele@contoso.com, lee@contoso.com, nestor@contoso.com]

human_in_the_loop:
  to: leads
  expires_after: 3d

default_approval: ask

tools:
  look_up_order: {python: tools.py, approval: allow}

  issue_refund:
    python: tools.py
    retry_safe: true
    facts: tools.py:order_facts
    label: Refund an order
    show:
      args.amount: {currency: USD}
      facts.total: {label: Order total, currency: USD}
      facts.refunded: {label: Refunded, currency: USD}
      facts.refundable: {label: Left to refund, currency: USD}
    approval:
      - {when: "args.amount > facts.refundable", do: deny, reason: That is more than is left of the order.}
      - {when: "args.amount + facts.refunded < 10", do: log}
      - when: "args.amount + facts.refunded > 500"
        title: Refund ${args.amount} to ${facts.customer}
        stages: [{to: leads}, {to: finance, quorum: 2}]
        editable: [amount]
      - title: Refund ${args.amount} to ${facts.customer}
        editable: [amount]
        post_approval_instructions: Give the user the refund's reference.

  send_email:
    python: tools.py
    label: Send an e-mail
    approval: {title: "E-mail ${args.to}", editable: [subject, body], remember: true}

  delete_customer:
    python: tools.py
    approval: {title: "Delete ${args.email}", description: This cannot be undone., quorum: all}

handoffs:
  disputes: {flow: disputes.yaml, description: Files a dispute about an order with the payment provider.}

skills:
  write_off_debt: {path: skills/write-off-debt}

mcp:
  warehouse:
    command: [python, warehouse.py]
    tools: {stock_level: {approval: allow}}
