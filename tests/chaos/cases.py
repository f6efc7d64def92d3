"""What is proposed in each cycle, and what its people mean to do about it."""

from dataclasses import dataclass, field

from tests.support.users import User

YES, NO, QUESTION = "Approve", "Reject", "Ask the requester"  # An amount in place of one of these is an edit.
NEVER = float("inf")
# Each cycle's tool, and who proposes it.
_KINDS = [
    *[("pay", "chat"), ("pay_petty_cash", "chat"), ("pay_in_stages", "chat"), ("pay_safely", "chat")],
    *[("pay", "gateway"), ("pay_petty_cash", "gateway"), ("wire", "api"), ("pay_from_a_list", "chat")],
    *[("pay", "chat"), ("pay_in_stages", "gateway"), ("pay", "chat"), ("pay_safely", "chat")],
    *[("pay_a_supplier", "chat"), ("expenses", "api"), ("pay_a_supplier", "gateway")],
    *[("pay_an_invoice", "chat"), ("pay_by_table", "chat"), ("pay_a_colleague", "chat"), ("pay_later", "chat")],
    *[("lend", "chat"), ("pay_signed_in", "gateway"), ("pay_petty_cash", "chat")],
]
WAIT = 2  # Seconds between the approval of pay_later and its start.
_CYCLES_OF_AN_ACCOUNT = 48


@dataclass
class Click:
    by: object
    button: str
    amount: int  # As they saw or entered it.
    sent_at: float
    card: str  # What it said.
    acknowledged: bool = False


@dataclass
class Case:
    """One proposed payment, and what people did about it."""

    name: str
    tool: str
    origin: str
    amount: int
    account: int
    intents: dict  # By reviewer.
    fatal: bool = False
    requester: object = None
    turn: list = field(default_factory=list, repr=False)
    cancels: bool = False
    clicks: list = field(default_factory=list)
    was_asked: bool = False
    cancelled_at: float = NEVER  # When that was acknowledged.
    told: str = ""  # The last status that its caller got.
    moved_at: float = NEVER  # When its supplier's IBAN changed.
    owner: object = None  # Whom its caller names as the requester, before the bot has met them.
    was_seen_by_a_stranger: bool = False
    is_stopped: bool = False
    was_reviewed: bool = False  # Its reviewer's click was acknowledged.

    @property
    def invoice(self):
        return f"Invoice for {self.name}".encode()

    @property
    def args(self):
        file = {"invoice": f"{self.name}.txt"} if self.tool == "pay_an_invoice" else {}
        return file | {"case": self.name, "amount": self.amount, "account": self.account, "fatal": self.fatal}


def turn_of(site, number, dice, fatal):
    """`fatal` is the tool of a payment that kills its replica, if there is one."""
    tool, origin = (fatal, "chat") if fatal else _KINDS[number % len(_KINDS)]
    count = 1 if origin != "chat" else 3 if tool in ("pay_from_a_list", "pay_petty_cash") else dice.choice([1, 1, 2, 3])
    turn = []
    for letter in "abc"[:count]:
        amount, intents = (80, {site.megan: YES}) if fatal and not turn else _plan(site, tool, dice)
        case = Case(f"case-{number}{letter}", tool, origin, amount, number // _CYCLES_OF_AN_ACCOUNT, intents, turn=turn)
        case.fatal, case.cancels = bool(fatal) and not turn, not fatal and number % 7 == 3 and bool(intents)
        if tool in ("expenses", "pay_signed_in"):
            case.owner = User(site, f"Owner of {case.name}", f"owner{number}@contoso.com")
        turn.append(case)
    return turn


def _plan(site, tool, dice):
    """Each ends its request, whichever of the deploys' rules holds."""
    leads, finance = [site.megan, site.diego], [site.nestor, site.sam, site.adele, site.lee]
    if tool in ("pay_petty_cash", "lend"):
        return 30, {}
    if tool == "pay_by_table":
        return dice.choice([100, 101]), {site.megan: YES, site.adele: YES}
    if tool == "pay_a_supplier":
        return 80, {site.megan: YES, site.adele: YES}
    if tool in ("pay_from_a_list", "expenses", "pay_an_invoice", "pay_a_colleague", "pay_later", "pay_signed_in"):
        return 80, {site.megan: YES}
    if tool == "pay_in_stages":
        first = dice.choice([[YES], [150], [150, YES], [40, YES]])
        return dice.choice([80, 120]), dict(zip(leads, first, strict=False)) | {site.adele: dice.choice([YES, YES, NO])}
    if dice.random() < 0.3:
        return 900, dict(zip(finance, dice.choice([[YES] * 4, [YES] * 4, [YES, YES, YES, NO], [NO]]), strict=False))
    plans = [[YES], [YES, YES], [YES, NO], [NO, YES], [40, YES], [40], [NO], [QUESTION]]
    return 80, dict(zip(leads, dice.choice(plans), strict=False))
