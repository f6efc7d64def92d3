"""`POST /api/messages`. It authenticates, commits and answers: Teams allows a click five seconds."""

import secrets
from dataclasses import replace
from typing import Any

import structlog
from aiohttp import web
from botbuilder.core import ActivityHandler, InvokeResponse, TurnContext
from botbuilder.integration.aiohttp import CloudAdapter
from botbuilder.schema import Activity, ChannelAccount, ConversationAccount
from pydantic import ValidationError

from bot.auth.signing_keys import KeysUnavailable
from bot.chat.inbox import Inbox, IncomingMessage
from bot.teams.activity import Inbound
from bot.teams.auth import Forbidden, OpenAuth
from bot.teams.buttons import Buttons
from bot.teams.members import Members
from bot.teams.message_text import text_in
from bot.viewer.links import Links
from cards.click import read_click, suggestion
from flows import values
from flows.config.errors import dotted
from flows.core.model.people import Person
from flows.core.signals.jobs import AnswerCommand, LookUpMembers, SendReply
from flows.engine.engine import Engine
from flows.messages import chat as said
from flows.messages import clicks
from flows.messages.language import speaking
from flows.store.errors import StoreDown, WrongStore

log = structlog.get_logger()
_ANSWER_SECONDS = 4


class Handler(ActivityHandler):
    def __init__(self, auth: OpenAuth, engine: Engine, inbox: Inbox, members: Members, links: Links) -> None:
        self._adapter = CloudAdapter(auth)
        self.engine, self.inbox, self.members, self.buttons = engine, inbox, members, Buttons(engine, members, links)
        self.outbox = engine.outbox

    async def route(self, request: web.Request) -> web.Response:
        """Not CloudAdapter.process, which fails on the answer to a card's click."""
        inbound = _parsed(await request.read())
        activity = Activity(
            type=inbound.type,
            name=inbound.name,
            action=inbound.action,
            channel_id=inbound.channel_id,
            service_url=inbound.service_url,
            conversation=ConversationAccount(id=inbound.conversation.id),
            from_property=ChannelAccount(id=inbound.sender.id),
            channel_data=inbound,
        )
        try:
            answer = await self._adapter.process_activity(
                request.headers.get("Authorization", ""), activity, self.on_turn
            )
        except PermissionError as error:
            log.warning("token refused", cause=str(error))
            raise web.HTTPUnauthorized(text="The token is missing or not valid.") from None
        except Forbidden as error:
            log.warning("activity refused", channel=inbound.channel_id, tenant=inbound.tenant)
            raise web.HTTPForbidden(text=str(error)) from None
        except (StoreDown, WrongStore, KeysUnavailable) as error:
            log.error("activity not taken", cause=str(error))
            raise web.HTTPServiceUnavailable(
                text="The bot cannot take this now.", headers={"Retry-After": "2"}
            ) from None
        return web.json_response(text=answer.body or "{}", status=answer.status) if answer else web.Response()

    async def on_turn(self, turn_context: TurnContext) -> None:
        inbound: Inbound = turn_context.activity.channel_data
        if not inbound.tenant:
            raise web.HTTPBadRequest(text="channelData.tenant.id is missing.")
        with speaking(self.engine.flow.locale):
            await super().on_turn(turn_context)

    async def on_message_activity(self, turn_context: TurnContext) -> None:
        inbound: Inbound = turn_context.activity.channel_data
        chat, words = inbound.chat, text_in(inbound)
        words = replace(words, text=suggestion(inbound.value) or words.text)
        async with self.engine.within(_ANSWER_SECONDS):
            if read_click(inbound.value) or (inbound.value is not None and not words.text):
                return await self.buttons.submitted(inbound, read_click(inbound.value))
            by, jobs = await self.members.arrive(inbound, before_a_run=True)
            if by:
                await self.inbox.take(
                    IncomingMessage(chat, by, words, inbound.id or secrets.token_hex(8), inbound.exact_time), jobs
                )
            else:
                await self.inbox.enqueue_once(
                    f"nameless:{chat.id}", SendReply(chat=chat, text=said.NOT_IDENTIFIED()), seconds=60
                )

    async def on_message_update_activity(self, turn_context: TurnContext) -> None:
        inbound: Inbound = turn_context.activity.channel_data
        if inbound.person and inbound.id:
            async with self.engine.within(_ANSWER_SECONDS):
                await self.inbox.note_an_edit(
                    IncomingMessage(inbound.chat, inbound.person, text_in(inbound), inbound.id)
                )

    on_message_delete_activity = on_message_update_activity

    async def on_invoke_activity(self, turn_context: TurnContext) -> InvokeResponse:
        inbound: Inbound = turn_context.activity.channel_data
        if inbound.name == "task/fetch":
            async with self.engine.within(_ANSWER_SECONDS):
                task = await self.buttons.dialog(inbound, read_click(values.at(inbound.value, "data")))
            return InvokeResponse(status=200, body=values.dumps({"task": task}))
        if inbound.name != "adaptiveCard/action":
            return InvokeResponse(status=400, body=values.dumps({"error": "Only a card's buttons are handled."}))
        action = inbound.value.get("action") if isinstance(inbound.value, dict) else None
        if not isinstance(action, dict):
            raise web.HTTPBadRequest(text="value.action is missing.")
        by_hand = inbound.value.get("trigger") in (None, "manual")  # A refresh fires by itself.
        try:
            async with self.engine.within(_ANSWER_SECONDS):
                pressed = read_click(action.get("data"), action.get("verb")) if by_hand else None
                answer = await self.buttons.executed(inbound, pressed)
        except (StoreDown, WrongStore) as error:
            log.error("click not taken", cause=str(error))
            return _invoked(500, "error", {"code": "StoreUnavailable", "message": clicks.STORE_DOWN()})
        return _invoked(200, "activity.message" if isinstance(answer, str) else "card.adaptive", answer)

    async def on_conversation_update_activity(self, turn_context: TurnContext) -> None:
        inbound: Inbound = turn_context.activity.channel_data
        added = [member.id for member in inbound.members_added or ()]
        if inbound.recipient.id in added or (added and not inbound.chat.shared):
            await self.on_installation_update_add(turn_context)
        elif added and inbound.has_members:
            async with self.engine.within(_ANSWER_SECONDS):
                await self.members.arrive(inbound)
                await self.outbox.send(*(LookUpMembers(chat=inbound.chat, member=member) for member in added))

    async def on_installation_update_add(self, turn_context: TurnContext) -> None:
        inbound: Inbound = turn_context.activity.channel_data
        chat = inbound.chat
        async with self.engine.within(_ANSWER_SECONDS):
            by, jobs = await self.members.arrive(inbound)
            everyone = [LookUpMembers(chat=chat)] if chat.shared else []
            await self.outbox.send(*jobs, *everyone)
            # Teams reports one install twice, as two kinds of activity.
            welcome = AnswerCommand(chat=chat, by=by or Person(id="", name=""), name="help")
            await self.inbox.enqueue_once(f"welcome:{values.digest(chat.id)}", welcome, seconds=60)

    async def on_installation_update_remove(self, turn_context: TurnContext) -> None:
        inbound: Inbound = turn_context.activity.channel_data
        async with self.engine.within(_ANSWER_SECONDS):
            contact = await self.engine.contacts.get(inbound.tenant, inbound.person.id) if inbound.person else None
            if contact and not inbound.chat.shared:
                await self.engine.contacts.update(
                    inbound.tenant, contact.person, lambda known: known.but(problem=said.REMOVED.english)
                )


def _parsed(body: bytes) -> Inbound:
    try:
        return Inbound.model_validate(values.parse(body.decode()))
    except ValidationError as error:
        problem = error.errors()[0]
        raise web.HTTPBadRequest(text=f"This is not an activity. {dotted(problem['loc'])}: {problem['msg']}.") from None
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"This is not an activity: {error}.") from None


def _invoked(status: int, kind: str, value: Any) -> InvokeResponse:
    """As text, because the SDK makes a deep copy of whatever it is given."""
    body = {"statusCode": status, "type": f"application/vnd.microsoft.{kind}", "value": value}
    return InvokeResponse(status=200, body=values.dumps(body))
