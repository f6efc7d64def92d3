"""Messages as people send them in Teams, and as Teams shows the bot's."""

import asyncio

import pytest

from tests.support.messages import elements
from tests.support.model import LAST_WORD, call, completion
from tests.support.teams import refusal
from tests.support.users import Room
from tests.support.waiting import until

CHANNEL = "19:finance@thread.tacv2"
FLOW = f"""
    name: support
    instructions: You help with orders.
    reviewers:
      finance: {{members: [adele@contoso.com, lee@contoso.com], channel: "{CHANNEL}"}}
    tools:
      refund: {{python: tools.py, approval: {{to: megan@contoso.com}}}}
      mail: {{python: tools.py, approval: {{to: diego@contoso.com}}}}
      to_channel: {{python: "tools.py:refund", approval: {{to: finance, remind_every: 2s}}}}
"""
QUOTED = {"type": "quotedReply", "quotedReply": {"messageId": "1", "senderName": "Dana", "preview": "Order 7 broke"}}
BLOCKQUOTE = (
    '<blockquote itemscope="" itemtype="http://schema.skype.com/Reply" itemid="1"><strong itemprop="mri">Dana</strong>'
    '<span itemprop="time" itemid="1"></span><p itemprop="preview">Order 7 broke</p></blockquote>'
)


def html(content):
    return {"contentType": "text/html", "content": content}


def quoting(text):
    """As newer clients and older ones send it."""
    return [
        {"text": f'<quoted messageId="1"/> {text}', "entities": [QUOTED]},
        {"text": text, "attachments": [html(f"{BLOCKQUOTE}<p>{text}</p>")]},
        {"text": f"Dana\r\nOrder 7 broke\r\n{text}", "attachments": [html(f"{BLOCKQUOTE}<p>{text}</p>")]},
    ]


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(FLOW).open()


def heard(site, start):
    return next(text for text in list(site.model.bodies) if text.startswith(start))


@pytest.mark.parametrize("form", range(3))
def test_the_model_reads_what_was_quoted_and_a_quoted_cancel_is_a_command(site, alex, form):
    alex.send(alex.activity("message", **quoting(f"Refund this for {alex.name}")[form]))
    alex.reads(LAST_WORD)
    assert heard(site, f"Refund this for {alex.name}").endswith('\n(In reply to "Dana: Order 7 broke")')
    alex.ask(call("refund", order="1", amount=1))
    site.megan.card(alex)
    alex.send(alex.activity("message", **quoting("Cancel.")[form]))
    alex.reads("cancelled it")


def test_the_model_gets_a_links_address_and_both_are_told_of_a_picture(site, alex):
    twin = html(f'<p>{alex.name}: <a href="https://erp.example.com/?id=7&amp;a=b">Invoice 7</a></p>')
    picture = {"contentType": "image/*", "contentUrl": "https://example.com/a"}
    alex.send(alex.activity("message", text=f"{alex.name}: Invoice 7", attachments=[picture, twin]))
    alex.reads(LAST_WORD)
    assert '("Invoice 7" links to https://erp.example.com/?id=7&a=b)\n(A picture' in heard(site, alex.name)
    assert alex.has_read("I have not seen the picture")


@pytest.mark.parametrize("typed", ["pending?", "Pending!", "pending&nbsp;", '"pending"'])
def test_a_command_may_have_punctuation(site, alex, typed):
    alex.say(typed)
    assert alex.reads("Nothing waits for you.")


@pytest.mark.parametrize("typed", ["approve", "Approved!", "yes, approve it", "reject the refund please", "approve 👍"])
def test_a_typed_verdict_decides_nothing_and_points_to_the_card(site, alex, typed):
    alex.ask(call("mail", to="a"))
    site.diego.card(alex)
    site.diego.say(typed)
    site.diego.cards(alex, 2)
    assert site.diego.has_read("Use the buttons")
    assert (typed in site.model.bodies, site.effects(alex)) == (False, [])
    site.diego.reject(alex)
    alex.results()


def test_a_verdict_from_someone_with_no_card_is_an_answer_to_the_agent(site, alex):
    alex.ask("I see.", text="Declined")
    assert alex.reads("I see.")


def test_cards_go_out_after_an_admin_has_disabled_the_bot_for_a_while(site, alex):
    async def disabled(request, body):
        return refusal(403, "BotDisabledByAdmin") if body.get("attachments") else None

    site.teams.fault = disabled
    alex.ask(call("refund", order="1", amount=1))
    until(lambda: [line for line in site.bot.events("job put off") if "BotDisabledByAdmin" in line["cause"]])
    site.teams.fault = None
    assert site.megan.card(alex).buttons
    assert not alex.has_read("cannot reach")


def test_a_channel_card_and_its_reminder_mention_the_reviewers_and_nobody_types_there(site, alex):
    channel = Room(site, CHANNEL, [site.adele, site.lee, alex])

    async def slow(body):
        await asyncio.sleep(1.5)
        return completion(call("to_channel", order="1", amount=1))

    alex.ask(slow, chat=f"{CHANNEL};messageid=7")
    card = channel.card(alex)
    (reminder, *_) = until(lambda: channel.cards_about("Reminder"))
    for message in card, reminder:
        assert message.mentioned == [site.adele.member_id, site.lee.member_id]
    assert reminder.chat == card.chat
    site.lee.click(card, "Reject")
    channel.reads(LAST_WORD)
    assert not [chat for chat in site.teams.typing if chat.startswith(CHANNEL)]


def test_no_run_of_text_holds_what_a_phone_would_format_and_a_huge_text_still_fits(site, alex):
    samples = ["[a](b)", "__init__.py", "2*3*4", "+ 44", "- 5", "1. a", "&lt;", "{{DATE(x)}}", "a\\*b"]
    alex.ask(call("mail", to="a", body="\n".join(samples)))
    card = site.diego.card(alex)
    runs = [each["text"] for each in elements(card.card) if each.get("type") == "TextRun"]
    assert "\n".join(samples) in card.text
    assert [sample for sample in samples if any(sample in run for run in runs)] == []
    site.diego.reject(alex)
    alex.ask(call("mail", to="a", body="*a" * 14_000))
    assert "Read this on a computer" in site.diego.reject(alex)
