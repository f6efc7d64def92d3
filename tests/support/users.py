"""People in Teams and in the Emulator: the activities that they cause, and what they read."""

import secrets
import uuid

from tests.support.identity import APP_ID, TENANT
from tests.support.messages import words
from tests.support.model import LAST_WORD
from tests.support.waiting import until

BOT = {"id": f"28:{APP_ID}", "name": "Refunds"}


class Reader:
    """Someone with one chat."""

    def messages(self):
        return list(self.site.teams.chats[self.chat])

    def texts(self):
        """Its receipts too."""
        return [message.text for message in self.messages() if not message.card or message.is_a_receipt]

    def reads(self, part, count=1):
        """Waits for that many messages with this in them, and returns the last."""

        def found():
            texts = [message.text for message in self.messages() if part in message.text]
            return len(texts) >= count and texts[-1]

        return until(found, about=lambda: f"{part!r} in {[message.text for message in self.messages()]}")

    def has_read(self, part):
        return sum(part in text for text in self.texts())

    def cards_about(self, marker):
        """A person, some words, or a tuple of these."""
        parts = [getattr(part, "name", part) for part in (marker if isinstance(marker, tuple) else [marker])]
        cards = (message for message in self.messages() if message.card and not message.is_a_receipt)
        return [card for card in cards if all(part in card.text for part in parts)]

    def cards(self, marker, count):
        """Waits for that many cards with buttons, which are about this person or have these words."""

        def found():
            live = [card for card in self.cards_about(marker) if "Approve" in card.buttons]
            return len(live) >= count and live

        return until(found, about=lambda: f"{count} cards in {[card.text for card in self.cards_about(marker)]}")

    def card(self, marker):
        return self.cards(marker, 1)[-1]


class Room(Reader):
    """A channel or a group chat."""

    def __init__(self, site, chat, members):
        self.site, self.chat = site, chat
        site.teams.rosters[chat] += members
        for user in members:
            user.in_a_team = True


class User(Reader):
    def __init__(self, site, name, email, upn=None, tenant=TENANT):
        self.site, self.name, self.email, self.upn, self.tenant = site, name, email, upn or email, tenant
        self.object_id = str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
        self.member_id, self.chat = f"29:{self.object_id[:8]}/+", f"a:{self.object_id[-12:]}/+"  # Both need encoding.
        self.has_app = self.in_a_team = self.blocks = False
        site.teams.members |= dict.fromkeys([self.member_id, self.object_id, self.chat], self)
        site.teams.rosters[self.chat] = [self]

    @property
    def member(self):
        ids = {"id": self.member_id, "aadObjectId": self.object_id, "tenantId": self.tenant}
        return {**ids, "name": self.name, "email": self.email, "userPrincipalName": self.upn}

    def activity(self, kind, chat=None, **fields):
        chat = chat or self.chat
        self.has_app |= chat == self.chat
        shared = {"conversationType": "channel" if "tacv2" in chat else "groupChat", "isGroup": True}
        return {
            "type": kind,
            "id": secrets.token_hex(6),
            "channelId": "msteams",
            "serviceUrl": self.site.teams.service_url,
            "from": {"id": self.member_id, "name": self.name, "aadObjectId": self.object_id},
            "recipient": BOT,
            "conversation": {"id": chat, **({"conversationType": "personal"} if chat == self.chat else shared)},
            "channelData": {"tenant": {"id": self.tenant}},
            **fields,
        }

    def send(self, activity, via=None):
        response = (via or self.site.bot).post(activity)
        assert response.status == 200, response.text
        return response

    def install(self, chat=None):
        self.blocks = False
        self.send(self.activity("installationUpdate", chat, action="add"))
        return self

    def say(self, text, chat=None, via=None, files=()):
        """A file is its name with its content, or an attachment."""
        attached = [self.site.teams.attachment(*each) if isinstance(each, tuple) else each for each in files]
        self.send(self.activity("message", chat, text=text, **({"attachments": attached} if files else {})), via)

    def ask(self, *turns, text=None, chat=None, via=None, files=()):
        """Writes a message, which the model answers with these turns. Returns its text."""
        self.asked = self.site.model.script(text or f"Please see to case {secrets.token_hex(4)}", *turns)
        self.say(self.asked, chat, via, files)
        return self.asked

    def results(self, count=1):
        """Waits for the model's last word, and returns the results that it had read."""
        self.reads(LAST_WORD, count)
        return self.site.model.results(self.asked)

    def click_activity(self, card, button, **inputs):
        action = {"type": "Action.Execute", "verb": card.buttons[button]["verb"], "data": card.data(button, inputs)}
        value = {"action": action, "trigger": "manual"}
        return self.activity("invoke", card.chat, name="adaptiveCard/action", replyToId=card.id, value=value)

    def click(self, card, button, via=None, **inputs):
        """Returns what the clicker then reads: the new card's words, or a message."""
        return answer_in(self.send(self.click_activity(card, button, **inputs), via))

    def opens(self, card, chat=None, **changes):
        """Presses Open. Returns the address of the dialog, or the message in its place."""
        value = {"data": card.buttons["Open"]["data"] | changes}
        task = self.send(self.activity("invoke", chat, name="task/fetch", value=value)).json["task"]
        if task["type"] == "message":
            return task["value"]
        return task["value"]["url"].replace(self.site.settings["APPROVAL_BOT_PUBLIC_URL"], self.site.bot.url)

    def approve(self, marker, **inputs):
        return self._decide(marker, "Approve", inputs)

    def reject(self, marker, **inputs):
        return self._decide(marker, "Reject", inputs)

    def _decide(self, marker, button, inputs):
        card = self.card(marker)
        shown = card.as_it_is_now()
        answer = self.click(shown, button, **inputs)
        until(lambda: card.activity != shown.activity, about=answer)
        return answer


def answer_in(response):
    kind, value = response.json["type"].removeprefix("application/vnd.microsoft."), response.json["value"]
    assert response.json["statusCode"] == (500 if kind == "error" else 200)
    return words(value) if kind == "card.adaptive" else value["message"] if kind == "error" else value


class EmulatorUser(User):
    """It has no tenant and no object ID, and knows only Action.Submit."""

    def activity(self, kind, chat=None, **fields):
        return {
            "type": kind,
            "id": secrets.token_hex(6),
            "channelId": "emulator",
            "serviceUrl": self.site.teams.service_url,
            "from": {"id": self.object_id, "name": "User", "role": "user"},
            "recipient": {"id": "bot", "name": "Bot", "role": "bot"},
            "conversation": {"id": self.chat},
            **fields,
        }

    def click(self, card, button, via=None, **inputs):
        assert card.buttons[button]["type"] == "Action.Submit"
        self.send(self.activity("message", value=card.data(button, inputs), channelData={"postBack": True}), via)
