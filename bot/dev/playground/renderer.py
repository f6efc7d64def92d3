"""Microsoft's Adaptive Cards renderer, pinned by version and hash, and fetched on first use."""

import base64
import hashlib
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

PACKAGE = "adaptivecards@3.0.6"
INTEGRITY = "sha384-M6IdJidOpX9E8ISrXtcfFvFTf4ePKNWDy3pRXxzb/8dro8ceUoIIzcK4higcq/JC"  # The page checks it too.
CDN = "https://cdn.jsdelivr.net"
CDN_URL = f"{CDN}/npm/{PACKAGE}/dist/adaptivecards.min.js"


def _genuine(script: bytes) -> bool:
    return "sha384-" + base64.b64encode(hashlib.sha384(script).digest()).decode() == INTEGRITY


def cached_renderer() -> bytes | None:
    """None where npm cannot fetch it. The page then loads it from the CDN."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "teams-approval-bot" / f"{PACKAGE}.js"
    try:
        if path.is_file() and _genuine(script := path.read_bytes()):
            return script
        if not _genuine(script := npm_file(PACKAGE, "dist/adaptivecards.min.js")):
            return None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(script)
    except (OSError, subprocess.SubprocessError):
        return None
    return script


def npm_file(package: str, name: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        command = ["npm", "pack", package, "--ignore-scripts", "--fetch-retries=0"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=60)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as tarball:
            member = tarball.extractfile(f"package/{name}")
            return member.read() if member else b""
