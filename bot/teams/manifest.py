"""The Teams app package: a manifest and two icons."""

import json
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bot import wording
from bot.settings import Settings
from flows.spec.faults import Fault, Faults
from flows.spec.flow import Flow
from flows.text import one_line

MANIFEST_VERSION = "1.25"
_SCOPES = ["personal", "team", "groupChat"]
_ACCENT = (0x5B, 0x5F, 0xC7)
_TICK = ((0.27, 0.52), (0.43, 0.68), (0.73, 0.34))


def write_package(path: Path, flow: Flow, settings: Settings, developer: str, website: str, version: str) -> None:
    """Raises Faults."""
    if faults := list(_faults(settings, website, version)):
        raise Faults(faults)
    manifest = _manifest(flow, settings.app_id, developer, website, version)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("manifest.json", json.dumps(manifest, indent=2))
        package.writestr("color.png", _icon(192, on_accent=True))
        package.writestr("outline.png", _icon(32, on_accent=False))


def _faults(settings: Settings, website: str, version: str) -> Iterator[Fault]:
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", settings.app_id):
        cause = "it is not a GUID" if settings.app_id else "it is not set"
        yield settings.fault("MicrosoftAppId", f"{cause}. Copy it from the Azure Bot's Configuration page into .env.")
    if not re.fullmatch(r"https://\S{1,2000}", website):
        yield Fault("--website", 0, "it must be a URL that starts with https://.")
    if not re.fullmatch(r"[1-9][0-9]*\.[0-9]+\.[0-9]+", version):
        yield Fault("--app-version", 0, "it must be three numbers, like 1.0.1.")


def _manifest(flow: Flow, app_id: str, developer: str, website: str, version: str) -> dict[str, Any]:
    commands = [{"title": name, "description": about} for name, about in wording.COMMANDS.items()]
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
            "short": "Asks a person before it does anything that matters.",
            "full": wording.WELCOME if flow.has_agent else wording.WELCOME_NO_AGENT,
        },
        "icons": {"color": "color.png", "outline": "outline.png"},
        "accentColor": "#" + bytes(_ACCENT).hex().upper(),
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


def _icon(size: int, on_accent: bool) -> bytes:
    """A white tick, as a PNG."""
    zoom = 1 if on_accent else 1.55  # Teams wants no margin round the outline.
    rows = bytearray()
    for y in range(size):
        rows.append(0)
        for x in range(size):
            point = tuple(((at + 0.5) / size - 0.5) / zoom + 0.5 for at in (x, y))
            distance = min(_distance(point, *_TICK[start : start + 2]) for start in (0, 1))
            cover = min(max((0.05 - distance) * size * zoom + 0.5, 0), 1)
            colour = [round(part + (255 - part) * cover) for part in _ACCENT]
            rows += bytes([*colour, 255] if on_accent else [255, 255, 255, round(255 * cover)])
    chunks = {b"IHDR": struct.pack(">IIBBBBB", size, size, 8, 6, 0, 0, 0), b"IDAT": zlib.compress(rows), b"IEND": b""}
    parts = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def _distance(point: tuple[float, ...], start: tuple[float, float], end: tuple[float, float]) -> float:
    along = sum((p - s) * (e - s) for p, s, e in zip(point, start, end, strict=True)) / math.dist(start, end) ** 2
    return math.dist(point, [s + min(max(along, 0), 1) * (e - s) for s, e in zip(start, end, strict=True)])
