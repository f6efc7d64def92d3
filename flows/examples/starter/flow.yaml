# yaml-language-server: $schema=flow.schema.json
name: starter
instructions: You help support staff with orders and refunds.

# Offered in the welcome. With no model, each stands for its typed call.
examples:
  - {say: Look up order 1042, typed: /look_up_order order_id=1042}
  - {say: Refund 80 on order 1042, typed: /issue_refund order_id=1042 amount=80}

# Put your own people here: e-mail, UPN or Entra object ID. The playground opens a chat for each.
reviewers:
  leads: [megan@contoso.com, diego@contoso.com]

human_in_the_loop:
  to: leads

# A tool that names no rule is asked about.
default_approval: ask

tools:
  look_up_order: {python: tools.py, approval: allow}
  issue_refund:
    python: tools.py
    retry_safe: true # It honours idempotency_key, so it may be tried again after a crash.
    approval:
      title: Refund ${args.amount} on order ${args.order_id}
      editable: [amount]
