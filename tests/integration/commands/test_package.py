"""The Teams app zip, against Microsoft's own schema."""

import json
import struct
import zipfile

import jsonschema

from bot.dev.playground.renderer import npm_file
from tests.support.identity import APP_ID


def test_the_package_is_valid_even_for_a_flow_with_a_long_name(new_site):
    site = new_site(f"name: {'Rückerstattungen & Co / ' * 2}\ninstructions: You help.")
    site.output("package", ".", "--developer", "Contoso", "--website", "https://contoso.com")
    with zipfile.ZipFile(next(site.folder.glob("*.zip"))) as package:
        manifest = json.loads(package.read("manifest.json"))
        sizes = {kind: struct.unpack(">II", package.read(name)[16:24]) for kind, name in manifest["icons"].items()}

    where = f"build/json-schemas/teams/v{manifest['manifestVersion']}/MicrosoftTeams.schema.json"
    jsonschema.Draft4Validator(json.loads(npm_file("@microsoft/app-manifest@1", where))).validate(manifest)
    assert sizes == {"color": (192, 192), "outline": (32, 32)}
    assert manifest["supportsChannelFeatures"] == "tier1"
    assert manifest["bots"][0]["botId"] == APP_ID
    assert "pending" in [command["title"] for command in manifest["bots"][0]["commandLists"][0]["commands"]]


def test_without_an_app_id_there_is_no_package(new_site):
    site = new_site("name: support\ninstructions: You help.")
    assert "MicrosoftAppId: it is not set" in site.run("package", ".", MicrosoftAppId=None).stderr
    assert not list(site.folder.glob("*.zip"))
