"""Model providers as they are: both APIs, what they attach, their forms of content, and their errors."""

import json
import ssl

import pytest
from aiohttp import web

from tests.support.certificates import certificate
from tests.support.model import LAST_WORD, Model, call, completion, raw_call, response
from tests.support.relay import Proxy
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help with orders.
    model_options: {temperature: 0.2}
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      refund: {python: tools.py, approval: {editable: [amount]}}
      mail: {python: tools.py}
    handoffs:
      inner: {flow: inner.yaml, description: Refunds.}
"""
INNER = (
    "{name: inner, instructions: You refund., tools: {refund: {python: tools.py, approval: {to: megan@contoso.com}}}}"
)
SIGNED = {"extra_content": {"google": {"thought_signature": "CiQB/signature=="}}}
RESPONSES = {"APPROVAL_BOT_MODEL_API": "responses", "OPENAI_MODEL": None}
AZURE = "contoso.openai.azure.com"


def made(make, **settings):
    site = make(FLOW, **settings)
    site.write("inner.yaml", INNER)
    return site


@pytest.fixture(scope="module")
def site(shared_site):
    return made(shared_site, OPENAI_API_KEY="key-in-confidence").open()


def refund():
    return call("refund", order="1", amount=80)


def answering(answer):
    async def turn(body):
        return answer()

    return turn


def failing(status, body):
    return answering(lambda: web.json_response(body, status=status))


def test_what_gemini_attached_goes_back_after_an_edit_a_restart_and_a_hand_off(new_site):
    site = made(new_site).open()
    site.model.attaches = ("extra_content", "reasoning_content")
    alex, sam = site.newcomer(), site.newcomer()
    signed = {**refund(), "id": "call_0", **SIGNED}
    alex.ask({"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [signed]})
    task = site.model.script("Refund it", signed, "Refunded.")
    sam.ask({**call("inner", task=task), **SIGNED})
    site.megan.card(alex)
    site.megan.card(sam)
    site.restart()
    site.megan.approve(alex, **{"arg.amount": "40"})
    site.megan.approve(sam)
    assert alex.results()[0]["approved_arguments"]["amount"] == 40
    assert sam.results()[0]["result"] == "Refunded."
    sent = site.model.bodies[alex.asked][-1]["messages"][2]
    assert (sent["tool_calls"], sent["reasoning_content"]) == ([signed], "Hm.")
    assert site.model.bodies[task][-1]["messages"][2]["tool_calls"] == [signed]

    alex.ask(refund())  # As another model, or the last release, left it.
    site.megan.approve(alex)
    assert alex.results(2)[0]["status"] == "ran"
    assert "thought_signature" in site.model.expect_refusals()


def test_reasoning_and_phases_go_back_and_a_run_resumes_under_the_other_api_or_resource(new_site):
    site = made(new_site, **RESPONSES).open()
    first, to_chat, back, moved = (site.newcomer() for _ in range(4))
    first.ask({"role": "assistant", "content": "One moment.", "tool_calls": [{**refund(), "id": "call_0"}]})
    site.megan.approve(first)
    first.results()
    first.ask()
    first.results(2)
    body = site.model.bodies[first.asked][-1]
    kinds = [item.get("phase") or item["type"] for item in body["input"][1:-1]]
    assert kinds == ["reasoning", "commentary", "function_call", "function_call_output", "reasoning", "final_answer"]
    assert (body["model"], body["temperature"]) == ("gpt-6.1-terra", 0.2)

    for user in to_chat, moved:
        user.ask(refund())
        site.megan.card(user)
    site.restart(APPROVAL_BOT_MODEL_API="chat", OPENAI_MODEL="older")
    back.ask(refund())
    site.megan.card(back)
    site.megan.approve(to_chat)
    assert to_chat.results()[0]["status"] == "ran"
    site.restart()
    site.megan.approve(back)
    assert back.results()[0]["status"] == "ran"
    assert not site.model.refused

    site.model.resource = "elsewhere"
    site.megan.approve(moved)
    assert moved.results()[0]["status"] == "ran"
    assert "could not be verified" in site.model.expect_refusals()

    site.model.resource = None
    moved.ask(call("mail", to="a"))
    assert moved.results(2)[0]["status"] == "ran"
    first.ask(answering(lambda: response("The refund comes to 12", incomplete="max_output_tokens")))
    assert "cut off" in first.reads("The refund comes to 12")
    assert len(site.effects()) == 5


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "text", "text": "It shipped."}],
        [{"type": "thinking", "thinking": [{"type": "text", "text": "x"}]}, {"type": "text", "text": "It shipped."}],
        "<think>x\ny</think>\n\nIt shipped.",
        "x, as the template opened the tag\n</think>It shipped.",
        "It <think>x</think>shipped.",
        "[THINK]x[/THINK]It shipped.",
    ],
)
def test_only_the_text_of_an_answer_is_sent(site, alex, content):
    alex.ask({"role": "assistant", "content": content})
    assert alex.reads("It shipped.") == "It shipped."


@pytest.mark.parametrize("reason", ["length", "error"])
def test_an_answer_that_was_cut_off_says_so(site, alex, reason):
    alex.ask(answering(lambda: completion("It ends with </think> and 12", reason)))
    assert "cut off" in alex.reads("It ends with </think> and 12…")


def test_a_call_that_was_cut_off_before_its_arguments_does_not_run(site, alex):
    alex.ask(answering(lambda: completion(raw_call("mail", ""), "length")))
    assert "not usable JSON" in alex.results()[0]["reason"]


@pytest.mark.parametrize(
    "arguments",
    [
        json.dumps({"to": '{"text": 1}', "copies": '{"city": "Oslo"}'}),
        json.dumps(json.dumps({"to": '{"text": 1}', "copies": {"city": "Oslo"}})),
        {"to": '{"text": 1}', "copies": {"city": "Oslo"}},
    ],
)
def test_an_object_is_read_however_it_is_encoded_and_text_stays_text(site, alex, arguments):
    alex.ask({"id": None, "type": "function", "function": {"name": "mail", "arguments": arguments}})
    assert alex.results()[0]["status"] == "ran"
    assert site.effects(alex) == ['mail {"text": 1}']


def test_a_filtered_message_does_not_spoil_the_next_or_cost_the_history(site, alex):
    filtered = {"error": {"code": "content_filter", "message": "The response was filtered.", "param": "prompt"}}
    earlier = alex.ask()
    rude = alex.ask(failing(400, filtered))
    alex.reads("content filter")
    alex.ask()
    alex.results(2)
    assert [(rude in str(body), earlier in str(body)) for body in site.model.bodies[alex.asked]] == [(False, True)]


@pytest.mark.parametrize(
    ("status", "shape"),
    [
        (400, lambda text: {"error": {"message": text}}),
        (400, lambda text: [{"error": {"code": 400, "message": text}}]),
        (422, lambda text: {"object": "error", "message": text}),
        (400, lambda text: {"error": text}),
        (200, lambda text: {"error": {"message": text}}),
    ],
)
def test_a_providers_cause_is_logged_without_the_key_or_the_prompt(site, alex, status, shape):
    text = f"Pay Dana 4242 from the account of {alex.name}"
    cause = f"Unsupported value for {alex.email[::-1]}. Key key-in-confidence, value '4242', input: {text}"
    alex.ask(failing(status, shape(cause)), text=text)
    assert "Unsupported" not in alex.reads("I could not finish")
    (line,) = until(lambda: [each for each in site.bot.events("model failed") if alex.email[::-1] in each["cause"]])
    assert line["cause"].startswith(f"{status}: Unsupported value")
    assert not [secret for secret in ("in-confidence", "4242", "Dana", "account") if secret in line["cause"]]


def test_doctor_names_the_cause_the_remedy_and_the_shutdown_date_with_no_teams_and_no_redis(site):
    bare = {**dict.fromkeys(site.settings), "OPENAI_BASE_URL": site.settings["OPENAI_BASE_URL"]}
    site.model.script("Call the tool connection_test.", call("connection_test"))
    done = site.run("doctor", ".", "--only", "model", **bare)
    assert done.returncode == 1
    assert "Function tools with reasoning_effort are not supported for gpt-6.1-terra" in done.stdout
    assert "Set APPROVAL_BOT_MODEL_API=responses." in done.stdout
    site.model.expect_refusals()

    site.model.shutdown_date = "2027-03-01"
    said = site.output("doctor", ".", "--only", "model", **bare | RESPONSES)
    assert "Model gpt-6.1-terra for support: it takes the flow's tools (3)" in said
    assert "shutdown date is 2027-03-01" in said

    before = site.effects()
    site.model.script("Call the tool connection_test.", call("mail", to="a"), failing(400, {"error": "No results."}))
    assert "It said: 400: No results." in site.run("doctor", ".", "--only", "model").stdout
    assert site.effects() == before


def test_azure_needs_no_key_and_gets_the_responses_api_unless_it_lacks_it(new_site, tmp_path):
    public, key = certificate(tmp_path, AZURE)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, key)
    azure = Model().start(context)

    async def model_token(request):
        if request.query.get("resource") == "https://cognitiveservices.azure.com":
            return web.json_response({"access_token": "for-the-model", "expires_on": 2**32, "token_type": "Bearer"})

    with Proxy(azure.port) as proxy:
        route = {"https_proxy": f"http://127.0.0.1:{proxy.port}", "no_proxy": "127.0.0.1", "SSL_CERT_FILE": public}
        site = made(new_site, **route, OPENAI_BASE_URL=f"https://{AZURE}/openai/v1/")
        site.model, site.identity.fault = azure, model_token
        alex = site.open().newcomer()
        for azure.has_responses in True, False:
            alex.ask(f"Responses: {azure.has_responses}. {LAST_WORD}")
            alex.reads(f"Responses: {azure.has_responses}.")
            assert ("input" in azure.bodies[alex.asked][0]) == azure.has_responses
            assert azure.headers["Authorization"] == "Bearer for-the-model"
    azure.stop()
