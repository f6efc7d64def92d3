name: access
instructions: >
  You are the IT help desk. You grant rights for a short time, restart servers and reset passwords.
  Name people by their e-mail address, such as alex@contoso.com. The servers are web-1 and db-1.

# Its times are minutes, so that you can watch. A real one would count hours.
examples:
  - {say: Give Alex admin rights, typed: /grant_access employee=alex@contoso.com role=admin}
  - say: It is an emergency. Give Alex admin rights now
    typed: /grant_access employee=alex@contoso.com role=admin emergency=true
  - {say: Restart web-1, typed: /restart_server server=web-1}
  - {say: Reset my password, typed: /reset_password}
  - {say: List who has which rights, typed: /list_rights}

reviewers:
  manager: {python: tools.py} # Or {entra: manager, of: args.employee}.
  security: [adele@contoso.com, lee@contoso.com]
  it_leads: [megan@contoso.com, diego@contoso.com]
auditors: [nestor@contoso.com]
operators: [it_leads] # As Megan, type "freeze because of an incident", and later "unfreeze".

tools:
  list_rights: {python: tools.py, approval: allow}

  grant_access:
    python: tools.py
    facts: tools.py:employee_facts
    concerns: [facts.email]
    show: {facts.email: false}
    undo: {tool: revoke_access, after: 2m} # Or at: args.until, for a time that the requester names.
    approval:
      - name: Emergency
        when: args.emergency
        do: review
        to: security
        title: "Emergency: ${args.role} rights for ${facts.name}"
      - {name: Readers, when: "args.role == 'reader'", do: review, sample: 0.1, to: it_leads}
      - {name: Manager, to: manager, otherwise: security, title: "Give ${facts.name} ${args.role} rights"}
  revoke_access: {python: tools.py, retry_safe: true, approval: deny} # The model cannot call it. Only an undo does.

  restart_server:
    python: tools.py
    facts: tools.py:change_window
    not_before: facts.opens
    not_after: facts.closes
    approval: {to: it_leads, title: "Restart ${args.server} in its change window"}
    show: {facts.opens: false, facts.closes: false}

  reset_password: {python: tools.py, sensitive: [result.password], approval: log}
