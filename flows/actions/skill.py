"""An Agent Skills folder. The model sees its name and description, and gets the body only when allowed."""

import os
import re
from pathlib import Path

from flows import limits, values
from flows.actions.base import Context, Offer
from flows.actions.results import ran
from flows.actions.schemas import Parameters, SchemaPerformer, texts
from flows.core.run import Outcome
from flows.spec.document import Document
from flows.spec.faults import Mistake
from flows.spec.sources import Sources

USE_SKILL = "use_skill"
_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?\n)---[ \t]*(?:\n|$)(.*)", re.DOTALL)
_SCHEMA = texts(name="The skill to load.")


class Skill(SchemaPerformer):
    kind = "skill"
    retry_safe = True  # It only reads.

    def __init__(self, key: str, folder: Path, sources: Sources) -> None:
        path = folder / "SKILL.md"
        name = os.path.normpath(path)
        if not (parts := _FRONT_MATTER.fullmatch(sources.read(path))):
            raise Mistake(f"{name} has no front matter. Start it with name: and description: between --- lines.")
        front, self._body = Document(name, parts[1]).data, parts[2].strip()
        description = front.get("description") if isinstance(front, dict) else None
        if not isinstance(description, str) or not description or not self._body:
            raise Mistake(f"{name} needs a description in its front matter, and instructions after it.")
        if len(values.dumps(self._body)) > limits.RESULT_CHARS:
            raise Mistake(f"{name} is longer than {limits.RESULT_CHARS:,} characters. Shorten it.")
        self.key = key
        self.parameters = Parameters(_SCHEMA)
        self.offer = Offer(USE_SKILL, description.strip(), self.parameters.schema)
        self.label = f"the skill {key}"
        self.target = sources.label(path.resolve())

    async def perform(self, args: values.Args, context: Context) -> Outcome:
        return ran(self._body)


def skill_offer(skills: list[Skill]) -> Offer:
    lines = [f"- {skill.key}: {skill.offer.description}" for skill in skills]
    name = {**_SCHEMA["properties"]["name"], "enum": [skill.key for skill in skills]}
    description = "\n".join(["Load a skill's instructions, then follow them. The skills:", *lines])
    return Offer(USE_SKILL, description, {**_SCHEMA, "properties": {"name": name}})
