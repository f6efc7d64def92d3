"""One Chromium for each module."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import Playground, chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    visited = []

    def visit(site, **options):
        visited.append(Playground(browser, site.bot.url, **options))
        return visited[-1]

    yield visit
    for playground in visited:
        playground.page.close()
        assert playground.errors == []
