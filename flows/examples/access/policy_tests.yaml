# approval-bot test access
- name: The employee's manager approves admin rights
  call: grant_access
  requester: diego@contoso.com
  args: {employee: alex@contoso.com, role: admin}
  expect: {do: ask, stages: [[megan@contoso.com]]}

- name: Security decides for someone who has no manager
  call: grant_access
  args: {employee: nestor@contoso.com, role: admin}
  expect: {stages: [[security]]}

- name: An emergency is reviewed afterwards, and not by whoever got the rights
  call: grant_access
  args: {employee: lee@contoso.com, role: admin, emergency: true}
  expect: {do: review, stages: [[adele@contoso.com]]}

- name: Reading rights are not held up
  call: grant_access
  args: {employee: alex@contoso.com, role: reader}
  expect: {do: review, rule: Readers}

- {name: Nobody revokes by hand, call: revoke_access, args: {undoes: {}}, expect: {do: deny}}
- {name: A restart needs a lead, call: restart_server, args: {server: web-1}, expect: {stages: [[it_leads]]}}
- {name: A password reset is logged, call: reset_password, expect: {do: log}}
- {name: Anyone may list the rights, call: list_rights, expect: {do: allow}}
