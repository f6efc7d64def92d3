"""An Agent Skills folder. The model sees its name and description, and gets the body only when allowed."""

import os
import re

from flows import limits, values
from flows.actions.base import BadCall, Context, Offer, Performer, Place, Schema
from flows.actions.results import ran
from flows.actions.schemas import Parameters, texts
from flows.config.document import Document
from flows.config.errors import Mistake
from flows.config.schema import SkillSpec
from flows.core.model.run import Outcome
from flows.text import nearest

USE_SKILL = "use_skill"
_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?\n)---[ \t]*(?:\n|$)(.*)", re.DOTALL)
_SCHEMA = texts(name="The skill to load.")


class Skill(Performer):
    kind, section = "skill", "skills"
    retry_safe = True  # It only reads.

    def __init__(self, key: str, spec: SkillSpec, place: Place) -> None:
        super().__init__(key, spec, place)
        path, references = place.folder / spec.path / "SKILL.md", place.references
        name = os.path.normpath(path)
        if not (parts := _FRONT_MATTER.fullmatch(references.read(path))):
            raise Mistake(f"{name} has no front matter. Start it with name: and description: between --- lines.")
        front, self._body = Document(name, parts[1]).data, parts[2].strip()
        description = front.get("description") if isinstance(front, dict) else None
        if not isinstance(description, str) or not description or not self._body:
            raise Mistake(f"{name} needs a description in its front matter, and instructions after it.")
        if len(values.dumps(self._body)) > limits.RESULT_CHARS:
            raise Mistake(f"{name} is longer than {limits.RESULT_CHARS:,} characters. Shorten it.")
        self._all_keys = list(place.flow.skills)
        self.parameters = Parameters(_SCHEMA)
        self.offer = Offer(USE_SKILL, f"- {key}: {description.strip()}", _naming([key]))
        self.label = f"the skill {key}"
        self.target = references.label(path.resolve())

    def find(self, name: str, args: values.Args, remote: str = "") -> Performer | None:
        wanted = str(args.get("name"))
        if name == USE_SKILL and wanted not in self._all_keys:
            raise BadCall(f'There is no skill "{wanted}". {nearest(wanted, self._all_keys)}')
        return self if (name, wanted) == (USE_SKILL, self.key) else None

    @classmethod
    def combine(cls, offers: list[Offer]) -> list[Offer]:
        lines = ["Load a skill's instructions, then follow them. The skills:", *(each.description for each in offers)]
        keys = [key for each in offers for key in each.schema["properties"]["name"]["enum"]]
        return [Offer(USE_SKILL, "\n".join(lines), _naming(keys))]

    def sample_args(self, args: values.Args) -> values.Args:
        return {"name": self.key}

    async def perform(self, args: values.Args, context: Context) -> Outcome:
        return ran(self._body)


def _naming(keys: list[str]) -> Schema:
    return {**_SCHEMA, "properties": {"name": {**_SCHEMA["properties"]["name"], "enum": keys}}}
