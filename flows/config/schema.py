"""Every key of the flow file. The descriptions are what an editor shows."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StrictInt,
)

from flows import limits, values
from flows.config import scalars
from flows.config.errors import Mistake
from flows.config.hours import days_in, holidays_in, minutes_in
from flows.config.scalars import Address, Clock, Label, Name, Quorum, Span, Text
from flows.core.model.evaluation import Do
from flows.text import UNITS

_SET_BY_THE_BOT = (
    "model", "messages", "input", "instructions", "prompt", "tools", "functions",
    "stream", "background", "store", "conversation", "previous_response_id",
)  # fmt: skip


def _model_options(options: dict[str, Any]) -> dict[str, Any]:
    for key in _SET_BY_THE_BOT:
        if key in options:
            raise ValueError(f'the bot decides "{key}" itself. Remove it.')
    return options


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _rules(value: object) -> object:
    if isinstance(value, str) and value in get_args(Do):
        return [{"do": value}]
    if not value or not isinstance(value, dict | list):
        said = "it is empty" if value in (None, "", [], {}) else f'"{str(value).lower()}" is not a rule'
        raise ValueError(f"{said}. Use allow, log, review, ask or deny, one rule, or a list of rules.")
    return _listed(value)


def _off(value: object) -> object:
    return None if value is False else value


def _turns(value: object) -> object:
    if not isinstance(value, bool | dict):
        raise ValueError(f'"{value}" is not a setting of one_at_a_time. Use true, false or {{per: args.x}}.')
    return {"per": None} if value is True else _off(value)


def _example(value: object) -> object:
    return value if isinstance(value, dict) else {"say": value}


def _group(value: object) -> object:
    return value if isinstance(value, dict) else {"members": value}


Names = Annotated[list[Text], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Risk = Literal["low", "medium", "high"]


class Part(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True, defer_build=True
    )


def exactly_one(part: Part, keys: Sequence[str]) -> str:
    """The one of these keys that is set. Raises Mistake."""
    if len(found := [key for key in keys if getattr(part, key) is not None]) != 1:
        raise Mistake(f"it needs either {' or '.join(f'{key}:' for key in keys)}. Set exactly one.")
    return found[0]


class Escalation(Part):
    after: Clock
    """How long a stage may wait before more people are asked."""
    to: Names
    """Who joins in. The first reviewers can still decide."""


class Terms(Part):
    to: Names | None = None
    """Who is asked: a group, a person, a list of these, `requester` or `auto`."""
    title: Text | None = None
    """The card's title. It can use ${args.x}, ${facts.x}, ${totals.x} and ${requester.name}."""
    description: Text | None = None
    """The text under the title, with the same placeholders."""
    template: Text | None = None
    """A JSON file of Adaptive Card elements, shown in place of the title and description."""
    notify_requester: StrictBool = True
    """false: the requester is told only what did not run, or may not have."""
    post_approval_instructions: Text | None = None
    """Given to the model with the result of an approved call."""
    remember: StrictBool = False
    """true: one approval can cover the tool for the rest of the run."""
    quorum: Quorum = 1
    """How many must approve: a number, or all. One rejection rejects."""
    otherwise: Names | None = None
    """Who is asked instead, if too few people are left for a stage."""
    require_comment: StrictBool = False
    """true: Approve needs a comment."""
    allow_self: StrictBool = False
    """true: requesters may approve their own requests."""
    batch: StrictBool = False
    """true: its requests may be decided together, on a checklist."""
    wait_for_all: StrictBool = True
    """false: each call runs once it is approved, and does not wait for the other requests of its turn."""
    remind_every: Clock | None = None
    """How often those who have not answered are reminded."""
    escalate: Escalation | None = None
    """Ask more people after a while."""
    expires_after: Clock | None = None
    """How long until an unanswered request counts as rejected."""
    substitutes: Annotated[list[Text], BeforeValidator(_listed, json_schema_input_type=str | list[str])] = []
    """Who may stand in for a reviewer: groups, people or `anyone`. The default is nobody."""


class StageSpec(Part):
    to: Names
    """Who is asked at this stage."""
    quorum: Quorum = 1
    """How many of them must approve."""
    when: Text | None = None
    """A CEL condition. The stage is asked only if it holds."""
    escalate: Annotated[
        Escalation | None, BeforeValidator(_off, json_schema_input_type=Escalation | Literal[False])
    ] = None
    """In place of the rule's. false turns it off for this stage."""
    otherwise: Names | None = None
    """In place of the rule's."""
    if_already_approved: Literal["skip"] | None = None
    """skip: an earlier stage's approval fills one seat here, if that person sits in both."""


