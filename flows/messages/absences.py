"""What people are told about absences and substitutes."""

from flows.core.model.evaluation import Substitution
from flows.messages.language import Plural, Sentence, moment

FORM, FORM_HINT = (
    Sentence("Who stands in for you?"),
    Sentence("Your requests also go to them, where the rules allow it."),
)
LAST_DAY, SUBSTITUTE, SAVE = Sentence("Your last day away"), Sentence("Their e-mail address"), Sentence("Save")
HOW_TO = Sentence("Nothing was changed. Write it like: away until 2027-01-15 to lee@contoso.com")
NOT_A_DATE = Sentence(
    "Nothing was changed: {typed} is not a date that can be read only one way. Write it like 2027-01-31."
)
IN_THE_PAST = Sentence("Nothing was changed: {typed} is in the past.")
TOO_FAR = Sentence("Nothing was changed: {typed} is more than a year away.")
UNKNOWN_PERSON = Sentence("Nothing was changed: I do not know {typed}. Give the address of someone who has this app.")
NOT_LOOKED_UP = Sentence("Nothing was changed, because I cannot look people up just now. Try again.")
THEMSELVES = Sentence("Nothing was changed: nobody can stand in for themselves.")
NEVER_ALLOWED = Sentence("Nothing was changed: the rules do not let {name} stand in for anyone.")
STANDS_IN = Sentence("{name} stands in for you until {at}, where the rules allow it. Type back to end that sooner.")
PASSED_ON = Plural("{count} open request goes to them too.", "{count} open requests go to them too.")
STAY_YOURS = Plural("This one stays yours alone:", "These {count} stay yours alone:")
ALSO_AWAY = Sentence("{name} is away too, until {at}, and cannot pass your requests on.")
IS_AWAY = Sentence("Nothing was changed: {name} is away until {at}.")
WELCOME_BACK, NOT_AWAY = Sentence("Welcome back. {name} no longer stands in for you."), Sentence("You were not away.")
_APPOINTED = Sentence("You stand in for {name} until {at}. Their requests come to you too, where the rules allow it.")
_RELIEVED = Sentence("You no longer stand in for {name}.")
SUBSTITUTE_GONE = Sentence("Your substitute has been removed, so nobody stands in for you. Type away to name another.")
NO_LONGER_NEEDED = Sentence("Someone whom you stood in for has been removed, so you no longer stand in for them.")


def last_moment(absence: Substitution) -> str:
    """It ends at midnight, which would read as the next day."""
    return moment(absence.until - 1)


def appointed(absence: Substitution) -> str:
    return _APPOINTED(name=absence.absent.name, at=last_moment(absence))


def relieved(absence: Substitution) -> str:
    return _RELIEVED(name=absence.absent.name)
