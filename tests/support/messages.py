"""What the bot has posted, read as a person would."""

import json
import re
from dataclasses import dataclass


def elements(node):
    if isinstance(node, dict):
        yield node
        node = [value for key, value in node.items() if key not in ("fallback", "data")]
    for item in node if isinstance(node, list) else ():
        yield from elements(item)


def words(card):
    """A line for each block of text and each input's value."""
    lines = []
    for element in elements(card):
        if element.get("type") == "RichTextBlock":
            lines.append("".join(run["text"] for run in element["inlines"]))
        elif element.get("type") == "TextBlock":
            lines.append(element["text"])
        elif element.get("type", "").startswith("Input.") and element.get("value"):
            lines.append(f"[{element['value']}]")
    return "\n".join(lines).replace("\u200b", "")  # It only lets a long word wrap.


@dataclass
class Message:
    """An update replaces its activity, so a test that holds one always sees the latest."""

    chat: str
    id: str
    activity: dict

    @property
    def card(self):
        return self.activity["attachments"][0]["content"] if self.activity.get("attachments") else None

    @property
    def text(self):
        """Teams shows a single line feed in a plain message as a space."""
        if self.card:
            return words(self.card)
        text = re.sub(r"\n+", lambda found: " " if found[0] == "\n" else "\n", self.activity.get("text", ""))
        return text.replace("\n\u00a0\n", "\n\n")

    @property
    def is_labelled_as_ai(self):
        return [each.get("additionalType") for each in self.activity.get("entities", ())] == [["AIGeneratedContent"]]

    @property
    def is_a_receipt(self):
        return self.activity.get("summary") in ("Receipt", "Beleg")

    @property
    def mentioned(self):
        """Teams notifies only those whose entity has its text in a TextBlock."""
        blocks = " ".join(each["text"] for each in elements(self.card) if each.get("type") == "TextBlock")
        entities = self.card.get("msteams", {}).get("entities", ())
        return [entity["mentioned"]["id"] for entity in entities if entity["text"] in blocks]

    @property
    def buttons(self):
        kinds = "Action.Execute", "Action.Submit"
        return {each["title"]: each for each in elements(self.card) if each.get("type") in kinds}

    @property
    def inputs(self):
        return {each["id"]: each for each in elements(self.card) if each.get("type", "").startswith("Input.")}

    @property
    def request_id(self):
        return re.findall(r"\b[0-9a-f]{16}-[0-9]+\b", json.dumps(self.card))[-1]

    @property
    def run_id(self):
        return self.request_id.partition("-")[0]

    def as_it_is_now(self):
        """A copy that no update reaches, like a card on a phone that is offline."""
        return Message(self.chat, self.id, self.activity)

    def data(self, button, inputs):
        """What Microsoft's renderer sends: the button's data, and every input that is not empty."""
        shown = {name: each["value"] for name, each in self.inputs.items() if each.get("value")}
        merged = {**self.buttons[button]["data"], **shown, **inputs}
        return {name: value for name, value in merged.items() if value}
