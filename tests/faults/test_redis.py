"""Real Redis servers that restart, fill up, lose replies and fail over."""

import re
import signal

from redis.crc import key_slot

from tests.support.certificates import certificate
from tests.support.model import LAST_WORD, call
from tests.support.relay import Relay
from tests.support.servers import fetch, free_port
from tests.support.waiting import until

NOT_CONFIRMED = "could not be confirmed"


def paused(site):
    alex, card = site.paused()
    site.settle()
    return alex, card


def finishes(site, alex, card):
    until(lambda: NOT_CONFIRMED not in site.megan.click(card, "Approve"))
    assert alex.results()[0]["status"] == "ran"
    site.settle()
    assert site.effects(alex) == ["refund 1 80"]
    assert alex.has_read("Done: ") == alex.has_read(LAST_WORD) == 1


def test_while_redis_is_down_nothing_is_acknowledged_and_after_its_restart_nothing_is_lost(fragile, new_redis):
    site = fragile(redis=new_redis()).open()
    alex, card = paused(site)
    site.redis.stop()
    assert NOT_CONFIRMED in site.megan.click(card, "Reject")
    assert site.bot.post(alex.activity("message", text="Hello")).status == 503
    assert [fetch(f"{site.bot.url}/{route}").status for route in ("healthz", "readyz")] == [200, 503]
    site.redis.start()
    finishes(site, alex, card)
    assert "The chain verifies" in site.output("audit", "verify")


def test_a_flushed_script_cache_and_a_full_memory_lose_nothing(fragile, new_redis):
    site = fragile(redis=new_redis()).open("--metrics-port", port := free_port())
    alex, card = paused(site)
    assert "redis_writable 1.0" in fetch(f"http://127.0.0.1:{port}/metrics").text
    site.redis.client.script_flush()
    site.redis.client.config_set("maxmemory", 1)
    assert re.findall(r"(?m)^\w*redis_(?:up|writable) (\d)", fetch(f"http://127.0.0.1:{port}/metrics").text) == [
        "1",
        "0",
    ]
    assert NOT_CONFIRMED in site.megan.click(card, "Reject")
    assert site.bot.post(alex.activity("message", text="Hello")).status == 503
    site.redis.client.config_set("maxmemory", 0)
    finishes(site, alex, card)


def test_when_the_reply_to_every_commit_is_lost_once_each_still_counts_once(fragile, redis):
    seen = set()

    def first_time(sent):
        plans = set(re.findall(rb'\{"guards".*', sent)) - seen
        seen.update(plans)
        return bool(plans)

    with Relay(redis.port) as relay:
        site = fragile(REDIS_URL=f"redis://127.0.0.1:{relay.port}").open()
        relay.loses_reply_to = first_time
        alex, card = paused(site)
        assert "Megan Bowen approved" in site.megan.click(card, "Approve")
        assert alex.results()[0]["status"] == "ran"
        site.settle()
        relay.loses_reply_to = lambda sent: False
        events = [entry["event"] for entry in site.audit()]
    assert relay.lost >= 8
    assert site.effects() == ["refund 1 80"]
    assert all(events.count(event) == 1 for event in ("received", "proposed", "decided", "started", "outcome"))
    assert events.count("delivered") == 2
    assert alex.has_read("Done: ") == alex.has_read("Waiting for") == 1


def test_tls_with_a_password(fragile, new_redis, tmp_path):
    (public, key), port = certificate(tmp_path), free_port()
    tls = {"tls_port": port, "tls_cert_file": public, "tls_key_file": key, "tls_auth_clients": "no"}
    url = f"rediss://:p%40ss@127.0.0.1:{port}"
    site = fragile(redis=new_redis(requirepass="p@ss", **tls), REDIS_URL=f"{url}?ssl_ca_certs={public}").open()
    finishes(site, *paused(site))
    assert "ssl_ca_certs" in site.run("runs", "list", REDIS_URL=url).stderr


