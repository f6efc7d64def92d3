"""The words on cards."""

from collections.abc import Iterator, Mapping, Sequence

from flows.config.scalars import is_address
from flows.core.model import request as requests
from flows.core.model.evaluation import Seat, Stage, Substitution
from flows.core.model.request import Decision, Question, Request, Verdict
from flows.core.model.run import Call, Run
from flows.messages import times
from flows.messages.actions import asker, deciders, names
from flows.messages.language import Plural, Sentence, listed, moment, quoted
from flows.messages.shown import readable
from flows.text import one_line

Names = Mapping[str, str]  # People's names, by their addresses.

BUTTONS: dict[Verdict, Sentence] = {
    "approve": Sentence("Approve"),
    "changes": Sentence("Request changes"),
    "reject": Sentence("Reject"),
}
SUMMARY, CLOSED = Sentence("Approval needed: {name}"), Sentence("Closed: {name}")
PLAYING = Sentence("For {address}. You stand in for them here.")
READ_ON_A_COMPUTER = Sentence("Read this on a computer: a phone may hide or change some of its characters.")
NOT_FOR_YOU_NOW = Sentence("It does not wait for you now.")
CHECKED = Sentence("Checked by the bot")
RAN_BEFORE = Sentence("The very same has already been done for this message.")
NOT_CHECKED = Sentence("This could not be checked: {text}")
REVIEW_THE_REPLY, EDIT_THE_DRAFT = Sentence("Review this reply"), Sentence("Edit it before you approve")
PLACE = Sentence("{place} of {count} that came together")
MORE_FACTS = Plural("{count} more", "{count} more")
SHOW, HIDE = Sentence("Show"), Sentence("Hide")
CHARACTERS, LINES = Plural("{count} character", "{count} characters"), Plural("{count} line", "{count} lines")
TOTAL, SAME_AS_CHECKED = Sentence("Together: {sums}"), Sentence("checked by the bot")
NO_LINK = Sentence("{title}: there is no address for this.")
COMMENT, COMMENT_FOR = Sentence("Comment (optional)"), Sentence("Comment for {name}")
COMMENT_NEEDED = Sentence("Comment, which you need to approve")
COVERS_LATER_CALLS = Sentence(
    'If you approve this unchanged, a later "{name}" for this message may run without a card.'
    " Any that has been proposed already is asked about on its own."
)
COVER_LATER_CALLS = Sentence("Cover later calls too")
CONFIRM_EMPTIED = Sentence("You emptied {names}. Approve again to confirm that, or fill it in.")
REPLACED = Sentence("This card is closed, because the request has changed: {subject}. {edits} A new card follows.")
MOVED = Sentence("This card is closed, and a newer one follows: {subject}.")
MOVED_ON = Sentence(
    "This card is closed, because an approval would now lead to something else: {subject}. A new card follows."
    " What you typed into this one is not kept."
)
LEFT_OUT = Sentence("Some history is left out, to fit the card. It is on record.")
RECEIPT = Sentence("Receipt")

ASK, SEND_ANSWER, YOUR_ANSWER = Sentence("Ask the requester"), Sentence("Send answer"), Sentence("Your answer")
HAS_A_QUESTION = Sentence("{name} has a question")
QUESTION_SUMMARY = Sentence("A question about your request: {name}")
NO_LONGER_ASKED = Sentence("The request is closed, so this needs no answer.")
_QUESTION, _ANSWER = Sentence("{name} asked: {text}"), Sentence("{name} answered: {text}")

REASSIGN, REASSIGN_TO = Sentence("Reassign"), Sentence("Reassign to (e-mail address)")
SHOW_THE_CARDS, AND_MORE = Sentence("Show the cards"), Plural("And {count} more.", "And {count} more.")
_REASSIGNED, _FROM = Sentence("Reassigned from {absent} to {name}"), Sentence("From {name}.")

CHECKLIST = Plural("{count} request waits for you", "{count} requests wait for you")
CHECKLIST_CLOSED = Sentence("This list is closed")
CHECKLIST_MOVED = Sentence("This list is closed. Type pending to see what waits for you.")
APPROVE_ALL, APPROVE_SELECTED = Sentence("Approve all"), Sentence("Approve selected")
REJECT_SELECTED = Sentence("Reject selected")
COMMENT_FOR_ALL = Sentence("Comment, for each one that you decide")
OWN_CARD = Sentence("It has left this list.")

_MAY_COUNT_TWICE = Sentence("If you are among those too, your approval also counts there.")
_ASKS, _PROGRAM_ASKS = Sentence("{name} asks: {quote}"), Sentence("The program {name} asks.")
_SENT = Sentence("{name} sent {files}.")
_ON_BEHALF = Sentence("It says that this is for {name}; that is not verified.")
_AGENT_OF = Sentence("It works for {name}.")
_ITS_REASON = Sentence("Its reason: {quote}")
_DID: dict[Verdict, Sentence] = {
    "approve": Sentence("{name} approved, {at}"),
    "reject": Sentence("{name} rejected, {at}"),
    "changes": Sentence("{name} asked for changes, {at}"),
}
_VOID = Sentence("{name} approved an earlier version, {at}")
_NOW, _THEN = Sentence("Now: {who}."), Sentence("Then: {who}.")
_SOME_OF, _ALL_OF = Plural("one of {who}", "{count} of {who}"), Sentence("all of {who}")
_ESCALATED, _EXPIRES = Sentence("It has waited long, so more people are asked."), Sentence("Expires {at}.")
_INSTEAD = {
    "nobody": Sentence("It goes to {who}, because nobody is named as {usual} here."),
    "excluded": Sentence("It goes to {who}, because {usual} cannot decide this one."),
}
_STANDS_IN = Sentence("{name} decides on behalf of {absent}.")
_THE_REQUESTER = "the requester"  # In a stage's label.


