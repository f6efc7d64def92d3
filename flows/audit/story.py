"""An evidence pack's index.html: what happened, in plain words, on one page that needs nothing else."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

from flows import values
from flows.audit.entries import Entry
from flows.audit.steps import status_name, step_title
from flows.messages.shown import readable
from flows.text import as_written, listed

_STYLE = """
body { max-width: 46em; margin: 2em auto; padding: 0 1em; font: 15px/1.45 "Segoe UI", system-ui, sans-serif }
h1 { font-size: 1.5em } h2 { margin-top: 1.6em; font-size: 1.2em; border-bottom: 1px solid #999 }
h1, h2, p, li, td, pre { overflow-wrap: anywhere } h2 { break-after: avoid } tr, .card { break-inside: avoid }
ol { padding: 0; list-style: none } ol > li { margin: .8em 0; padding-left: .8em; border-left: 3px solid #ccc }
p { margin: .3em 0 } time, small { color: #555; font-size: .85em } time { display: block }
td, q { white-space: pre-wrap }
table { border-collapse: collapse } th { text-align: left; font-weight: 400; color: #555 }
th, td { padding: .1em 1em .1em 0; vertical-align: top } small { display: block } pre { white-space: pre-wrap }
.card, pre { margin: .5em 0; padding: .5em .9em; border: 1px solid #999; border-radius: 6px }
"""
_CHECKING = """
<h2>How to check this pack</h2>
<p>Get the public key from the bot's operator, by another way than this pack. They print it with
<code>approval-bot audit public-key</code>. Save it as <code>key.pem</code>, unpack this zip, and run:</p>
<pre>openssl pkeyutl -verify -pubin -inkey key.pem -rawin -in SHA256SUMS -sigfile SHA256SUMS.sig
sha256sum --check --strict SHA256SUMS</pre>
<p>The key's file has the SHA-256 {fingerprint}.</p>
<p>If both pass, someone with the bot's audit key made this pack, and no file that SHA256SUMS lists has changed since.
Before it signed, the bot verified its audit chain from the first to the last of these entries.</p>
<p>That does not prove:</p>
<ul><li>that a reviewer read their card, or that a tool did what it reported;</li>
<li>that a document is genuine;</li>
<li>that nothing happened later, or that the audit's end was not cut off;</li>
<li>anything against someone who has the audit key.</li></ul>
<p>Sensitive arguments and the flow's secrets are masked. <b>The documents are not masked.</b></p>
"""


def _text(value: object) -> str:
    return escape(as_written(values.spelled(value)))


def _table(rows: Iterable[Sequence[object]]) -> str:
    cells = (
        f"<tr><th>{_text(label)}</th><td>{_text(value)}"
        f"{''.join(f'<small>{_text(each)}</small>' for each in notes)}</td></tr>"
        for label, value, *notes in rows
    )
    return f"<table>{''.join(cells)}</table>"


def _named(found: Mapping[str, object]) -> str:
    return _table((readable(name), value) for name, value in found.items())


def page(
    name: str, entries: Sequence[Entry], names: Mapping[str, str], parts: Sequence[Sequence[str]], fingerprint: str
) -> str:
    """`parts` describes each other file of the pack, or why it is missing."""
    requests: dict[str, list[Entry]] = {}
    for entry in entries:
        requests.setdefault(entry.get("request", ""), []).append(entry)
    about_the_run, first = requests.pop("", []), entries[0]
    ended = next((entry for entry in about_the_run if entry["event"] == "ended"), None)
    asked = f"<p><b>{_text(first.get('caller') or first.get('by', 'Someone'))}</b> asked, on {_when(first)}.</p>"
    body = [
        f"<h1>Evidence for {_text(name)}</h1>{asked}",
        f"<p><q>{_text(ended['message'])}</q></p>" if ended and "message" in ended else "",
        ""
        if ended
        else "<p><b>It had not ended when this pack was made.</b> Its message goes on record when it does.</p>",
        *(f"<p>{_text(step_title(e, names))}, on {_when(e)}.</p>" for e in about_the_run if e["event"] == "cancelled"),
        *(part for own in requests.values() for part in _request(own, names)),
        f"<h2>In this pack</h2>{_table(parts)}",
        _CHECKING.format(fingerprint=fingerprint),
    ]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>Evidence for {_text(name)}</title><style>{_STYLE}</style>"
    )
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n' + "\n".join(body) + "</body></html>\n"


def _when(entry: Entry) -> str:
    return f"{entry['at'][:10]} at {entry['at'][11:19]} UTC"


def _request(entries: Sequence[Entry], names: Mapping[str, str]) -> Iterator[str]:
    subject = next((e["subject"] for e in reversed(entries) if "subject" in e), readable(entries[0]["tool"]))
    status = next((status_name(e["status"]) for e in reversed(entries) if e["event"] == "outcome"), "Not ended")
    yield f"<h2>{_text(subject)}: {status}</h2><ol>"
    for entry in entries:
        if entry["event"] != "delivered" and (title := step_title(entry, names)):
            yield f"<li><time>{_when(entry)}</time><p><b>{_text(title)}</b></p>{''.join(_details(entry))}</li>"
    yield "</ol>"


def _policy(entry: Entry) -> str:
    return f"revision {entry['revision']} of the policy" if "revision" in entry else f"the flow {entry.get('flow', '')}"


def _details(entry: Entry) -> Iterator[str]:
    if "comment" in entry:
        yield f"<p><q>{_text(entry['comment'])}</q></p>"
    if entry["event"] in ("proposed", "edited", "started"):
        yield _named(entry.get("args", {}))
    if "rule" in entry:
        rule = f'"{entry["rule_name"]}"' if "rule_name" in entry else entry["rule"]
        yield f"<p>The rule {_text(rule)} applies, in {_policy(entry)}.</p>"
        grounds = {"Because": entry.get("condition"), "It needs": ", then ".join(entry.get("stages", ()))}
        grounds |= {"Table row": listed(entry.get("rows", ())), "It concerns": listed(entry.get("concerns", ()))}
        grounds |= {"Too few could decide among": listed(entry.get("instead_of", ()))}
        yield _table(each for each in grounds.items() if each[1])
    if entry["event"] in ("decided", "review_decided"):
        yield f"<p>{_text(readable(entry.get('stage', 'Its stage')))}, under {_policy(entry)}.</p>"
        yield _card(entry["shown"], "checklist" in entry) if "shown" in entry else "<p>Their card is not on record.</p>"
    if entry["event"] == "facts_changed":
        earlier = entry.get("earlier_facts", {}).items()
        yield _table(
            (readable(name), entry.get("facts", {}).get(name), f"Before: {values.spelled(old)}")
            for name, old in earlier
        )
    if "void" in entry and entry["event"] == "asked_again":
        yield "<p>Earlier approvals no longer count.</p>"
    if "detail" in entry:
        yield f"<p>{_text(entry['detail'])}</p>"
    if "erased" in entry:
        yield "<p>Part of this entry has been erased.</p>"


def _card(shown: Mapping[str, Any], on_a_checklist: bool) -> str:
    warnings = [*shown.get("warnings", ()), *(f"{label} had changed." for label in shown.get("changed", ()))]
    parts = [
        f"<small>Their {'row of a checklist' if on_a_checklist else 'card'} showed:</small>",
        f"<p><b>{_text(shown.get('title', ''))}</b></p><p>{_text(shown.get('description', ''))}</p>",
        *(f"<p><b>⚠ {_text(each)}</b></p>" for each in warnings),
        _table(shown.get("args", ())),
        f"<small>Checked by the bot</small>{_table(shown['checked'])}" if "checked" in shown else "",
    ]
    return f'<div class="card">{"".join(parts)}</div>'
