"""The releases, each installed from its commit into .tools/."""

import fcntl
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.site import ROOT

COMMITS = {1: "982bbae", 2: "7f0895c"}  # By stored format.


def released(number=1):
    """The settings under which `approval-bot` and `bot.client` are that release's. They share our dependencies."""
    folder = ROOT / ".tools" / f"release-{COMMITS[number]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock, tempfile.TemporaryDirectory() as source:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "bot").exists():
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMITS[number]])
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            uv = [Path(sys.executable).with_name("uv"), "-q", "pip", "install", "--python", sys.executable]
            subprocess.run([*uv, "--no-deps", "--compile-bytecode", "--target", folder, source], check=True)
    return {
        "PYTHONPATH": folder,
        "APPROVAL_BOT_FILES_URL": None,
        "APPROVAL_BOT_PUBLIC_URL": None,
    }  # Neither knew these.
