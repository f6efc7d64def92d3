"""What is particular to Teams: tokens, installs, channels, and finding reviewers."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.support.identity import sign
from tests.support.model import LAST_WORD, call, completion
from tests.support.servers import Latch, fetch
from tests.support.users import BOT, EmulatorUser, Room, User
from tests.support.waiting import until

CHANNEL = "19:finance@thread.tacv2"
FLOW = f"""
    name: support
    instructions: You help with orders.
    examples: [Refund 80 on order 1042]
    reviewers:
      finance: {{members: [adele@contoso.com, lee@contoso.com], channel: "{CHANNEL}"}}
      lost: {{members: [adele@contoso.com], channel: "19:lost@thread.tacv2"}}
    default_approval: ask
    human_in_the_loop: {{to: megan@contoso.com}}
    tools:
      refund: {{python: tools.py}}
      to_late: {{python: "tools.py:refund", approval: {{to: late@contoso.com}}}}
      to_teammate: {{python: "tools.py:refund", approval: {{to: mate@contoso.com}}}}
      to_upn: {{python: "tools.py:refund", approval: {{to: u123@contoso.onmicrosoft.com}}}}
      to_object_id: {{python: "tools.py:refund", approval: {{to: OBJECT_ID}}}}
      to_reused: {{python: "tools.py:refund", approval: {{to: reused@contoso.com}}}}
      to_channel: {{python: "tools.py:refund", approval: {{to: finance}}}}
      to_lost_channel: {{python: "tools.py:refund", approval: {{to: lost}}}}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.unmet = User(site, "Otto Unmet", "otto@contoso.com")
    site.edit("OBJECT_ID", site.unmet.object_id.upper())
    return site.open()


def refund(tool="refund"):
    return call(tool, order="1", amount=80)


