"""The Teams app package: a manifest and two icons."""

import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot.settings import GUID, NO_PUBLIC_URL, Settings
from flows.config.errors import Fault, Faults
from flows.loading.flow import Flow
from flows.messages import chat as said
from flows.messages.language import speaking
from flows.text import one_line

MANIFEST_VERSION = "1.25"
_SCOPES = ["personal", "team", "groupChat"]
_ICONS = Path(__file__).with_name("icons")


@dataclass(frozen=True)
class AppListing:
    developer: str
    website: str
    version: str
    console: str  # Its address, if the app has it as a tab.


def write_package(path: Path, flow: Flow, settings: Settings, listing: AppListing) -> None:
    """Raises Faults."""
    faults = [*_faults(settings, listing.website, listing.version), *_console_faults(settings, listing.console)]
    if flow.spec.attachments and not settings.public_url:
        faults.append(settings.fault("APPROVAL_BOT_PUBLIC_URL", NO_PUBLIC_URL))
    if faults:
        raise Faults(faults)
    with speaking(flow.locale):
        manifest = _manifest(flow, settings.app_id, listing.developer, listing.website, listing.version)
    if settings.teams_app_id:  # An app may install itself only if its manifest names it here.
        manifest["webApplicationInfo"] = {"id": settings.app_id, "resource": f"api://botid-{settings.app_id}"}
    manifest |= _tab(settings.console_uri) if listing.console else {}
    if flow.spec.attachments:  # A dialog shows only pages from these hosts.
        manifest["validDomains"] = [*{*manifest["validDomains"], settings.public_url.partition("://")[2]}]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("manifest.json", json.dumps(manifest, indent=2))
        for name in manifest["icons"].values():
            package.writestr(name, (_ICONS / name).read_bytes())


def _faults(settings: Settings, website: str, version: str) -> Iterator[Fault]:
    if not re.fullmatch(GUID, settings.app_id):
        cause = "it is not a GUID" if settings.app_id else "it is not set"
        yield settings.fault("MicrosoftAppId", f"{cause}. Copy it from the Azure Bot's Configuration page into .env.")
    if not re.fullmatch(r"https://\S{1,2000}", website):
        yield Fault("--website", 0, "it must be a URL that starts with https://.")
    if not re.fullmatch(r"[1-9][0-9]*\.[0-9]+\.[0-9]+", version):
        yield Fault("--app-version", 0, "it must be three numbers, like 1.0.1.")


def _console_faults(settings: Settings, url: str) -> Iterator[Fault]:
    if not url:
        return
    if not settings.console_uri:
        yield settings.fault("APPROVAL_BOT_CONSOLE_APP_URI", "it is not set. docs/console.md shows how to get one.")
    elif (
        url.lower().rstrip("/").removesuffix("/console")
        != (wanted := f"https://{settings.console_uri.split('/')[2]}").lower()
    ):
        yield Fault("--console", 0, f"Teams signs people in only at the host of the app's URI. Use {wanted}.")


def _tab(uri: str) -> dict[str, Any]:
    _, _, host, client_id = uri.split("/")
    tab = {"entityId": "console", "name": "Approvals", "contentUrl": f"https://{host}/console/", "scopes": ["personal"]}
    return {
        "staticTabs": [{"entityId": "conversations", "scopes": ["personal"]}, tab],  # The chat stays first.
        "validDomains": [host],
        "webApplicationInfo": {"id": client_id, "resource": uri},
    }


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
                "supportsFiles": bool(flow.spec.attachments),
                "isNotificationOnly": False,
                "commandLists": [{"scopes": _SCOPES, "commands": commands}],
            }
        ],
        "supportsChannelFeatures": "tier1",  # Private and shared channels.
        "permissions": ["identity", "messageTeamMembers"],
        "validDomains": [],
    }
