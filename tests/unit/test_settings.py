"""Settings, as people really save and type them."""

import os
from pathlib import Path

import pytest

from bot.settings import load_settings
from flows.config.errors import Faults

CLEAN = "MicrosoftAppId=abc\nOPENAI_MODEL=small\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})

    def load(content, **environment):
        os.environ.update(environment)
        Path(".env").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(Path())

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "export MICROSOFTAPPID = 'ABC'\n\n# A comment\nopenai_model=\"small\" # Another",
        "DEPLOYMENT=small\nMicrosoftAppId=${UNSET:-abc}\nOPENAI_MODEL=${DEPLOYMENT}\nOTHER='${AS_IT_IS}'",
        CLEAN + "REDIS_URL=\nAPPROVAL_BOT_SEND_RATE=\n",
    ],
)
def test_it_reads_the_same_however_it_was_saved(load, content):
    settings = load(content)
    assert (settings.app_id, settings.openai_model, settings.send_rate) == ("abc", "small", 50)


def test_the_environment_wins_in_any_letter_case(load):
    assert load(CLEAN, MICROSOFTAPPID="xyz").app_id == "xyz"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("APPROVAL_BOT_NAMESPCE=a", 'Did you mean "APPROVAL_BOT_NAMESPACE"?'),
        ("APPROVAL_BOT_SEND_RATE=fast", "valid integer"),
        ("APPROVAL_BOT_NAMESPACE=a}b", "use up to 64 letters"),
        ("MicrosoftAppType=MultiTenant", "SingleTenant or UserAssignedMSI"),
        ("REDIS_URL=localhost:6379", "must start with redis://"),
        ("REDIS_URL=redis://:hunter/2@host:6379", "Percent-encode"),
        ("OPENAI_BASE_URL=localhost:11434", "starts with https:// or http://"),
        ("OPENAI_API_KEY=\u201chunter\u201d", "curly quotes"),
        ("OPENAI_API_KEY hunter", "this is not NAME=value"),
        ("OPENAI_BASE_URL=http://${HOST}/v1", "uses ${HOST}, which is not set"),
        ("APPROVAL_BOT_MODEL_API=completions", "'responses' or 'chat'"),
        ("OPENAI_MODEL=large", "set twice, first on line 2"),
    ],
)
def test_a_faulty_setting_is_refused_with_its_line_and_without_its_secret(load, line, message):
    with pytest.raises(Faults, match=r"^\.env:3: ") as refusal:
        load(CLEAN + line)
    assert message in str(refusal.value)
    assert "hunter" not in str(refusal.value)


def test_utf_16_is_refused_with_the_remedy(load):
    with pytest.raises(Faults, match="Save it with the encoding UTF-8"):
        load(CLEAN.encode("utf-16"))
