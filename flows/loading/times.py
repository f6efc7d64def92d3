"""Checks an action's `not_before`, `not_after` and `undo`, and its sensitive results."""

from flows.actions.schemas import declared_properties
from flows.config import schema
from flows.config.errors import Mistake
from flows.config.scalars import seconds_in
from flows.loading.flow import Flow, Times
from flows.loading.scope import Scope
from flows.text import listed, nearest

RESULT, UNDOES = "result.", "undoes"


def times_of(subject: Scope, is_run_by_the_bot: bool) -> Times:
    """Raises Mistake."""
    spec, wait = subject.governed, 0.0
    has_private_results = any(name.startswith(RESULT) for name in spec.sensitive or ())
    for key, is_set in ("not_before", spec.not_before), ("undo", spec.undo), ("sensitive", has_private_results):
        if is_set and not is_run_by_the_bot:
            raise Mistake("this is for a tool that the bot runs itself. Remove it.", key)
    if spec.undo and (spec.undo.at is None) == (spec.undo.after is None):
        raise Mistake("it needs either at: or after:. Set exactly one.", "undo")
    if spec.not_before and spec.not_before[0].isdigit():
        try:
            wait = seconds_in(spec.not_before)
        except ValueError as error:
            raise Mistake(str(error), "not_before") from None
    times = Times("" if wait else spec.not_before or "", wait, spec.not_after or "", spec.undo)
    for key, path in times.paths.items():
        subject.check_text(path, key, "a time", "args.start or facts.due")
        if path.removeprefix("args.") in (spec.sensitive or ()):
            raise Mistake(f"{path} is sensitive, and a card must show the time. Remove one of them.", key)
    return times


def check_undo(flow: Flow, undo: schema.UndoSpec, arguments: set[str] | None) -> None:
    """`arguments` are those of the call to undo, if they are known. Raises Mistake."""
    if undo.tool not in flow.spec.tools:
        raise Mistake(f'there is no tool "{undo.tool}". {nearest(undo.tool, flow.spec.tools)}')
    if not (found := flow.undoer(undo.tool)):  # Its own fault has been reported.
        return
    performer, policy = found.performer, found.policy
    if not performer.retry_safe:
        raise Mistake(f"{undo.tool} is tried until it succeeds, so it needs retry_safe: true.")
    if performer.file_args or policy.private_results:
        raise Mistake(f"{undo.tool} cannot be an undo, because it takes files or has a sensitive result.")
    required = {*performer.offer.schema.get("required", ())} & declared_properties(performer.offer.schema).keys()
    if arguments is not None and (missing := sorted(required - arguments - {UNDOES})):
        raise Mistake(f"{undo.tool} needs {listed(missing)}, which this action does not have. Give it a default.")
