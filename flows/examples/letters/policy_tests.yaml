# approval-bot test letters
- name: Every letter goes to the editors
  call: reply
  args: {draft: "Dear Dana, we are sorry."}
  expect: {do: ask, stages: [[editors]]}
