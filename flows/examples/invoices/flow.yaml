name: invoices
instructions: >
  You help accounts payable to pay suppliers' invoices. Pass on each invoice exactly as it is written,
  with its lines, its IBAN and its file. Give the supplier's name in full:
  Fabrikam, Northwind Traders or Müller & Söhne GmbH.

attachments: {keep_for: 3650d}

examples: # With no model, each stands for its typed calls. The playground attaches the file that one names from samples/.
  - say: Pay the attached invoice from Fabrikam, for the office
    typed: >-
      /pay_invoice invoice=Fabrikam-F-200.pdf supplier=Fabrikam invoice_no=F-200 amount=1190 currency=EUR
      iban=DE02120300000000202051 cost_centre=office
  - say: Pay this office invoice, which gives a new IBAN
    typed: >-
      /pay_invoice invoice=Fabrikam-F-201.pdf supplier=Fabrikam invoice_no=F-201 amount=2380 currency=EUR
      iban=DE89370400440532013000 cost_centre=office
  - say: Pay this scanned invoice, for the office
    typed: >-
      /pay_invoice invoice=Northwind-N-20-scan.pdf supplier="Northwind Traders" invoice_no=N-20 amount=714 currency=EUR
      iban=GB33BUKB20201555555555 cost_centre=office
  - say: Pay Fabrikam's F-100 over 490 euros, for the office # A small sum. Try it twice, and then the next.
    typed: /pay_invoice supplier=Fabrikam invoice_no=F-100 amount=490 currency=EUR cost_centre=office
  - say: Pay Fabrikam's F-101 over 490 euros, for the office
    typed: /pay_invoice supplier=Fabrikam invoice_no=F-101 amount=490 currency=EUR cost_centre=office
  - say: Pay Northwind's N-7 over 8,000 dollars, for engineering
    typed: /pay_invoice supplier="Northwind Traders" invoice_no=N-7 amount=8000 currency=USD cost_centre=engineering
  - say: "Pay for the office: Northwind's N-8 (620 euros) and N-9 (1,250.40 euros), Fabrikam's F-102 (875 dollars)"
    typed: |-
      /pay_invoice supplier="Northwind Traders" invoice_no=N-8 amount=620 currency=EUR cost_centre=office
      /pay_invoice supplier="Northwind Traders" invoice_no=N-9 amount=1250.40 currency=EUR cost_centre=office
      /pay_invoice supplier=Fabrikam invoice_no=F-102 amount=875 currency=USD cost_centre=office
  - say: Pay Müller's RE-0001 over 61,912.50 dollars, for engineering's lathe
    typed: >-
      /pay_invoice supplier="Müller & Söhne GmbH" invoice_no=RE-0001 amount=61912.50 currency=USD cost_centre=engineering
      lines=[{"item": "Lathe", "quantity": 1, "unit_price": 60000}, {"item": "Chuck", "quantity": 3, "unit_price": 637.50}]

reviewers:
  manager: {python: tools.py} # Or {entra: manager}, which dev answers from a sample directory.
  owner: {table: approvers.csv, match: {cost_centre: args.cost_centre}, amount: facts.eur}
  treasury: [adele@contoso.com, lee@contoso.com]
  cfo: [nestor@contoso.com]

# A holiday: as Megan, type "away", and name someone of treasury. The clocks rest at night and on public holidays.
human_in_the_loop: {substitutes: [treasury, diego@contoso.com], remind_every: 1d, expires_after: 10d}
time_zone: Europe/Berlin
working_hours: {days: mon-fri, hours: "08:00-18:00", holidays: DE-BY}

tools:
  list_payments: {python: tools.py, approval: allow}
  pay_invoice:
    python: tools.py
    facts: tools.py:invoice_facts
    files: [invoice]
    trace: [invoice_no, amount, iban]
    one_at_a_time: {per: facts.supplier_id}
    totals:
      today: {sum: facts.eur, per: facts.supplier_id, within: 1d}
      copies: {per: [facts.supplier_id, facts.invoice_key], within: 400d}
      alike: {per: [facts.supplier_id, facts.run_together], within: 400d}
      alike_in_one: {sum: facts.is_one_number, per: [facts.supplier_id, facts.run_together], within: 400d}
      same_file: {per: facts.document, within: 400d}
    approval:
      - name: Duplicate
        when: totals.copies > 1 || totals.same_file > 1
        do: deny
        reason: This invoice was already submitted.
      - {name: Lines, when: "!facts.lines_cover_it", do: deny, reason: That is more than its lines come to.}
      - name: Small sums
        when: >-
          totals.today < 500 && !facts.bank_changed && !facts.other_iban && (totals.alike == 1 || totals.alike_in_one == 0)
          && (args.invoice == null || 'document' in sources.amount)
        do: log
      - name: Delegation of authority
        title: Pay ${args.amount} to ${facts.supplier} for ${args.invoice_no}
        editable: [amount]
        batch: true
        wait_for_all: false
        stages:
          - {to: manager, escalate: {after: 2d, to: treasury}}
          - {to: owner, when: facts.eur > 5000, if_already_approved: skip, otherwise: treasury}
          - {to: treasury, when: facts.bank_changed || facts.other_iban}
          - {to: cfo, when: totals.today > 50000}
    label: Pay an invoice
    show:
      args.amount: {currency: args.currency}
      args.lines.unit_price: {currency: args.currency}
      facts.eur: {hidden: true, pin: false} # It follows the amount, which a reviewer may edit.
      totals.today: {label: "Today, in all", currency: EUR}
      facts.supplier_id: {hidden: true, pin: true}
      args.iban: {label: Invoice's IBAN}
      facts.iban: {label: Supplier's IBAN}
      facts.invoice_key: false
      facts.run_together: false
      facts.is_one_number: false
      totals.alike: false
      totals.alike_in_one: false
      facts.document: false
      facts.other_iban: false
      facts.bank_changed: false
      facts.lines_cover_it: false
      totals.copies: false
      totals.same_file: false
    warnings:
      - {when: totals.alike > 1 && totals.alike_in_one > 0, text: An invoice with nearly this number was already submitted.}
      - {when: facts.bank_changed, text: The supplier's bank details have changed.}
      - {when: facts.other_iban, text: The invoice gives another IBAN. The payment goes to the supplier's.}
    links:
      - {title: Open it in the ERP, url: "https://erp.contoso.com/invoices/${args.invoice_no}"}
