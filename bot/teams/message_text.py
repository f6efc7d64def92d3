"""What a person wrote, gathered from the places where Teams puts its parts."""

import html
import re
from contextlib import suppress
from html.parser import HTMLParser

from bot.chat.inbox import MessageText
from bot.teams import activity
from bot.teams.activity import Inbound
from flows.core.model.files import Attachment
from flows.text import as_written, one_line

_QUOTE_MARK = re.compile(r"<quoted\s[^<>]*/>")
_MOST_EXTRAS = 20
_BLOCKS = ("br", "p", "div", "li", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote")
_DOWNLOAD = "application/vnd.microsoft.teams.file.download.info"
_NOT_FILES = (
    "application/vnd.microsoft.card.",
    "messageReference",
    "forwardedMessageReference",
)  # A card previews a link.


class _Html(HTMLParser):
    """A message's HTML twin, which alone has its links' addresses and, from older clients, its quotes."""

    def __init__(self, source: str) -> None:
        super().__init__()

        self.quotes: list[list[str]] = []
        self.links: list[tuple[list[str], str]] = []
        self.attachments, self._in_link = 0, False
        self.body: list[str] = []  # All but the messages that it replies to or forwards.
        self.unquoted: list[str] = []
        self._quote_depth, self._is_a_reply, self.has_quotes = 0, False, False
        self.has_rows, self._cells, self._in_a_mention, self._is_hidden = False, 0, False, False
        with suppress(AssertionError):  # The parser's way of refusing a declaration that it does not know.
            self.feed(source)
            self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = {name: value or "" for name, value in attrs}
        kind = named.get("itemtype", "").rpartition("/")[2]
        self.has_rows |= tag in ("tr", "li")
        self._is_hidden = tag in ("style", "script")
        if tag in _BLOCKS:
            self.handle_data(" " if self._cells else "\n")
        if tag == "blockquote":
            if not self._quote_depth:
                self._is_a_reply = kind in ("Reply", "Forward")
                self.quotes += [[]] * self._is_a_reply
                self.has_quotes = True
            self._quote_depth += 1
        elif tag == "a" and named.get("href"):
            self.links.append(([], named["href"]))
            self._in_link = True
        elif tag == "img" and kind == "Emoji":
            self.handle_data(named.get("alt", ""))
        elif tag in ("img", "attachment") and not self._quote_depth:
            self.attachments += 1
        elif kind == "Mention":
            self._in_a_mention = True
        elif tag == "tr":
            self._cells = 0
            self.handle_data("\n")
        elif tag in ("td", "th"):
            self.handle_data(" | " if self._cells else "")
            self._cells += 1

    def handle_endtag(self, tag: str) -> None:
        self._in_link &= tag != "a"
        self._is_hidden, self._cells = False, 0 if tag == "table" else self._cells
        if tag == "table" or tag in _BLOCKS:
            self.handle_data(" " if self._cells else "\n")
        self._quote_depth -= tag == "blockquote" and self._quote_depth > 0

    def handle_data(self, data: str) -> None:
        is_a_mention, self._in_a_mention = self._in_a_mention, False
        data = data.replace("\n", " ") if self._cells else data
        if self._is_hidden:
            return
        if self._quote_depth and self._is_a_reply:
            self.quotes[-1].append(data)
        else:
            self.body.append(f"<at>{data}</at>" if is_a_mention else data)
            self.unquoted += [] if self._quote_depth else self.body[-1:]
        if self._in_link:
            self.links[-1][0].append(data)


def text_in(inbound: Inbound) -> MessageText:
    attachments = inbound.attachments or []
    twin = _Html("".join(str(each.content or "") for each in attachments if each.content_type == "text/html"))
    quoted = [entity.quoted_reply for entity in inbound.entities or () if entity.quoted_reply]
    quotes = [f"{each.sender_name or 'Someone'}: {each.preview}" for each in quoted if each.preview]
    quotes = quotes or [re.sub(r"\A([^\n|]+)\n", r"\1: ", _tidy("".join(parts))) for parts in twin.quotes]
    text = _QUOTE_MARK.sub("", inbound.text or "")
    for parts in twin.quotes:  # Some clients repeat the quote at the start of the text.
        text = _without_prefix(text, "".join(parts)).strip() or text
    if twin.has_rows or not text.strip():  # The plain text runs cells and items together.
        text = _tidy("".join(twin.body))
    text, unquoted = (_with_plain_mentions(each, inbound).strip() for each in (text, _tidy("".join(twin.unquoted))))
    written = {word.strip("()<>.,;:!?\"'").rstrip("/") for word in text.split()}
    links = [
        (one_line("".join(label)), one_line(address, 2000))
        for label, address in twin.links
        if address.removeprefix("mailto:").rstrip("/") not in written
    ]
    others = [each for each in attachments if each.content_type != "text/html"]
    files = [each for each in others if not (each.content_type or "").startswith(_NOT_FILES)]
    return MessageText(
        text,
        tuple(as_written(_tidy(quote)) for quote in quotes[:_MOST_EXTRAS]),
        tuple(links[:_MOST_EXTRAS]),
        has_attachments=bool(files) or twin.attachments > len(others) + len(quotes),
        files=tuple(filter(None, map(_to_fetch, files[:_MOST_EXTRAS]))),
        service_url=inbound.service_url,
        unquoted=unquoted if twin.has_quotes else None,
    )


def _tidy(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


def _to_fetch(given: activity.Attachment) -> Attachment | None:
    """A pasted picture has no name. In a channel, a file comes as a reference to a page, or not at all."""
    kind, content = given.content_type or "", given.content if isinstance(given.content, dict) else {}
    if kind == _DOWNLOAD:
        return Attachment(
            name=given.name or "", url=str(content.get("downloadUrl") or ""), tenant=str(content.get("tenantId") or "")
        )
    if kind == "reference" or not given.content_url:
        return None
    return Attachment(name=given.name or ("picture" if kind.startswith("image/") else ""), url=given.content_url)


def _without_prefix(text: str, prefix: str) -> str:
    """Whatever the white space."""
    rest = text
    for word in prefix.split():
        if not (rest := rest.lstrip()).startswith(word):
            return text
        rest = rest.removeprefix(word)
    return rest


def _with_plain_mentions(text: str, inbound: Inbound) -> str:
    """The mention that called the bot goes. Its name elsewhere in the text stays, and so do other people's."""
    for entity in (each for each in inbound.entities or () if each.type == "mention"):
        mentioned = entity.mentioned or {}
        named = f"<at>{mentioned.get('name')}</at>"
        if mentioned.get("id") == inbound.recipient.id:
            tags = re.findall("<at>[^<>]*</at>", text)
            tag = entity.text or (tags[0] if tags and named not in tags else named)
            before, _, after = text.partition(tag if tag in text else html.escape(tag))
            text = before + re.sub(r"^(\s|&nbsp;)+", "", after)
        else:
            tag = entity.text or named
            text = text.replace(tag, re.sub("</?at>", "", tag))
    return text.replace("&nbsp;", " ")
