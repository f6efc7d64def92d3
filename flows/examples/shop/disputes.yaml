name: disputes
instructions: You file disputes about orders. Answer with the dispute's reference.

human_in_the_loop:
  to: adele@contoso.com

tools:
  file_dispute:
    python: tools.py
    retry_safe: true
    approval: {title: "Dispute order ${args.order_id}"}
examples:
  - {say: File a dispute about the chargeback on order 1044, typed: /file_dispute order_id=1044 reason=Chargeback}
