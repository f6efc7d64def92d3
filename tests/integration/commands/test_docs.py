"""The flows, settings, commands and links in the docs are real."""

import json
import re
import shlex
from contextlib import suppress

import pytest
import typer
from ruamel.yaml import YAML

from bot.cli import app
from bot.settings import Settings
from flows.config.schema import json_schema
from tests.support.bots import run_command
from tests.support.identity import APP_ID
from tests.support.site import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
AROUND_A_SNIPPET = {
    "name": "support",
    "instructions": "You help.",
    "reviewers": {
        "leads": ["megan@contoso.com", "diego@contoso.com"],
        "finance": [f"{n}@contoso.com" for n in ("adele", "lee", "nestor")],
    },
    "human_in_the_loop": {"to": "leads"},
}
ENVIRONMENT = {
    **dict.fromkeys(
        ["CRM_TOKEN", "FILES_TOKEN", "TICKETS_TOKEN", "BILLING_KEY", "COPILOT_KEY"], "a-secret-that-is-long-enough"
    ),
    **dict.fromkeys(["VOICE_URL", "BILLING_HOOK"], "https://example.com/hook"),
    "BILLING_HOOK_SECRET": "whsec_c2VjcmV0IGZvciB0aGUgdGVzdHMgb25seQ==",
    "MicrosoftAppId": APP_ID,
}


def write_flow(folder, text):
    snippet = YAML(typ="safe").load(text)
    reviewers = AROUND_A_SNIPPET["reviewers"] | snippet.get("reviewers", {})
    (folder / "flow.yaml").write_text(json.dumps({**AROUND_A_SNIPPET, **snippet, "reviewers": reviewers}))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(yaml|dotenv)", page.read_text())], ids=lambda page: page.name
)
def test_each_flow_and_each_env_file_is_valid_and_each_transcript_is_true(page, tmp_path):
    def output(*args):
        done = run_command(*args, cwd=tmp_path, settings=ENVIRONMENT)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for _, name, text in BLOCK.findall(MANUAL):
        if name:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    write_flow(tmp_path, "{}")
    for language, name, text in BLOCK.findall(page.read_text()):
        if language == "yaml" and not name:
            write_flow(tmp_path, text)
            assert "Warning" not in output("check", ".")
        elif language == "dotenv":
            (tmp_path / ".env").write_text(text)
            output("check", ".")
        elif language == "console":
            command, _, shown = text.partition("\n")
            assert output(*shlex.split(command)[2:]).startswith(shown)


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


def test_each_command_line_parses_and_each_command_and_flag_is_in_the_manual():
    known = dict(commands(typer.main.get_command(app)))
    lines = re.findall(r"(?:^|`|\$ |bot-1 )approval-bot ([a-z].*?)(?=`| [>&#]|$)", MANUAL, re.MULTILINE)
    used = set()
    for words in map(shlex.split, lines):
        path = next((path for path in known if tuple(words[: len(path)]) == path), None)
        assert path, words
        used.add(path)
        with suppress(typer.Exit):
            known[path].make_context(path[-1], words[len(path) :])
    assert used == known.keys()
    flags = {param.opts[0] for command in known.values() for param in command.params if param.opts[0].startswith("--")}
    assert {
        flag for flag in flags if flag.removeprefix("--") not in re.findall(r"--(?:no-)?([a-z-]+)", MANUAL)
    } == set()


def test_each_flow_key_and_each_setting_is_in_the_manual_and_the_schema_is_current():
    schema = json_schema()
    keys = {key for part in [schema, *schema["$defs"].values()] for key in part["properties"]}
    assert {key for key in keys if not re.search(rf"[`{{ \n]{key}[`:,}}]", MANUAL)} == set()
    assert {field.alias for field in Settings.model_fields.values() if f"`{field.alias}`" not in MANUAL} == set()
    assert json.loads((ROOT / "docs" / "flow.schema.json").read_text()) == schema


def test_each_link_leads_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r'(?:\]\(|src="|srcset=")([^)":]+)[)"]', page.read_text())
    ]
    assert links
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        assert target.exists(), (page.name, link)
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
            page.name,
            link,
        )
