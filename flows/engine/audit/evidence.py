"""An evidence pack: one request's or run's entries, policies and documents, in a signed zip."""

import asyncio
import hashlib
import io
import re
import time
import zipfile
from collections.abc import Mapping, Sequence

from flows import values
from flows.audit import story
from flows.audit.chain import Broken, Keys, Verifier
from flows.audit.entries import Entry
from flows.audit.signature import Signer
from flows.config.secrets import MASK, without_secret_urls
from flows.core.model.files import File
from flows.engine.audit.audit_log import AuditLog
from flows.engine.documents import Documents
from flows.policy.errors import LookUpFailed
from flows.store.files import FileTimes
from flows.store.people import People


class NoEvidence(Exception):
    """The message says why."""


class Evidence:
    def __init__(self, log: AuditLog, keys: Keys, documents: Documents) -> None:
        self._log, self._keys, self._documents = log, keys, documents
        self._files: dict[str, bytes] = {}
        self._parts: list[Sequence[str]] = []

    async def pack(self, wanted: str) -> bytes:
        """`wanted` is a run's ID or a request's. Raises NoEvidence or ArchiveError."""
        try:
            entries = await self._verified(wanted)
            self._add("entries.jsonl", "".join(values.dumps(_without_secrets(e)) + "\n" for e in entries).encode())
            self._parts.append(["entries.jsonl", "The audit's entries, from which this page is made"])
            await self._add_policies(entries)
        except Broken as broken:
            raise NoEvidence(f"The audit does not verify: {broken}. No pack was made.") from None
        await self._add_documents(entries)
        signer = Signer(self._keys.secrets[0])
        page = story.page(wanted, entries, await self._names(entries), self._parts, signer.fingerprint)
        self._add("index.html", page.encode())
        return await asyncio.to_thread(_signed_zip, self._files, signer)

    def _add(self, path: str, content: bytes) -> None:
        self._files[path] = content

    async def _verified(self, wanted: str) -> list[Entry]:
        """They are taken from the chain itself, with all that lies between them, so that none can be left out."""
        run_id = wanted.partition("-")[0]
        await self._log.seal(self._keys)
        numbers = [entry["seq"] for entry in await self._log.entries_of(run_id) if "seq" in entry]
        found, verifier = [], None
        async for line in self._log.lines(skip=max(min(numbers, default=2**62) - 2, 0)):
            entry = values.loads(line)
            verifier = verifier or Verifier(self._keys, after=(entry["seq"] - 1, entry["prev"]))
            verifier.add(line)
            if entry.get("run") == run_id and (wanted == run_id or entry.get("request", wanted) == wanted):
                found.append(entry)
            if entry["seq"] > max(numbers):
                break
            await asyncio.sleep(0)
        if not any(wanted in (entry["run"], entry.get("request")) for entry in found):
            raise NoEvidence(f"The audit has nothing about {wanted}. Give a run's whole ID, or a request's.")
        return found

    async def _add_policies(self, entries: Sequence[Entry]) -> None:
        numbers = {entry["revision"] for entry in entries if "revision" in entry}
        known = {e["revision"]: e for e in await self._log.revisions(self._keys) if e["seq"] < entries[-1]["seq"]}
        for number in sorted(numbers & known.keys()):
            if not self._keys.vouch_for(policy := known[number]):
                raise Broken(f"entry {policy['seq']} was changed")
            self._add(f"policies/{number}.json", values.dumps(policy).encode())
            for index, (name, text) in enumerate(policy["texts"].items(), start=1):
                self._add(f"policies/{number}/{index}-{_safe(name)}", text.encode())
            self._parts.append(
                [f"policies/{number}/", f"Revision {number} of the policy, in force from {policy['at'][:10]}"]
            )

    async def _add_documents(self, entries: Sequence[Entry]) -> None:
        files = {
            each["key"]: File(**each) for entry in entries if "request" in entry for each in entry.get("files", ())
        }
        for index, file in enumerate(files.values(), start=1):
            try:
                self._add(path := f"documents/{index}-{_safe(file.name)}", await self._documents.content(file))
                self._parts.append([path, file.name])
            except LookUpFailed as error:
                if await FileTimes(self._log.store).is_wanted(file.key, time.time()):
                    raise NoEvidence(f"{error}. Check APPROVAL_BOT_FILES_URL. No pack was made.") from None
                self._parts.append([file.name, f"It is no longer kept. Its SHA-256 was {file.sha256}."])

    async def _names(self, entries: Sequence[Entry]) -> dict[str, str]:
        people, names = People(self._log.store), dict[str, str]()
        addresses = {each for entry in entries if isinstance(entry.get("to"), list) for each in entry["to"][:50]}
        for tenant in await people.tenants():
            names |= {each: found.person.name for each in addresses if (found := await people.find(tenant, each))}
        return names


def _without_secrets(entry: Entry) -> Entry:
    """A target is a URL or a server's command, as the flow writes it."""
    if "target" not in entry:
        return entry
    target = without_secret_urls(entry["target"])
    if "remote" in entry and not re.search(r" at https?://", target):
        target = re.sub(r"( at \S+) .*", rf"\1 {MASK}", target, flags=re.DOTALL)
    return entry | {"target": target}


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "_", name)[-80:]


def _signed_zip(files: Mapping[str, bytes], signer: Signer) -> bytes:
    sums = "".join(
        f"{hashlib.sha256(content).hexdigest()}  {path}\n" for path, content in sorted(files.items())
    ).encode()
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as pack:
        for path, content in {**files, "SHA256SUMS": sums, "SHA256SUMS.sig": signer.sign(sums)}.items():
            pack.writestr(path, content)
    return out.getvalue()