@pytest.mark.parametrize(
    "changes",
    [
        {"exp": int(time.time()) - 3600},
        {"exp": None},
        {"aud": "another-app"},
        {"iss": "https://sts.windows.net/d6d49420-f39b-4df7-a1dc-d59a935871db/"},
        {"serviceurl": "http://127.0.0.1:1/"},
        {"signed_with": "a stranger's"},
        {"key": "webchat-only"},
        {"key": "unknown"},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_bad_token_gets_401_and_starts_nothing(site, alex, changes):
    headers = {"Authorization": f"Bearer {sign(site.teams.service_url, **changes)}"}
    assert fetch(f"{site.bot.url}/api/messages", alex.activity("message", text="hi"), headers).status == 401
    site.settle()
    assert alex.messages() == []


@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer a.b.c", "Basic YTpi"])
def test_a_missing_or_malformed_token_gets_401(site, alex, header):
    headers = {} if header is None else {"Authorization": header}
    assert fetch(f"{site.bot.url}/api/messages", alex.activity("message", text="hi"), headers).status == 401


def test_a_token_that_was_good_for_one_service_url_is_not_good_for_another(site, alex):
    alex.say("help")
    moved = alex.activity("message", text="help", serviceUrl=f"{site.teams.url}/elsewhere/")
    assert site.bot.post(moved).status == 401


def test_serve_takes_only_teams_in_its_own_tenant(site):
    outsider = User(site, "Out Sider", "megan@contoso.com", tenant="99999999-bbbb-4ccc-8ddd-eeeeeeeeeeee")
    assert site.bot.post(outsider.activity("message", text="hi")).status == 403
    assert site.bot.post(site.newcomer(EmulatorUser).activity("message", text="hi")).status in (401, 403)


def test_a_rotated_signing_key_is_picked_up(site, alex):
    site.identity.keys["second"] = ["msteams"]
    headers = {"Authorization": f"Bearer {sign(site.teams.service_url, key='second')}"}
    assert fetch(f"{site.bot.url}/api/messages", alex.activity("message", text="help"), headers).status == 200


def test_a_key_endpoint_that_hangs_stalls_only_the_token_that_needs_it(site, alex):
    latch = Latch()
    site.identity.fault = lambda request: latch.hold()
    with ThreadPoolExecutor() as pool:
        headers = {"Authorization": f"Bearer {sign(site.teams.service_url, key='unknown')}"}
        stalled = pool.submit(fetch, f"{site.bot.url}/api/messages", alex.activity("message", text="hi"), headers)
        until(lambda: latch.reached)
        alex.ask(refund())
        site.megan.approve(alex)
        alex.results()
        assert not stalled.done()
        latch.release()
    assert stalled.result().status == 401


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"{", 400),
        (b"[]", 400),
        (b"\xff\xfe", 400),
        (b'{"type": "message"}', 400),
        (b"[" * 100_000, 400),
        (b" " * 300_000, 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_activity_gets_4xx(site, body, status):
    assert fetch(f"{site.bot.url}/api/messages", body, site.bot.headers).status == status


def test_no_get_changes_anything_and_serve_has_no_playground_metrics_or_api(site):
    statuses = {"/healthz": 200, "/readyz": 200, "/api/messages": 405, "/": 404, "/metrics": 404, "/v1/requests": 404}
    assert {path: fetch(site.bot.url + path).status for path in statuses} == statuses


def test_an_install_is_welcomed_once_with_examples_to_click(site, alex):
    alex.install()
    alex.send(alex.activity("conversationUpdate", membersAdded=[BOT]))
    site.settle()
    (welcome,) = alex.messages()
    site.model.script("Refund 80 on order 1042", "Clicked.")
    alex.send(alex.activity("message", value=welcome.buttons["Refund 80 on order 1042"]["data"]))
    alex.reads("Clicked.")


@pytest.mark.parametrize("new_id", [False, True])
def test_a_message_that_is_redelivered_during_a_slow_model_call_makes_one_run(site, alex, new_id):
    latch = Latch()

    async def slow(body):
        await latch.hold()
        return completion(refund())

    text = site.model.script(f"slowly, {alex.name}", slow)
    message = alex.activity("message", text=text, timestamp="2026-01-01T10:00:00.1234567Z")
    alex.send(message)
    until(lambda: site.model.bodies[text])
    alex.send({**message, "id": "another"} if new_id else message)
    latch.release()
    site.megan.approve(alex)
    alex.reads(LAST_WORD)
    site.settle()
    assert len(site.model.bodies[text]) == 2
    assert site.effects(alex) == ["refund 1 80"]


def test_in_a_thread_only_the_mention_is_removed_and_the_answer_goes_to_the_thread(site, alex):
    room = Room(site, "19:general@thread.tacv2", [alex])
    thread = f"{room.chat};messageid=77"
    site.model.script("list Refunds for today", refund())
    mention = {"type": "mention", "text": "<at>Refunds</at>", "mentioned": BOT}
    alex.send(alex.activity("message", thread, text="<at>Refunds</at> list Refunds for today", entities=[mention]))
    site.megan.approve(alex)
    room.reads(LAST_WORD)
    assert {message.chat for message in room.messages()} == {thread}
    assert alex.messages() == []


def test_in_a_group_chat_nobodys_words_steer_anothers_run(site, alex):
    sam = site.newcomer()
    room = Room(site, "19:group@thread.v2", [alex, sam])
    alex.ask("Noted.", chat=room.chat)
    room.reads("Noted.")
    sam.ask(chat=room.chat)
    room.reads(LAST_WORD)
    assert alex.asked not in str(site.model.bodies[sam.asked])


def test_a_reviewer_who_never_installed_the_app_gets_the_card_when_they_do(site, alex):
    alex.ask(refund("to_late"))
    assert "have not installed this app" in alex.reads("I cannot reach late@contoso.com")
    late = User(site, "Late Comer", "Late@contoso.com").install()
    late.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Late Comer"]


def test_joining_a_team_makes_its_members_reachable(site, alex):
    alex.ask(refund("to_teammate"))
    alex.reads("I cannot reach")
    mate = User(site, "Team Mate", "mate@contoso.com")
    team = Room(site, "19:team@thread.tacv2", [*(site.newcomer() for _ in range(7)), mate])
    site.nestor.install(team.chat)
    mate.approve(alex)
    assert alex.results()[0]["status"] == "ran"


def test_a_reviewer_is_found_by_upn_and_by_object_id(site, alex):
    by_upn = User(site, "Una Principal", "una@contoso.com", upn="U123@contoso.onmicrosoft.com").install()
    site.unmet.has_app = True  # An admin installed it for them, and the bot never heard.
    site.settle()
    alex.ask([refund("to_upn"), refund("to_object_id")])
    by_upn.approve(alex)
    site.unmet.approve(alex)
    assert [result["approved_by"] for result in alex.results()] == [["Una Principal"], ["Otto Unmet"]]


def test_a_reassigned_address_decides_nothing_until_an_operator_forgets_its_first_owner(site, alex):
    first = User(site, "First Owner", "reused@contoso.com").install()
    site.settle()
    second = User(site, "Second Owner", "reused@contoso.com").install()
    alex.ask(refund("to_reused"))
    card = first.card(alex).as_it_is_now()
    card.chat = second.chat
    assert "not a reviewer" in second.click(card, "Approve")

    assert "is forgotten" in site.output("people", "forget", "Reused@contoso.com")

    second.say("hello")
    second.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Second Owner"]


def test_a_channel_gets_one_card_on_which_only_the_group_decides(site, alex):
    channel = Room(site, CHANNEL, [site.adele, site.lee, site.nestor])
    alex.ask(refund("to_channel"))
    card = channel.card(alex)
    refusal = site.nestor.send(site.nestor.click_activity(card, "Approve")).json
    assert refusal["type"] == "application/vnd.microsoft.activity.message"
    assert "not a reviewer" in refusal["value"]
    site.lee.click(card, "Approve")
    alex.results()
    site.settle()
    assert "Lee Gu approved" in card.text
    assert (len(channel.cards_about(alex)), site.adele.cards_about(alex)) == (1, [])
    assert site.effects(alex) == ["refund 1 80"]


def test_a_channel_that_the_bot_is_not_in_gets_its_card_when_the_bot_joins(site, alex):
    alex.ask(refund("to_lost_channel"))
    alex.reads("this app is not in that channel's team")
    channel = Room(site, "19:lost@thread.tacv2", [site.adele])
    site.adele.install(channel.chat)
    assert channel.card(alex).buttons


def test_a_reviewer_whose_member_record_cannot_be_read_in_time_decides_nothing(site, alex):
    stranger = site.newcomer()

    async def down(request, body):
        return web.Response(status=503) if stranger.member_id in request.path else None

    alex.ask(refund())
    card = site.megan.card(alex).as_it_is_now()
    card.chat, site.teams.fault = stranger.chat, down
    answer = stranger.click(card, "Approve")
    site.teams.fault = None
    assert "nothing was decided" in answer
