"""Fixtures for every suite."""

from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support.postgres import Postgres  # noqa: E402
from tests.support.redis_server import RedisServer  # noqa: E402
from tests.support.site import Site  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["postgresql", "sqlite"])
def archive_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/archive.sqlite"
    return request.getfixturevalue("postgres").new_database()


def _sites(tmp_path_factory, shared_redis):
    with ExitStack() as stack:

        def make(flow=None, redis=shared_redis, **settings):
            return stack.enter_context(Site(tmp_path_factory.mktemp("site"), redis, flow, **settings))

        yield make


@pytest.fixture
def new_site(tmp_path_factory, redis):
    """Makes sites that last for one test."""
    yield from _sites(tmp_path_factory, redis)


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, redis):
    """Makes sites that a module's tests share, each test as a person of its own."""
    yield from _sites(tmp_path_factory, redis)


@pytest.fixture
def alex(site):
    return site.newcomer()
