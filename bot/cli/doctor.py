"""Checks what `serve` needs. Each failure names its remedy."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import aiohttp
import jwt
from redis.exceptions import ResponseError

from bot import logs
from bot.agents import model_for, signs_in_to_azure
from bot.app import new_session
from bot.auth.certificate import read_certificate
from bot.auth.entra import EntraTokens
from bot.auth.signing_keys import KeysUnavailable
from bot.directory.choice import graph_for
from bot.directory.graph import PermissionMissing
from bot.directory.installer import installer_for
from bot.settings import Settings
from bot.store import Opened, open_store
from bot.teams.auth import Credentials, NoToken, TeamsAuth
from bot.teams.connector import Connector, Target, TeamsError, card_activity
from bot.teams.members import Members, Unreachable
from cards.notices import menu_card
from cards.request import fits
from flows import limits
from flows.actions.base import Offer, Unavailable
from flows.actions.mcp import McpServer
from flows.agent.api import Prompt
from flows.agent.base import AgentFailed
from flows.agent.model import Model
from flows.agent.transcript import Message, ToolUse
from flows.agent.typed import Typed
from flows.audit.errors import ArchiveError
from flows.config.errors import Faults
from flows.engine.commands.operators import Operators
from flows.engine.engine import Engine
from flows.engine.queries.queries import Queries
from flows.engine.worker.retry import Later
from flows.loading.flow import Flow
from flows.messages import chat as said
from flows.messages.times import frozen
from flows.policy.errors import DirectoryError
from flows.store.errors import StoreDown, WrongStore
from flows.text import listed, moment, one_line, sentence, span

_INSTALL = "Have them install the app, or add it to a team of theirs, or have an admin install it for them."
_CHECK_THE_MODEL = "Check OPENAI_API_KEY, OPENAI_MODEL and OPENAI_BASE_URL, which usually ends in /v1."
_SETTINGS_OF: dict[str, str | tuple[str, ...]] = {
    "": "",
    "store": ("REDIS_URL", "APPROVAL_BOT_AUDIT_KEY", "APPROVAL_BOT_ARCHIVE_URL"),
    "credentials": "MicrosoftApp",
    "model": "OPENAI_",
    "mcp": (),
    "files": ("APPROVAL_BOT_FILES_URL", "APPROVAL_BOT_PUBLIC_URL"),
    "entra": ("MicrosoftApp", "APPROVAL_BOT_API_CLIENT_ID"),
    "auth": (),
}
_PING = Offer("connection_test", "Tests the connection.", {"type": "object", "properties": {}})
_CALL_PING = Message(role="user", text=f"Call the tool {_PING.name}.")
_MADE_UP_RESULT = '{"status":"ran","result":"The test is over. Say that it worked."}'


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.status:<5} {self.subject}: {self.detail}" + (f"\n      {self.remedy}" if self.remedy else "")


async def examine(flow: Flow, settings: Settings, test_address: str, only: str = "") -> list[Finding]:
    logs.configure(json=False, level=logging.CRITICAL)

    async def all_of(findings: AsyncIterator[Finding]) -> list[Finding]:
        return [finding async for finding in findings]

    faults = settings.missing_for_serving(flow)
    unset = [Finding("FAIL", *fault.message.split(": ", 1)) for fault in faults]
    async with new_session() as session:
        checks = {
            "store": _store(flow, settings, session, test_address.strip().lower()),
            "credentials": _credentials(settings, session),
            "model": _model(flow, settings),
            "mcp": _servers(flow),
            "files": _files(flow, settings),
            "entra": _entra(flow, settings, session),
            "auth": _tokens(flow),
        }
        found = await asyncio.gather(*(all_of(check) for name, check in checks.items() if only in ("", name)))
    await flow.close()
    wanted = [finding for finding in unset if finding.subject.startswith(_SETTINGS_OF[only])]
    return [*wanted, *(finding for findings in found for finding in findings)]


async def _store(
    flow: Flow, settings: Settings, session: aiohttp.ClientSession, test_address: str
) -> AsyncIterator[Finding]:
    if not settings.redis_url:
        return
    try:
        async with open_store(settings, flow.name, patience=1) as opened:
            for finding in _redis(await opened.store.server_info(), settings.redis_replicas):
                yield finding
            if settings.audit_key:
                yield await _archive(opened)
            if aside := await Queries(opened.store).dead_jobs():
                yield Finding(
                    "warn", "Jobs", f"{len(aside)} kept failing and were set aside.", "See approval-bot jobs list."
                )
            for tool, count in (await Queries(opened.store).undos_without_a_tool(flow)).items():
                remedy = "Put the tool back, or do them by hand and use approval-bot runs resolve."
                yield Finding("FAIL", "Undos", f"{count} are owed to {tool}, which the flow does not have.", remedy)
            for freeze in await Queries(opened.store).freezes():
                yield Finding("warn", "Freeze", frozen(freeze), "End it with approval-bot unfreeze.")
            async for finding in _reviewers(flow, settings, Operators(opened.store)):
                yield finding
            if test_address and not list(settings.missing_credentials()):
                yield await _send_test(flow, settings, opened, session, test_address)
    except Faults as error:
        yield Finding("FAIL", "Redis", error.faults[0].message)
    except WrongStore as error:
        yield Finding("FAIL", "Store", str(error))
    except (StoreDown, ResponseError) as error:
        yield Finding("FAIL", "Redis", f"it refused a command ({error}).", "Free memory, or widen the user's ACL.")


async def _archive(opened: Opened) -> Finding:
    """Raises WrongStore for the wrong audit key."""
    with opened.audit() as audit:
        sealed, _ = await audit.head(await opened.keys())
        try:
            head, oldest = await audit.archive_head(), await audit.oldest_unarchived()
        except ArchiveError as error:
            return Finding("FAIL", "Archive", str(error))
    if not head:
        return Finding("ok", "Archive", f"there is none, so the audit stays in Redis: {sealed:,} entries.")
    detail = f"it has {head.seq:,} of {max(sealed, head.seq):,} entries."
    if oldest and (behind := time.time() - oldest) > 60:
        return Finding("warn", "Archive", f"{detail} It is {span(behind)} behind.", "Start serve, or read its log.")
    return Finding("ok", "Archive", detail)


def _redis(info: dict[str, str], replicas: int) -> Iterator[Finding]:
    fsync = info.get("appendfsync", "")
    version = info.get("redis_version", "0.0")
    if [int(part) for part in version.split(".")[:2]] < [6, 2]:
        yield Finding("FAIL", "Redis", f"version {version} is too old.", "Use Redis 6.2 or later, or Valkey.")
    else:
        yield Finding("ok", "Redis", f"version {version}.")
    if info.get("role", "master") != "master":
        yield Finding("FAIL", "Redis", "this is a read-only replica.", "Point REDIS_URL at the primary.")
    if info.get("aof_enabled") == "0":
        detail = "it has no append-only file, so a restart loses paused runs and can repeat a tool."
        yield Finding("FAIL", "Redis persistence", detail, "Set appendonly yes.")
    elif "aof_enabled" not in info or fsync == "no":
        detail = "it is not known when writes reach the disk."
        yield Finding("warn", "Redis persistence", detail, "Set appendonly yes, and appendfsync always or everysec.")
    else:
        loss = {"always": "Nothing is lost in a power cut.", "everysec": "A power cut can lose the last second."}
        yield Finding("ok", "Redis persistence", f"append-only file. {loss.get(fsync, '')}".strip())
    if (policy := info.get("maxmemory_policy")) == "noeviction":
        yield Finding("ok", "Redis eviction", "noeviction.")
    else:
        detail = f"under the policy {policy or 'that it does not report'}, a full Redis may drop runs."
        yield Finding("FAIL" if policy else "warn", "Redis eviction", detail, "Set maxmemory-policy noeviction.")
    if (connected := int(info.get("connected_slaves", 0))) < replicas:
        detail = f"{connected} are connected, so no decision can be confirmed by {replicas}."
        yield Finding("FAIL", "Redis replicas", detail, "Add replicas, or lower APPROVAL_BOT_REDIS_REPLICAS.")


async def _reviewers(flow: Flow, settings: Settings, operators: Operators) -> AsyncIterator[Finding]:
    people = operators.contacts
    if not await people.route(settings.tenant):
        others = f" It has heard from {listed(tenants)}." if (tenants := await people.tenants()) else ""
        remedy = "Check MicrosoftAppTenantId and the bot's messaging endpoint, then install the app and write to it."
        yield Finding("FAIL", "Tenant", f"no activity from this tenant has reached the bot yet.{others}", remedy)
    in_channels = {
        address
        for each in flow.family()
        for group in each.groups.values()
        if group.channel
        for address in group.members
    }
    for address in dict.fromkeys(address for each in flow.family() for address in each.reviewers()):
        contact = await people.find(settings.tenant, address)
        if contact and not (contact.member or contact.chat or contact.problem):  # It is known only from Entra.
            contact = None
        if contact and not contact.problem:
            yield Finding("ok", address, f"{contact.person.name} can be reached.")
        else:
            perhaps = not contact and ("@" not in address or address in in_channels)
            perhaps |= bool(settings.teams_app_id)  # The bot will try to install itself.
            why = contact.problem if contact else said.NOT_MET.english
            yield Finding("warn" if perhaps else "FAIL", address, f"cannot be reached in private: {why}.", _INSTALL)


async def _send_test(
    flow: Flow, settings: Settings, opened: Opened, session: aiohttp.ClientSession, address: str
) -> Finding:
    engine, target = Engine(flow, opened.store, Typed(), fits, 0), Target(settings.tenant)
    connector = Connector(session, engine, Credentials(settings), settings.send_rate)
    card = menu_card(said.TEST_TITLE(name=flow.name), [said.TEST_CARD()], [], [])
    try:
        contact = await Members(engine, connector, installer_for(settings, session)).private_chat(target, address)
        await connector.send(target, contact.chat, card_activity(card, "A test card"))
    except Unreachable as error:
        return Finding("FAIL", "Test card", f"{address} cannot be reached: {error}.", _INSTALL)
    except (TeamsError, Later) as error:
        blocked = isinstance(error, TeamsError) and error.status in (403, 404)
        remedy = _INSTALL if blocked else "Check MicrosoftAppId and the Azure Bot's Teams channel, and try again."
        return Finding("FAIL", "Test card", f"{error}.", remedy)
    return Finding("ok", "Test card", f"Teams took a card for {contact.person.name}.")


async def _credentials(settings: Settings, session: aiohttp.ClientSession) -> AsyncIterator[Finding]:
    if list(settings.missing_credentials()):
        return
    try:
        tenant = settings.tenant
        token = await Credentials(settings).token()
        with suppress(jwt.InvalidTokenError):  # A token need not be one that we can read.
            tenant = jwt.decode(token, options={"verify_signature": False}).get("tid", tenant)
        if tenant == settings.tenant:
            yield Finding("ok", "Credentials", "the bot gets a token.")
        else:
            yield Finding(
                "FAIL", "Credentials", f"the bot's token is from the tenant {tenant}.", "Correct MicrosoftAppTenantId."
            )
    except NoToken as error:
        remedy = "Check MicrosoftAppId, MicrosoftAppTenantId, MicrosoftAppType and the secret's value and expiry."
        yield Finding("FAIL", "Credentials", f"the bot gets no token: {error}.", remedy)
    if (
        settings.app_certificate
        and (end := read_certificate(settings.app_certificate).expires.timestamp()) < time.time() + 30 * 86400
    ):
        yield Finding(
            "warn", "Certificate", f"its end is on {moment(end)}.", "Upload a new one to the app, and use that."
        )
    try:
        await TeamsAuth(settings, session).keys.refresh()
        yield Finding("ok", "Signing keys", "Teams' tokens can be checked.")
    except KeysUnavailable as error:
        yield Finding("FAIL", "Signing keys", f"{error}.", "Let the bot reach that address through the firewall.")


async def _files(flow: Flow, settings: Settings) -> AsyncIterator[Finding]:
    if flow.spec.attachments and settings.signs_in_with_a_secret:
        remedy = "Set APPROVAL_BOT_APP_CERTIFICATE, or use a managed identity."
        yield Finding("warn", "Downloads", "Teams refuses a file to a bot that has only a client secret.", remedy)
    if flow.spec.attachments and settings.files_url:
        from flows.files.objects import Objects, ObjectStoreDown

        objects, key = Objects(settings.files_url), "a-test-by-doctor"
        try:
            await objects.put(key, b"test")
            await objects.get(key)
            await objects.delete(key)
            yield Finding("ok", "File store", "the bot can write, read and delete a file.")
        except ObjectStoreDown as error:
            yield Finding(
                "FAIL", "File store", f"{error}.", "Check APPROVAL_BOT_FILES_URL, as docs/documents.md shows."
            )


async def _entra(flow: Flow, settings: Settings, session: aiohttp.ClientSession) -> AsyncIterator[Finding]:
    if any(settings.missing_credentials()):
        return
    if flow.has_sign_in:
        try:
            await EntraTokens(settings, session, []).keys.refresh()
            yield Finding("ok", "Sign-in", "callers' tokens can be checked.")
        except KeysUnavailable as error:
            yield Finding("FAIL", "Sign-in", f"{error}.", "Let the bot reach that address through the firewall.")
    graph = graph_for(settings, session)

    async def managers() -> Finding:
        people = await graph.anyone()
        found = sum(map(bool, await asyncio.gather(*(graph.manager_of(person.id) for person in people))))
        detail = f"they can be read, and {found} of {len(people)} sample people have one."
        return Finding("ok" if found else "warn", "Entra managers", detail)

    async def members(group: str) -> Finding:
        count, subject = len(await graph.members_of(group)), f"Entra group {group}"
        if count > limits.PEOPLE_FROM_ENTRA:
            return Finding("warn", subject, f"it has {count:,} people.", "To ask them, give the group a channel.")
        return Finding("ok" if count else "FAIL", subject, f"{count} of its people can decide.")

    async def installing() -> Finding:
        for person in (await graph.anyone())[:1]:
            await graph.may_install_for(person.id)
        return Finding("ok", "Installing", "the bot may manage people's apps. --send-test tries a real install.")

    checks = {f"Entra group {group}": partial(members, group) for group in flow.entra_groups}
    checks |= {"Installing": partial(installing)} if settings.teams_app_id else {}
    for subject, check in (checks | ({"Entra managers": partial(managers)} if flow.asks_for_managers else {})).items():
        try:
            yield await check()
        except PermissionMissing as error:
            yield Finding("FAIL", subject, f"{error}.", f"Grant {error.permission}, as docs/go-live.md shows.")
        except DirectoryError as error:
            yield Finding("FAIL", subject, f"{error}.", "Check the ID, and that the bot can reach Graph.")


async def _tokens(flow: Flow) -> AsyncIterator[Finding]:
    for action in flow.all_actions():
        try:
            if action.tokens and await action.tokens.header():
                yield Finding("ok", f"Token of {action.key}", "the bot gets one.")
        except Unavailable as error:
            yield Finding("FAIL", f"Token of {action.key}", f"{error}.", "Correct its auth in the flow.")


async def _model(main: Flow, settings: Settings) -> AsyncIterator[Finding]:
    flows = [flow for flow in main.family() if flow.has_agent]
    if not flows or not settings.has_model:
        return
    model = model_for(settings)
    for flow in flows:  # Each has its own tools, and a provider can refuse any one of them.
        subject = f"Model {model.name_for(flow)}" + (f" for {flow.name}" if len(flows) > 1 else "")
        try:
            yield await _two_turns(model, flow, subject)
        except AgentFailed as error:
            cause = f" It said: {sentence(error.cause)}" if error.cause else ""
            yield Finding("FAIL", subject, f"{error}.{cause}", _model_remedy(error.cause, settings))
        if date := await model.shutdown_date(flow):
            yield Finding(
                "warn", subject, f"its provider's shutdown date is {one_line(date)}.", "Choose a newer model."
            )
    await model.close()


async def _two_turns(model: Model, flow: Flow, subject: str) -> Finding:
    """Some providers take a call, and then refuse its result. No tool runs."""
    offers = await flow.offers()
    prompt = Prompt(flow.spec.instructions or "", [_CALL_PING], [*offers, _PING])
    first = await model.complete(flow, prompt)
    if not first.calls:
        remedy = "Choose a model with tool calling. llama.cpp needs --jinja, and a chat template that has tools."
        return Finding("FAIL", subject, "it answers, but did not call a tool when told to.", remedy)
    uses = tuple(ToolUse(id=call.id, name=_PING.name, arguments="{}", result=_MADE_UP_RESULT) for call in first.calls)
    turn = Message(role="assistant", text=first.text, calls=uses, provider_data=first.provider_data)
    await model.complete(flow, replace(prompt, messages=[_CALL_PING, turn]))
    detail = f"it takes the flow's tools ({len(offers)}), calls a tool and reads the result"
    return Finding("ok", subject, f"{detail}, on the {model.api_for(flow)} API.")


def _model_remedy(cause: str, settings: Settings) -> str:
    if "/v1/responses" in cause:
        return "Set APPROVAL_BOT_MODEL_API=responses."
    if signs_in_to_azure(settings) and cause.startswith(("401", "403")):
        return "Give the bot's identity the role Cognitive Services OpenAI User on that resource."
    return _CHECK_THE_MODEL


async def _servers(main: Flow) -> AsyncIterator[Finding]:
    for name, server in ((each.name, each) for each in main.all_actions() if isinstance(each, McpServer)):
        try:
            tools = await server.list_tools()
        except Unavailable as error:
            yield Finding(
                "FAIL", f"MCP {name}", f"{error}.", "Start it, or correct its command, url or headers in the flow."
            )
            continue
        yield Finding("ok", f"MCP {name}", f"{len(tools)} tools.")
        for problem in server.problems:
            yield Finding("FAIL", f"MCP {name}", problem)
