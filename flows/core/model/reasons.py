"""Why the machines ended a call or refused an event. `flows.messages` puts these into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from flows.core.model.records import Frozen

ReasonCode = Literal[
    "duplicate", "holds_a_secret", "too_many_open", "only_the_requester", "too_few_reviewers",
    "already_answered", "run_cancelled", "run_ended", "agent_stopped", "ended_before_answer",
    "interrupted", "second_try_failed", "after_unknown", "no_decision", "no_result", "not_claimed",
    "look_ups_failed", "resolved", "not_allowed", "too_big", "flow_changed", "look_up_failed", "undecidable", "raised",
    "never_began", "unsteady", "file_changed", "nobody_to_ask", "concerns_a_reviewer", "not_a_requester",
    "not_a_time", "too_far_ahead", "ends_too_soon", "too_late", "no_private_chat", "not_needed",
]  # fmt: skip

Why = Literal[
    "stranger", "own", "closed", "counted", "not_yet", "outdated", "not_offered", "bad_edit", "too_slow",
    "try_again", "emptied", "nobody_for_edit", "wrong_state", "no_question", "too_many_questions", "no_answer",
    "answered", "not_the_requester", "some", "represented", "reassigned", "not_their_seat", "not_a_substitute",
    "cannot_substitute", "unidentified", "drifted", "facts_changed", "concerned", "concerns_the_editor", "no_comment",
    "frozen", "too_long",
]  # fmt: skip


class Reason(Frozen):
    code: ReasonCode
    values: dict[str, int | float | str | list[str]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Refused:
    why: Why
    detail: str = ""
    names: tuple[str, ...] = ()  # The arguments that it is about.
    earlier: Mapping[str, object] = field(default_factory=dict)  # The facts that have drifted, as the card had them.
    by_call: Mapping[int, "Refused"] = field(default_factory=dict)  # Where `some` of a checklist's clicks are refused.


WRONG_STATE = Refused("wrong_state")
