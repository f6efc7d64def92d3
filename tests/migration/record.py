"""Records a sample of today's stored format: python -m tests.migration.record. A released sample is never changed."""

import json
import tempfile
from pathlib import Path

from flows.core.model.records import FORMAT
from tests.support.model import call
from tests.support.redis_server import RedisServer
from tests.support.site import Site

HERE = Path(__file__).with_name("samples")


def commands_to_restore(client, key):
    match client.type(key):
        case "string":
            return [["SET", client.get(key)]]
        case "hash":
            return [["HSET", *item] for item in client.hgetall(key).items()]
        case "zset":
            return [["ZADD", score, member] for member, score in client.zrange(key, 0, -1, withscores=True)]
        case "set":
            return [["SADD", member] for member in client.smembers(key)]
        case "list":
            return [["RPUSH", item] for item in client.lrange(key, 0, -1)]
    return [["XADD", entry, *next(iter(fields.items()))] for entry, fields in client.xrange(key)]


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(Path(folder)) as redis,
        Site(Path(folder), redis, (HERE / "flow.yaml").read_text()) as site,
    ):
        alex = site.open().newcomer()
        alex.ask([call("look_up", order="1042"), call("refund", order="1042", amount=80)], text="Refund 1042")
        site.megan.approve(alex, **{"arg.amount": "40.50"})
        site.settle()
        head = site.output("audit", "verify").split()[-1]
        card = site.diego.card(alex)
        names = [name for name in site.keys("*") if not name.startswith(("once:", "pace:", "audit:turn", "replicas"))]
        sample = {
            "keys": {name: commands_to_restore(redis.client, site.key(name)) for name in names},
            "card": {"chat": card.chat, "id": card.id, "activity": card.activity},
            "audit head": head,
        }
    with (HERE / f"{FORMAT}.json").open("x") as file:
        print(json.dumps(sample, indent=1), file=file)


if __name__ == "__main__":
    main()