def cluster_of(new_redis, primaries, spares=0):
    buses = [free_port() for _ in range(primaries + spares)]
    nodes = [new_redis(cluster_enabled="yes", cluster_port=bus, repl_diskless_sync_delay=0) for bus in buses]
    for number, node in enumerate(nodes):
        node.client.cluster("SET-CONFIG-EPOCH", number + 1)
        if number < primaries:
            node.client.cluster("ADDSLOTS", *range(number * 16384 // primaries, (number + 1) * 16384 // primaries))
        for other, bus in zip(nodes[:number], buses, strict=False):
            node.client.cluster("MEET", "127.0.0.1", other.port, bus)
    until(lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes))
    return nodes


def test_a_three_node_cluster_is_reached_through_any_node_and_followed_through_a_failover(fragile, new_redis):
    first, _, owner, spare = cluster_of(new_redis, 3, spares=1)
    spare.client.cluster("REPLICATE", owner.client.cluster("MYID"))
    until(lambda: spare.client.info("replication").get("master_link_status") == "up")
    site = fragile(redis=owner, REDIS_URL=first.url.replace("redis", "redis+cluster"), APPROVAL_BOT_NAMESPACE="a")
    site.namespace = "a"
    assert key_slot(b"a") > 2 * 16384 // 3
    assert "Use redis+cluster://" in site.run("runs", "list", REDIS_URL=first.url).stderr
    finishes(site.open(), *paused(site))

    alex, card = paused(site)
    assert owner.client.wait(1, 5000) == 1
    until(lambda: spare.client.info("replication")["slave_repl_offset"] >= owner.client.info()["master_repl_offset"])
    owner.stop()
    spare.client.cluster("FAILOVER", "TAKEOVER")
    until(lambda: first.client.cluster("NODES")[f"127.0.0.1:{spare.port}"]["slots"])
    site.redis = spare
    finishes(site, alex, card)


def test_with_one_replica_required_a_confirmed_decision_survives_a_failover(fragile, new_redis):
    primary, replica, another = (new_redis(repl_diskless_sync_delay=0) for _ in range(3))

    def follow(follower, leader):
        follower.client.replicaof("127.0.0.1", leader.port)
        until(lambda: follower.client.info("replication").get("master_link_status") == "up")

    follow(replica, primary)
    with Relay(primary.port) as endpoint:
        url = f"redis://127.0.0.1:{endpoint.port}"
        site = fragile(redis=primary, REDIS_URL=url, APPROVAL_BOT_REDIS_REPLICAS=1).open()
        alex = site.newcomer()
        alex.ask([call("refund", order=order, amount=80) for order in "12"])
        first, second = (card.as_it_is_now() for card in site.megan.cards(alex, 2))
        assert "Megan Bowen rejected" in site.megan.click(first, "Reject")

        replica.process.send_signal(signal.SIGSTOP)
        assert NOT_CONFIRMED in site.megan.click(second, "Approve")
        assert site.effects() == [], "a tool started before its intent was on a replica"
        primary.stop()
        replica.process.send_signal(signal.SIGCONT)
        replica.client.replicaof("NO", "ONE")
        follow(another, replica)
        endpoint.target, site.redis = replica.port, replica

        until(lambda: site.megan.click(first, "Approve").startswith("Already rejected"))
        site.megan.click(second, "Approve")
        rejected, approved = alex.results()
    assert rejected["status"] == "rejected"
    assert site.effects() == {"ran": ["refund 2 80"], "unknown": []}[approved["status"]]


def test_a_finished_workload_leaks_no_key(fragile):
    site = fragile()
    site.edit("default_approval", "retain_for: 2s\ndefault_approval")
    site.open()
    for button in "Approve", "Reject":
        alex, card = paused(site)
        site.megan.click(card, button)
        alex.results()
    alex, _ = paused(site)
    for text in "status", "pending", "cancel", "reset":
        alex.say(text)
    site.settle()
    client, tenant = site.redis.client, site.megan.tenant
    for name in site.keys("pace:*"):
        assert 0 < client.ttl(site.key(name)) <= 60
    queues = [f"jobs:{queue}" for queue in ("callbacks", "cards", "replies", "work")]
    lasting = [
        f"addresses:{tenant}",
        "audit:chain",
        "audit:head",
        "audit:inbox",
        "deployed",
        "flows",
        *queues,
        "meta",
        f"people:{tenant}",
        "replicas",
    ]

    def left():
        return [name for name in site.keys("*") if not name.startswith(("pace:", "audit:turn"))]

    until(lambda: left() == [*lasting, "tenants"], about=left)
    assert [client.xlen(site.key(name)) for name in ("audit:inbox", *queues)] == [0] * 5