class RuleSpec(Terms):
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """What the audit calls it."""
    when: Text | None = None
    """A CEL condition over args, facts, totals, sources and requester."""
    do: Do = "ask"
    """allow runs it, log adds a receipt, review adds a card afterwards, ask sends a card first, deny refuses."""
    sample: Annotated[float, Field(gt=0, le=1)] = 1
    """With do: review, the share of calls that is reviewed. The others are logged."""
    reason: Text | None = None
    """Why it is denied."""
    stages: Annotated[list[StageSpec], Field(min_length=1)] | None = None
    """Groups that are asked one after the other."""
    editable: Names | None = None
    """The arguments that a reviewer may change."""


Rules = Annotated[list[RuleSpec], BeforeValidator(_rules, json_schema_input_type=Do | RuleSpec | list[RuleSpec])]


class TotalSpec(Part):
    sum: Text | None = None
    """The amount to add up, such as args.amount or facts.eur. Without it, calls are counted."""
    per: Names = []
    """One total for each value of these, such as facts.supplier_id or requester.id."""
    within: Span
    """How long a call still counts after it has run."""


class OneAtATime(Part):
    per: Names | None
    """Only calls with the same values of these wait for each other."""


class ShowSpec(Part):
    label: Label | None = None
    """In place of its name made readable."""
    currency: Text | None = None
    """It is money: a code such as EUR, or the value that holds one, such as args.currency."""
    pin: bool | None = None
    """For a fact. true: any change of it voids the approvals. false: none does."""
    hidden: bool = False
    """For a fact or a total: leave it off the card."""


class WarningSpec(Part):
    when: Text
    """A CEL condition."""
    text: Annotated[str, Field(min_length=1, max_length=300)]
    """Shown at the top of the card while the condition holds. It can have placeholders."""


class LinkSpec(Part):
    title: Annotated[str, Field(min_length=1, max_length=40)]
    url: Annotated[str, Field(min_length=1, max_length=1000)]
    """https with a fixed host, and placeholders after it. Or one whole ${facts.x}."""


Show = Annotated[ShowSpec | None, BeforeValidator(_off, json_schema_input_type=ShowSpec | Literal[False])]


class UndoSpec(Part):
    tool: Name
    """The tool that takes a call back. It gets the arguments of the same names."""
    at: Text | None = None
    """The value that says when, such as args.until."""
    after: Span | None = None
    """Or how long after the call has started."""


class Governed(Part):
    label: Label | None = None
    """What people call it. The default is its name made readable."""
    show: dict[Text, Show] = {}
    """How args.x, args.x.column, facts.x and totals.x are shown. false leaves a fact or a total off the card."""
    warnings: Annotated[list[WarningSpec], Field(max_length=10)] = []
    links: Annotated[list[LinkSpec], Field(max_length=5)] = []
    approval: Rules | None = None
    """A word, one rule, or a list of rules in which the first match wins."""
    risk: Risk | None = None
    """Takes its rule from the flow's risk table, unless approval is set."""
    facts: Text | None = None
    """file.py:function, which looks up values for the card and the rules."""
    sensitive: Names | None = None
    """The arguments that are masked on cards and in receipts and the audit. Only the requester gets a result.x."""
    not_before: Text | None = None
    """The value that says when it runs, such as args.pay_on. Or a wait after its approval, such as 10m."""
    not_after: Text | None = None
    """The value that says by when it must have started."""
    undo: UndoSpec | None = None
    """How and when a call is taken back."""
    requesters: Names | None = None
    """The groups and people who may ask for it. To anyone else it does not exist."""
    concerns: Names | None = None
    """The values that name whom a call is about, such as args.employee. Those people cannot decide it."""
    trace: Names | None = None
    """The arguments for which the card says where their value stands. Conditions read that as sources.NAME."""
    totals: dict[scalars.TotalName, TotalSpec] = {}
    """Running sums and counts across runs, for conditions to read as totals.NAME."""
    one_at_a_time: Annotated[OneAtATime | None, BeforeValidator(_turns, json_schema_input_type=OneAtATime | bool)] = (
        None
    )
    """Calls do not overlap, from their facts to their outcome. It is true by default where a condition reads facts."""


class Performed(Governed):
    timeout: Span = 60
    """After this long without a result, the outcome is unknown."""
    retry_safe: StrictBool = False
    """true: it honours its idempotency key, so it may be tried again."""


