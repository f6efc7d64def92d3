"""What the fault tests share."""

import pytest

from tests.support.redis_server import RedisServer

FLOW = """
    name: faults
    instructions: You help.
    reviewers: {leads: [megan@contoso.com, diego@contoso.com]}
    human_in_the_loop: {to: leads}
    default_approval: ask
    tools:
      refund: {python: tools.py}
      gated: {python: tools.py}
      blocks_its_loop: {python: tools.py}
      safe: {python: "tools.py:gated", retry_safe: true}
      hangs: {python: "tools.py:gated", timeout: 0.5s}
      hangs_safely: {python: "tools.py:gated", timeout: 0.5s, retry_safe: true}
      expiring: {python: "tools.py:refund", approval: {expires_after: 20s}}
      reminding: {python: "tools.py:refund", approval: {remind_every: 3s, escalate: {after: 4s, to: lee@contoso.com}}}
"""
SHORT_LEASE = {"APPROVAL_BOT_LEASE_SECONDS": 1.5}


@pytest.fixture(scope="module")
def pair(shared_site):
    """Two replicas that no test harms."""
    return shared_site(FLOW, APPROVAL_BOT_MODEL_TIMEOUT=5).open(replicas=2)


@pytest.fixture
def fragile(new_site):
    """Makes a site for one test to harm."""
    return lambda **options: new_site(FLOW, **SHORT_LEASE | options)


@pytest.fixture
def new_redis(tmp_path_factory, request):
    def start(**options):
        server = RedisServer(tmp_path_factory.mktemp("redis"), **options).start()
        request.addfinalizer(server.stop)
        return server

    return start
