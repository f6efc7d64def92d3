"""npm packages at pinned versions, installed once into .tools/."""

import fcntl
import subprocess

from tests.support.site import ROOT


def installed(package):
    """Returns the folder that has its node_modules."""
    folder = ROOT / ".tools" / "npm" / package.replace("/", "+")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--silent"]
            subprocess.run(["npm", "install", "--prefix", folder, *flags, package], check=True)
            (folder / "installed").touch()
    return folder


def reference(name):
    """One of the protocol's own MCP servers."""
    folder = installed(f"@modelcontextprotocol/server-{name}@2026.8.31")
    return str(folder / "node_modules" / ".bin" / f"mcp-server-{name}")
