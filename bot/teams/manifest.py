"""The Teams app package: a manifest and two icons."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bot.settings import Settings
from flows.config.errors import Fault, Faults
from flows.loading.flow import Flow
from flows.messages import chat as said
from flows.messages.language import speaking
from flows.text import one_line

MANIFEST_VERSION = "1.25"
_SCOPES = ["personal", "team", "groupChat"]
_ICONS = Path(__file__).with_name("icons")


def write_package(path: Path, flow: Flow, settings: Settings, developer: str, website: str, version: str) -> None:
    """Raises Faults."""
    if faults := list(_faults(settings, website, version)):
        raise Faults(faults)
    with speaking(flow.locale):
        manifest = _manifest(flow, settings.app_id, developer, website, version)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("manifest.json", json.dumps(manifest, indent=2))
        for name in manifest["icons"].values():
            package.writestr(name, (_ICONS / name).read_bytes())


def _faults(settings: Settings, website: str, version: str) -> Iterator[Fault]:
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", settings.app_id):
        cause = "it is not a GUID" if settings.app_id else "it is not set"
        yield settings.fault("MicrosoftAppId", f"{cause}. Copy it from the Azure Bot's Configuration page into .env.")
    if not re.fullmatch(r"https://\S{1,2000}", website):
        yield Fault("--website", 0, "it must be a URL that starts with https://.")
    if not re.fullmatch(r"[1-9][0-9]*\.[0-9]+\.[0-9]+", version):
        yield Fault("--app-version", 0, "it must be three numbers, like 1.0.1.")


def _manifest(flow: Flow, app_id: str, developer: str, website: str, version: str) -> dict[str, Any]:
    commands = [{"title": name, "description": about()} for name, about in said.commands(flow.has_substitutes).items()]
    return {
        "$schema": f"https://developer.microsoft.com/json-schemas/teams/v{MANIFEST_VERSION}/MicrosoftTeams.schema.json",
        "manifestVersion": MANIFEST_VERSION,
        "version": version,
        "id": app_id,
        "developer": {
            "name": one_line(developer, 32),
            "websiteUrl": website,
            "privacyUrl": website,
            "termsOfUseUrl": website,
        },
        "name": {"short": one_line(flow.name, 30), "full": one_line(f"{flow.name} approvals", 100)},
        "description": {
            "short": said.APP_DESCRIPTION(),
            "full": said.WELCOME() if flow.has_agent else said.WELCOME_NO_AGENT(),
        },
        "icons": {"color": "color.png", "outline": "outline.png"},
        "accentColor": "#5B5FC7",
        "bots": [
            {
                "botId": app_id,
                "scopes": _SCOPES,
                "supportsFiles": False,
                "isNotificationOnly": False,
                "commandLists": [{"scopes": _SCOPES, "commands": commands}],
            }
        ],
        "supportsChannelFeatures": "tier1",  # Private and shared channels.
        "permissions": ["identity", "messageTeamMembers"],
        "validDomains": [],
    }
