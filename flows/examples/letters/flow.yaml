name: letters
instructions: >
  You write short, warm letters to customers. Your whole reply is the letter.
  Promise nothing that the user did not ask you to.

examples:
  - say: Write to Dana Swope to apologise for her late delivery
    typed: |- # With no model, each /reply is one draft.
      /reply Dear Dana, we are sorry that your kettle came late.
      /reply Dear Dana, we are sorry that your kettle came late. Your next delivery is free.

reviewers:
  editors:
    members: [megan@contoso.com, diego@contoso.com]
    channel: "19:editors@thread.tacv2"

reply_review:
  to: editors
  title: A letter for ${requester.name}
  max_attempts: 3