class AuthSpec(Part):
    entra: Text | None = None
    """A scope such as https://graph.microsoft.com/.default, for the bot's own identity."""
    token_url: Text | None = None
    """Or where to get a token with OAuth client credentials."""
    client_id: Text | None = None
    client_secret: Text | None = None
    scope: Text | None = None
    send_as: Literal["form", "basic"] = "form"
    """How the token service wants the client's ID and secret."""


class Endpoint(Part):
    url: Text
    """${NAME} reads the environment."""
    headers: dict[Text, str] = {}
    auth: AuthSpec | None = None
    """Gets a token, and sends it as Authorization."""


class HttpSpec(Endpoint):
    body: Annotated[dict[str, Any] | list[Any] | None, BeforeValidator(values.plain)] = None
    """The JSON to send, with {name} for an argument. The default is an object of the arguments."""
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda v: str(v).upper())]


class ToolSpec(Performed):
    python: Text | None = None
    """file.py, or file.py:function."""
    http: HttpSpec | None = None
    """The request to send. {name} in the path or the query is an argument."""
    description: Text | None = None
    """What the model is told. For a Python tool the default is its docstring."""
    parameters: dict[str, Any] | None = None
    """The JSON Schema of an HTTP tool's arguments."""
    files: Names | None = None
    """The arguments that are files which the requester has sent."""


class McpSpec(Performed):
    command: Annotated[list[Text], Field(min_length=1)] | None = None
    """The program and its arguments, for a server on stdio."""
    env: dict[Text, str] = {}
    url: Text | None = None
    """For a server on streamable HTTP."""
    headers: dict[Text, str] = {}
    auth: AuthSpec | None = None
    """For a server on HTTP: gets a token, and sends it as Authorization."""
    tools: dict[Text, Performed] = {}
    """Settings for single tools or for patterns such as read_*, in place of the server's."""


class HandoffSpec(Performed):
    description: Text
    """What the model is told."""
    flow: Text | None = None
    """The flow file of the other agent."""
    voice: Endpoint | None = None
    """The voice service that gets the phone number and the brief."""


class SkillSpec(Governed):
    path: Text
    """A folder with a SKILL.md."""


class ReplyReview(Terms, Governed):
    mode: Literal["always", "tool"] = "always"
    """always reviews every reply. With tool, the agent calls submit_for_review when it sees fit."""
    max_attempts: Annotated[StrictInt, Field(ge=1)] = 3
    on_exhausted: Literal["withhold", "send"] = "withhold"


class GroupSpec(Part):
    members: (
        Annotated[list[Address], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])]
        | None
    ) = None
    """E-mail addresses, UPNs or Entra object IDs."""
    python: Text | None = None
    """file.py or file.py:function. It takes requester and args, and returns addresses."""
    entra: Literal["manager"] | None = None
    """The requester's manager in Entra."""
    of: Text | None = None
    """With entra: manager, the value that names whose manager, such as args.employee."""
    table: Text | None = None
    """A CSV file whose rows name the approvers."""
    match: Annotated[dict[Text, Text], Field(max_length=limits.TABLE_KEYS)] = {}
    """For a table: each of its key columns, with the value that it must match, such as args.cost_centre."""
    amount: Text | None = None
    """For a table: the value that its columns over and up_to bound."""
    entra_group: scalars.GroupId | None = None
    """An Entra group's object ID: its people, and those of its nested groups."""
    description: Text | None = None
    """What `to: auto` chooses by."""
    channel: Annotated[str, Field(pattern=r"^19:\S+@thread\.\w+$")] | None = None
    """A Teams channel ID: one card there, not one each in private."""


class WorkingHours(Part):
    days: Annotated[tuple[int, ...], PlainValidator(days_in, json_schema_input_type=str | list[str])] = Field(
        default_factory=lambda: days_in("mon-fri")
    )
    """A range such as mon-fri, which is the default, a day, or a list."""
    holidays: Annotated[
        tuple[str, tuple[date, ...]], PlainValidator(holidays_in, json_schema_input_type=str | list[str])
    ] = Field(default_factory=lambda: holidays_in([]))
    """A country or region such as DE-BY, or a list of dates, which may also have one region."""
    hours: Annotated[tuple[int, int], PlainValidator(minutes_in, json_schema_input_type=str)] = Field(
        default_factory=lambda: minutes_in("0-24")
    )
    """Such as "08:00-18:00", in the flow's time_zone. The default is the whole day."""


class AttachmentsSpec(Part):
    keep_for: Span | None = None
    """How long a file is kept once a request has shown it. The default is retain_for."""


