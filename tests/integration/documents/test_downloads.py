"""Downloads from SharePoint, as Teams documents them. Every host name leads to a server on loopback."""

import sys

import pytest
from aiohttp import web

from tests.support.certificates import certificate
from tests.support.identity import TENANT
from tests.support.servers import Server
from tests.support.sign_in import SECRET, signing_in

HOSTS = "contoso-my.sharepoint.com", "cdn.sharepoint.com", "sharepoint.com.example.com", "notsharepoint.com"
QUERY = "UniqueId=%7Ba%2Fb%7D&x=%7e"
ON_LOOPBACK = """
import socket, sys, aiohttp
from bot.cli import main
port = int(sys.argv.pop(1))
async def resolve(self, host, *args, **more):
    return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]
aiohttp.DefaultResolver.resolve = resolve
main()
"""


class SharePoint(Server):
    def routes(self):
        self.seen = []
        return [web.get("/{what}", self._get)]

    async def _get(self, request):
        token = request.headers.get("Authorization", "")
        self.seen.append((request.host, token))
        if token != f"Bearer certificate:https://{request.host}/.default" and "tempauth" not in request.query:
            return web.Response(status=401)
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        return web.Response(body=request.raw_path.encode())


def upload(name, url):
    content = {"downloadUrl": url, "uniqueId": "1", "fileType": "txt", "tenantId": TENANT}
    return {"contentType": "application/vnd.microsoft.teams.file.download.info", "name": name, "content": content}


@pytest.fixture
def site_with(unopened, tmp_path):
    with signing_in(tmp_path, *HOSTS) as (sign_in, settings):
        sharepoint = SharePoint().start(sign_in.context)

        def make(**credentials):
            site = unopened(**settings, **credentials)
            site.sharepoint, site.sign_in, sign_in.token = sharepoint, sign_in, site.identity.bot_token
            return site, [sys.executable, "-c", ON_LOOPBACK, str(sharepoint.port)]

        yield make
        sharepoint.stop()


def test_with_a_certificate_each_token_goes_only_to_its_own_host(site_with, tmp_path):
    (folder := tmp_path / "app").mkdir()
    public, key = certificate(folder)
    (both := folder / "both.pem").write_text(key.read_text() + public.read_text())
    site, command = site_with(APPROVAL_BOT_APP_CERTIFICATE=both)
    site.sign_in.registered = public
    alex, home = site.open(command=command).newcomer(), f"https://{HOSTS[0]}"
    refused = {
        "a.txt": f"{home}/a?to=https://{HOSTS[2]}/a",
        "b.txt": f"https://{HOSTS[3]}/a",
        "c.txt": f"http://{HOSTS[0]}/a",
        "d.txt": f"https://{HOSTS[0]}@{HOSTS[3]}/a",
        "e.txt": f"{site.teams.service_url}%2e%2e/other/v3/attachments/1/views/original",
        "f.txt": f"{home}/a?to={site.model.url}/v1/models/x",
    }
    good = {"one.txt": f"{home}/one?{QUERY}", "two.txt": f"{home}/a?to=https://{HOSTS[1]}/two"}
    alex.ask(files=[upload(*each) for each in (good | refused).items()])
    alex.results()
    assert alex.reads("I have not kept").count("it is not in Teams") == len(refused)
    assert sorted(path.read_text() for path in site.files()) == [f"/one?{QUERY}", "/two"]
    assert set(site.sharepoint.seen) == {(host, f"Bearer certificate:https://{host}/.default") for host in HOSTS[:2]}
    assert "UniqueId" not in site.bot.log + site.output("audit", "export")
    assert "warn  Certificate" in site.output("doctor", ".", "--only", "credentials")
    assert "private key and its certificate" in site.run("check", ".", APPROVAL_BOT_APP_CERTIFICATE=public).stderr


def test_with_only_a_secret_an_old_link_works_and_doctor_warns(site_with):
    site, command = site_with(MicrosoftAppPassword=SECRET)
    alex = site.open(command=command).newcomer()
    alex.ask(files=[upload("old.txt", f"https://{HOSTS[0]}/a?tempauth=1"), upload("new.txt", f"https://{HOSTS[0]}/a")])
    alex.reads("I have not kept new.txt: Teams does not let me download it.")
    assert len(site.files()) == 1
    assert "warn  Downloads" in site.output("doctor", ".", "--only", "files")
