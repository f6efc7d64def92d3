"""What people are told about files, and about where a value stands."""

from collections.abc import Sequence
from decimal import Decimal

from flows import limits
from flows.core.model.files import File, Trace
from flows.messages.language import Plural, Sentence, listed, number

_REFUSED = Sentence("I have not kept {name}: {why}.")
# Translators: these complete that sentence.
PROBLEMS = {
    "empty": Sentence("it is empty"),
    "too_big": Sentence("it is larger than {megabytes} MB"),
    "misnamed": Sentence("it is not the kind of file that its name says"),
    "web_page": Sentence("I got a web page in its place. Attach the file itself, not a link to it"),
    "encrypted": Sentence("it is encrypted. Send a copy without a password"),
    "damaged": Sentence("it is damaged"),
    "bomb": Sentence("it would take too much memory to open"),
    "too_slow": Sentence("it would take too long to open"),
}
TOO_MANY = Sentence("a message can have up to {files} files")
EXPIRED = Sentence("its link has expired, or I may not use it. Send it again")
NOT_SIGNED_IN = Sentence("Teams does not let me download it. This bot's owner needs to check its sign-in")
ELSEWHERE = Sentence("it is not in Teams, and I fetch nothing from anywhere else. Attach the file itself")
NOT_DOWNLOADED = Sentence("it could not be downloaded just now. Send it again")
NOT_STORED = Sentence("I cannot store files just now. Send it again later")

NOT_UTF8 = Sentence("I have kept {name}, but cannot read it. Save it with the encoding UTF-8, and send it again.")
READ_IN_PART = Sentence("{name} is long, so I have read only its start, up to {most} pages.")
NO_PICTURES = Sentence("The model cannot see pictures or scans, so it has not read those in {names}.")
NOT_GIVEN = Sentence("Teams has given me no file with that message. Upload it from your device, not as a link.")
ONLY_IN_PRIVATE = Sentence("Teams gives me no files here. Send the file to me in a private chat.")

OPEN, OPEN_LINK = Sentence("Open"), Sentence("This link opens the file for ten minutes: {url}")
NOT_YOURS = Sentence("This file is only for the person who sent it, those who were asked, and auditors.")
LINK_EXPIRED = Sentence("This link has expired. Press Open on the card again.")
GONE = Sentence("This file cannot be shown: it is no longer kept, has been changed, or cannot be read just now.")
DOWNLOAD, PAGE = Sentence("Download the original"), Sentence("Page {number}")
MARKED = Sentence("The values on the card are marked where they stand. That does not show that they are right.")
NOT_SHOWN = Sentence("This kind of file cannot be shown here.")
FIRST_PAGES = Sentence("Only the first {most} pages are shown. The original has them all.")
_PAGES = Plural("{count} page", "{count} pages")

_IN = {"message": Sentence("in the message"), "tool": Sentence("in a tool's result")}
_ENTERED = Sentence("entered by a reviewer")
_IN_THE_DOCUMENT, _IN_THE_FILE = Sentence("in the document"), Sentence("in {name}")
_ON_PAGES = Plural("{where}, page {pages}", "{where}, pages {pages}")
_NOT_IN_THE_DOCUMENT = Sentence("not in the document")
_NOWHERE = {
    True: Sentence("not in the message, the document or a tool's result"),
    False: Sentence("not in the message or a tool's result"),
}
_UNCHECKED = {
    "scan": Sentence("the document is a scan, so it could not be checked"),
    "partly": Sentence("the document could not be checked in full"),
}


def refused(name: str, why: Sentence) -> str:
    return _REFUSED(name=name, why=why(megabytes=limits.FILE_BYTES // 2**20, files=limits.FILES_IN_A_MESSAGE))


def described(file: File) -> str:
    kilobytes = max(round(file.size / 1024), 1)
    size = f"{kilobytes} KB" if kilobytes < 1000 else f"{number(round(Decimal(file.size) / 2**20, 1))} MB"
    return " · ".join([file.name, *([_PAGES(file.pages)] if file.pages else []), size])


def where(trace: Trace, shown: Sequence[File]) -> str:
    """It says where a value stands, and never that it is right."""
    if not trace.sources:
        return "⚠ " + (_UNCHECKED[trace.unchecked]() if trace.unchecked else _NOWHERE[bool(shown)]())
    parts = [_ENTERED()] if "reviewer" in trace.sources else []
    if "document" in trace.sources:
        place = _IN_THE_FILE(name=trace.file) if len(shown) > 1 and trace.file else _IN_THE_DOCUMENT()
        pages = listed(map(str, trace.pages), most=5)
        parts.append(_ON_PAGES(len(trace.pages), where=place, pages=pages) if trace.pages else place)
    parts += [_IN[source]() for source in trace.sources if source in _IN]
    if shown and "document" not in trace.sources:
        parts.append(_UNCHECKED[trace.unchecked]() if trace.unchecked else _NOT_IN_THE_DOCUMENT())
    return "; ".join(parts)
