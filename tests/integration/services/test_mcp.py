"""MCP servers as they are: the reference servers, and the schemas and answers of rougher ones."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from tests.support import rough_mcp_server
from tests.support.model import call
from tests.support.npm import reference
from tests.support.servers import Receiver
from tests.support.waiting import until


class Rough(Receiver):
    session = "first"

    async def answer(self, request):
        if request.method != "POST":
            return web.Response(status=405)
        message = await request.json()
        if request.headers.get("Mcp-Session-Id", self.session) != self.session:
            return web.Response(status=404)
        if "id" not in message:
            return web.Response(status=202)
        match message.get("params", {}).get("arguments", {}).get("answer"):
            case "drop":
                request.transport.abort()
            case int(status):
                return web.Response(status=status, text="<html>", content_type="text/html")
        session = {"Mcp-Session-Id": self.session} if message["method"] == "initialize" else {}
        return web.json_response(rough_mcp_server.answer(message), headers=session)


@pytest.fixture(scope="module")
def site(shared_site):
    with Rough() as rough:
        files = {"read_*": {"approval": "allow"}, "*_file": {"approval": "ask"}, "move_file": {"approval": "deny"}}
        servers = {
            "files": {"command": [reference("filesystem"), "./share"], "approval": "deny", "tools": files},
            "everything": {"command": [reference("everything"), "stdio"]},
            "git": {"command": ["python", "-m", "mcp_server_git"], "tools": {"git_c*": {"approval": "ask"}}},
            "rough": {"url": f"{rough.url}/mcp", "tools": {"write_*": {"approval": "ask"}}},
        }
        flow = {"name": "a", "instructions": "b", "human_in_the_loop": {"to": "megan@contoso.com"}, "mcp": servers}
        site = shared_site(json.dumps(flow), APPROVAL_BOT_MODEL_API="responses")
        site.write("share/note.txt", "Hello.")
        site.rough = rough
        yield site.open()


def test_the_filesystem_server_reads_unasked_writes_once_approved_and_hides_what_is_denied(site, alex):
    note, new, other = (str(site.folder / "share" / name) for name in ("note.txt", "new.txt", "other.txt"))
    writes = [call("files__write_file", path=path, content="New.") for path in (new, other)]
    alex.ask(
        [call("files__read_text_file", path=note), *writes, call("files__move_file", source=note, destination=new)]
    )
    cards = sorted(site.megan.cards(alex, 2), key=lambda card: card.request_id)
    assert not Path(new).exists()
    site.megan.click(cards[0], "Approve")
    site.megan.click(cards[1], "Reject")
    results = alex.results()
    assert [result["status"] for result in results] == ["ran", "ran", "rejected", "denied"]
    assert (results[0]["result"], Path(new).read_text(), Path(other).exists()) == ("Hello.", "New.", False)
    offered = site.model.offered(alex.asked)
    assert "files__edit_file" in offered
    assert not offered.keys() & {"files__move_file", "files__create_directory"}


def test_the_git_server_makes_a_branch_once_approved(site, alex):
    def git(*args):
        return subprocess.check_output(["git", "-C", site.folder / "share", *args], text=True)

    git("init", "-q")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-q", "--allow-empty", "-m", "First")
    repository = str(site.folder / "share")
    alex.ask(
        [
            call("git__git_log", repo_path=repository),
            call("git__git_create_branch", repo_path=repository, branch_name="fix"),
        ]
    )
    site.megan.card(alex)
    assert "fix" not in git("branch")
    site.megan.approve(alex)
    assert "First" in json.dumps(alex.results()[0])
    assert "fix" in git("branch")


@pytest.mark.parametrize(
    ("tool", "args", "data"),
    [
        ("get-resource-reference", {}, "This is a plaintext resource"),
        ("get-resource-links", {"count": 1}, "demo://resource/"),
        ("get-structured-content", {"location": "Chicago"}, "humidity"),
        ("get-tiny-image", {}, "(image, image/png, left out)"),
    ],
)
def test_each_kind_of_result_from_the_everything_server_reaches_the_model(site, alex, tool, args, data):
    alex.ask(call(f"everything__{tool}", **args))
    assert json.dumps(alex.results()[0]["result"]).count(data) == 1


@pytest.mark.parametrize(
    ("tool", "args", "sent"),
    [
        ("anything", {"a": [1.5]}, {"a": [1.5]}),
        ("bare", {}, {}),
        ("wide", *[{"size": 1, "at": "10:00:00Z", "names": {"Zoë": 1}, "deep": "a"}] * 2),
        ("null_default", {}, {}),
        ("null_default", {"project": None}, {}),
        ("null_default", {"other": 1}, None),
        ("letters", {"name": "Zoë"}, {"name": "Zoë"}),
        ("letters", {"name": "Zoë 2"}, None),
        ("either", {"url": "a"}, {"url": "a"}),
        ("either", {}, None),
        ("either", {"url": "a", "other": 1}, None),
        ("rows", {"rows": "[[1]]", "pair": ["a", 1]}, {"rows": [[1]], "pair": ["a", 1]}),
        ("rows", {"pair": [1, "a"]}, None),
    ],
)
def test_real_schemas_are_offered_in_a_form_that_providers_take_and_still_checked(site, alex, tool, args, sent):
    alex.ask(call(f"rough__{tool}", **args))
    (result,) = alex.results()
    if sent is None:
        assert result["status"] == "invalid"
    else:
        assert result["result"] == {"text": "Done.", "data": sent}


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (202, "unknown"),
        (200, "unknown"),
        (502, "unknown"),
        ("drop", "unknown"),
        (401, "failed"),
        (403, "failed"),
        (429, "failed"),
    ],
)
def test_an_http_answer_gives_an_honest_outcome_and_nothing_is_sent_twice(site, alex, answer, status):
    alex.ask(call("rough__anything", answer=answer, who=alex.name))
    (result,) = alex.results()
    assert (result["status"], len(site.rough.about(alex.name))) == (status, 1)
    assert answer == "drop" or f"answered {answer}" in result["reason"]


@pytest.mark.parametrize(
    ("result", "read"),
    [
        ({"structuredContent": {"a": 1}}, {"a": 1}),
        ({"content": [{"type": "text", "text": "A"}, {"type": "video"}], "isError": None}, "A\n(video, left out)"),
    ],
)
def test_a_result_that_is_off_the_specification_is_not_lost(site, alex, result, read):
    alex.ask(call("rough__anything", result=result))
    assert alex.results()[0]["result"] == read


def test_calls_do_not_list_the_tools_and_a_restarted_server_is_joined_again(site, alex):
    before = len(site.rough.about("tools/list"))
    alex.ask(*(call("rough__anything", n=n) for n in range(5)))
    alex.results()
    assert len(site.rough.about("tools/list")) - before <= 1  # The list is kept for half a minute.
    site.rough.session = "second"
    alex.ask(call("rough__anything"))
    assert alex.results(2)[0]["status"] == "ran"


def test_a_name_that_matches_no_tool_and_a_broken_schema_are_errors_in_the_log(site, alex):
    alex.ask()
    alex.results()
    causes = " ".join(line["cause"] for line in site.bot.events("MCP tool problem"))
    assert 'mcp.rough.tools has "write_*", which matches no tool' in causes
    assert 'rough describes "misdescribed" wrongly' in causes
    assert "rough__misdescribed" not in site.model.offered(alex.asked)


def test_a_long_call_outlives_someone_elses_call_and_a_listing_that_times_out(new_site):
    hasty = (
        "import flows.actions.mcp as m; m._LIST_SECONDS, m._LIST_KEPT_SECONDS = 3, 0; import bot.cli; bot.cli.main()"
    )
    server = {"command": ["python", rough_mcp_server.__file__], "timeout": "5m"}
    site = new_site(json.dumps({"name": "a", "instructions": "b", "mcp": {"slow": server}}))
    site.open(command=[sys.executable, "-c", hasty])
    alex, sam = site.newcomer(), site.newcomer()
    alex.ask(call("slow__wait_for", gate="gate"))
    until((site.folder / "gate.reached").exists)
    sam.ask(call("slow__anything"))
    until(lambda: site.bot.events("MCP server busy"))
    site.write("gate", "")
    assert [user.results()[0]["status"] for user in (alex, sam)] == ["ran", "ran"]