def asking(run: Run, most: int = 1000) -> str:
    quote = quoted(run.quote, most)
    if not run.quote and run.own_files:
        return _SENT(name=asker(run), files=listed(file.name for file in run.own_files))
    if not run.caller:
        return _ASKS(name=asker(run), quote=quote)
    reason = [_ITS_REASON(quote=quote)] if run.quote else []
    if run.is_signed_in:
        return " ".join([_FROM(name=asker(run)), *reason])
    whose = _AGENT_OF if run.has_a_known_requester else _ON_BEHALF
    behalf = [whose(name=one_line(run.requester.name))] if run.requester.email else []
    return " ".join([_PROGRAM_ASKS(name=asker(run)), *behalf, *reason])


def decided(run: Run, decision: Decision, with_comment: bool = True, is_a_review: bool = False) -> str:
    reviewed = times.LOOKS_RIGHT if decision.verdict == "approve" else times.FLAGGED_IT
    sentence = _VOID if decision.void else reviewed if is_a_review else _DID[decision.verdict]
    did = sentence(name=deciders([decision]), at=moment(decision.at))
    return f"{did}: {quoted(run.mask(decision.comment))}" if decision.comment and with_comment else f"{did}."


def exchange(run: Run, question: Question) -> Iterator[str]:
    yield _QUESTION(name=names([question.by]), text=quoted(run.mask(question.text)))
    if question.answer:
        yield _ANSWER(name=names([run.requester]), text=quoted(run.mask(question.answer)))


def reassigned(run: Run, substitution: Substitution) -> str:
    did = _REASSIGNED(absent=names([substitution.absent]), name=names([substitution.by]))
    return f"{did}: {quoted(run.mask(substitution.comment))}" if substitution.comment else f"{did}."


def from_whom(run: Run, call: Call) -> str:
    assert call.request
    expiry = requests.timers(call.request, run.requester).get("expire")
    return " ".join([_FROM(name=asker(run)), *([_EXPIRES(at=moment(expiry))] if expiry else [])])


def named_in(request: Request) -> list[str]:
    """The addresses that `waiting` would rather give as names."""
    stages = [stage for rule in request.rules for stage in rule.stages]
    only_ones = [stage.seats[0].address for stage in stages if len(stage.seats) == 1]
    return list({*only_ones, *(name.lower() for stage in stages for name in stage.names if is_address(name))})


def _who(run: Run, stage: Stage, count: int | str, known: Names, left: Sequence[Seat] = ()) -> str:
    """`left` are those who have yet to answer."""

    def name_of(name: str) -> str:
        return names([run.requester]) if name == _THE_REQUESTER else known.get(name.lower()) or readable(name)

    open_to = {seat.address for seat in left}
    waited_for = [name for name in stage.names if name.lower() in open_to or not is_address(name)]
    who = [name_of(name) for name in (waited_for if left and waited_for else stage.names)]
    if len(stage.seats) == 1:
        name = known.get(stage.seats[0].address)
        return f"{name} ({who[0]})" if name and name != who[0] else who[0]
    if count == 1 and all(is_address(name) for name in stage.names):
        return listed(who, any_one=True)
    return _SOME_OF(count, who=listed(who)) if isinstance(count, int) else _ALL_OF(who=listed(who))


def waiting(run: Run, request: Request, known: Names) -> str:
    needs = requests.needs(request, run.requester)
    parts = [_NOW(who=listed(_who(run, need.stage, need.missing, known, need.seats) for need in needs))]
    substitutions = {each.by.id: each.by for each in (*request.reassigned, *request.terms.absences)}
    for seat in (seat for need in needs for seat in need.seats if seat.on_behalf_of and seat.address in substitutions):
        assert seat.on_behalf_of
        parts.append(_STANDS_IN(name=names([substitutions[seat.address]]), absent=names([seat.on_behalf_of])))
    if any(wait.escalated and wait.is_for(need) for wait in request.waits for need in needs):
        parts.append(_ESCALATED())
    later = requests.later_stages(request, run.requester)
    if then := dict.fromkeys(_who(run, stage, stage.quorum, known) for stage in later):
        parts.append(_THEN(who=" → ".join(then)))
        parts += [_MAY_COUNT_TWICE()] if any(stage.counts_earlier for stage in later) else []
    for stage in (stage for stage in (*(need.stage for need in needs), *later) if stage.because):
        parts.append(_INSTEAD[stage.because](who=_who(run, stage, 1, known), usual=readable(stage.instead_of)))
    if expiry := requests.timers(request, run.requester).get("expire"):
        parts.append(_EXPIRES(at=moment(expiry)))
    return " ".join(parts)


def progress(run: Run, request: Request, with_decision: bool) -> str:
    return " ".join([*([decided(run, request.decisions[-1])] if with_decision else []), waiting(run, request, {})])
