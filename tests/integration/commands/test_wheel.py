"""The wheel, installed outside the checkout with none of the development tools."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bots import run_command
from tests.support.servers import fetch
from tests.support.site import ROOT


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")

    def uv(*args):
        subprocess.run([Path(sys.executable).with_name("uv"), "-q", *args], cwd=folder, check=True)

    uv("build", "--wheel", ROOT, "--out-dir", ".", "--python", sys.executable)
    uv("venv", "env", "--python", sys.executable)
    uv("pip", "install", "--python", "env", "-c", ROOT / "requirements-dev.txt", *folder.glob("*.whl"))
    return [str(folder / "env/bin/approval-bot")]


@pytest.mark.parametrize("flow", [None, "mine"], ids=["the shipped example", "what init writes"])
def test_it_runs_the_main_job(new_site, command, flow):
    site = new_site(OPENAI_BASE_URL=None)
    site.flow = flow
    assert run_command("init", "mine", cwd=site.folder, command=command).returncode == 0
    site.open(mode="dev", command=command)
    assert fetch(f"{site.bot.url}/playground/static/page.js").status == 200
    alex = site.newcomer()
    alex.say("/issue_refund order_id=1042 amount=80")
    site.megan.approve(alex)
    assert "Megan Bowen approved." in alex.reads("Done: Refund")