def _switch(value: object) -> object:
    return {} if value is True else _off(value)


class CallbackSpec(Part):
    url: Text
    secret: Text
    """A Standard Webhooks secret: whsec_ and base64."""


class SignInSpec(Part):
    clients: Annotated[list[scalars.GroupId], Field(min_length=1), BeforeValidator(_listed)]
    """The client IDs of the apps that people may sign in through."""


class CallerSpec(Part):
    key: Text | None = None
    """Its bearer key, as ${NAME}."""
    entra: SignInSpec | None = None
    """In place of a key: people who have signed in with Entra, each for themselves."""
    callback: CallbackSpec | None = None
    tools: Names | None = None
    """The names and patterns of the tools that the MCP gateway offers it."""
    requester: Address | None = None
    """The e-mail of the person whose agent it is. They follow its requests, and cannot approve them."""
    hold_for: Span = 45
    """How long the gateway holds a call before it answers that it waits."""


class ExternalSpec(Governed):
    callers: Names
    """Who may ask for this action."""
    parameters: dict[str, Any] | None = None
    """The JSON Schema of its arguments."""
    valid_for: Span = 3600
    """How long the caller has to claim an approval, and then to report the result."""


Group = Annotated[GroupSpec, BeforeValidator(_group, json_schema_input_type=GroupSpec | list[str] | str)]


class ExampleSpec(Part):
    say: Text
    """What a person would write."""
    typed: Text | None = None
    """The typed calls that it stands for when there is no model."""


Example = Annotated[ExampleSpec, BeforeValidator(_example, json_schema_input_type=ExampleSpec | str)]


class FlowSpec(Part):
    model_config = ConfigDict(title="teams-approval-bot flow")

    version: Literal[1] = 1
    name: Annotated[str, Field(min_length=1, max_length=64)]
    instructions: Text | None = None
    """The agent's system prompt."""
    model: Text | None = None
    """The default is OPENAI_MODEL."""
    model_options: Annotated[dict[str, Any], AfterValidator(_model_options)] = {}
    """Passed to the model's API as they are, such as {reasoning: {effort: low}}."""
    examples: Annotated[list[Example], Field(max_length=20)] = []
    """Offered in the welcome. With no model, only those are offered that have `typed`, or that start with /."""
    locale: scalars.LocaleName = "en-US"
    """The language of the bot's own words, and how money and dates are written."""
    time_zone: scalars.ZoneName = "UTC"
    """For times on cards. In a private chat, the person's own wins once Teams has told it."""
    working_hours: WorkingHours | None = None
    """Reminders, escalation and expiry count only this time, and 1d is one working day."""
    max_turns: Annotated[StrictInt, Field(ge=1, le=200)] = 20
    requesters: Names | None = None
    """The groups and people who may chat. The default is anyone in the tenant."""
    auditors: Names | None = None
    """The groups and people who see everything in the console."""
    operators: Names | None = None
    """The groups and people who may type freeze and unfreeze in a private chat."""
    retain_for: Span = 30 * UNITS["d"]
    """How long finished runs and idle history are kept. Paused runs and the audit stay."""
    attachments: Annotated[
        AttachmentsSpec | None, BeforeValidator(_switch, json_schema_input_type=AttachmentsSpec | bool)
    ] = None
    """true: people can send the agent files and pictures."""
    default_approval: Rules | None = None
    """For an action that names no rule. The default is allow."""
    reviewers: dict[Name, Group] = {}
    human_in_the_loop: Terms = Field(default_factory=Terms)
    """Defaults for every rule."""
    risk: dict[Risk, Rules] = {}
    """The default is {low: allow, medium: log, high: ask}."""
    tools: dict[Name, ToolSpec] = {}
    mcp: dict[Name, McpSpec] = {}
    handoffs: dict[Name, HandoffSpec] = {}
    skills: dict[Name, SkillSpec] = {}
    reply_review: ReplyReview | None = None
    callers: dict[Name, CallerSpec] = {}
    """Programs that may use the approval API."""
    external: dict[Name, ExternalSpec] = {}
    """Actions that callers ask for and run themselves."""


def json_schema() -> dict[str, Any]:
    """For editors. A setting with nothing after it is an error, so no null is offered."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_without_nulls(FlowSpec.model_json_schema())}


def _without_nulls(node: Any) -> Any:
    if isinstance(node, list):
        return [_without_nulls(item) for item in node if item != {"type": "null"}]
    if isinstance(node, dict):
        return {key: _without_nulls(item) for key, item in node.items() if item is not None}
    return node
