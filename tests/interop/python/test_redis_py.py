import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio
from redis.cache import CacheConfig

from harness import PATIENCE_SECONDS, eventually


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def client(module_server, request):
    with redis.from_url(module_server.url, protocol=request.param, decode_responses=True) as connected:
        connected.flushall()
        yield connected


def in_threads(work, times):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda _: work(), range(times)))


def test_data_types(client):
    client.hset("hash", mapping={"a": 1, "b": "é"})
    assert client.hexpire("hash", 100, "a", "missing") == [1, -2]
    assert client.hgetall("hash") == {"a": "1", "b": "é"}
    client.zadd("ranks", {"low": 0.1, "high": float("inf")})
    assert dict(client.zrange("ranks", 0, -1, withscores=True)) == {"low": 0.1, "high": float("inf")}
    client.sadd("set", *range(1000))
    assert {int(member) for member in client.sscan_iter("set")} == set(range(1000))
    client.geoadd("places", [2.35, 48.86, "Paris", -0.13, 51.51, "London"])
    assert client.geosearch("places", longitude=2, latitude=49, radius=100, unit="km") == ["Paris"]
    client.pfadd("visitors", "a", "b", "a")
    assert client.pfcount("visitors") == 2
    assert client.bitfield("bits").incrby("u4", 0, 17).get("u4", 0).execute() == [1, 1]
    assert set(client.scan_iter(_type="zset")) == {"ranks", "places"}


def test_a_pipeline_keeps_its_order_around_an_error(client):
    pipeline = client.pipeline(transaction=False)
    for _ in range(5000):
        pipeline.incr("n")
    *counts, error, value = pipeline.lpush("n", "x").get("n").execute(raise_on_error=False)
    assert counts == list(range(1, 5001)) and "WRONGTYPE" in str(error) and value == "5000"


def test_watched_transactions_lose_no_update(client):
    def transfer(pipeline):
        source, target = (int(value) for value in pipeline.mget("source", "target"))
        pipeline.multi()
        pipeline.set("source", source - 1).set("target", target + 1)

    client.mset({"source": 100, "target": 0})
    in_threads(lambda: client.transaction(transfer, "source", "target"), 100)
    assert client.mget("source", "target") == ["0", "100"]


def test_a_lock_excludes_others(client):
    def add_one():
        with client.lock("lock", timeout=PATIENCE_SECONDS, sleep=0.001) as lock:
            client.set("n", int(client.get("n") or 0) + 1)
            assert lock.extend(10) and lock.owned()

    in_threads(add_one, 60)
    assert client.get("n") == "60"
    brief = client.lock("lock", timeout=0.01)
    assert brief.acquire() and client.lock("lock").acquire(blocking_timeout=PATIENCE_SECONDS)
    with pytest.raises(redis.exceptions.LockNotOwnedError):
        brief.release()


def test_publish_and_subscribe(client):
    eventually(lambda: client.pubsub_numpat() == 0)  # the last protocol's listener may still be leaving
    with client.pubsub() as listener:
        listener.subscribe("news")
        listener.psubscribe("log.*")
        assert [listener.get_message(timeout=PATIENCE_SECONDS)["type"] for _ in range(2)] == ["subscribe", "psubscribe"]
        sent = [(channel, str(number)) for number in range(100) for channel in ("news", "log.app")]
        assert all(client.publish(*message) == 1 for message in sent)
        received = [listener.get_message(timeout=PATIENCE_SECONDS) for _ in sent]
        assert [(message["channel"], message["data"]) for message in received] == sent


def test_scripts_and_functions(client):
    add = client.register_script("return redis.call('INCRBY', KEYS[1], cjson.decode(ARGV[1]).by)")
    assert sorted(in_threads(lambda: add(["n"], ['{"by": 2}']), 50)) == list(range(2, 102, 2))
    client.script_flush()
    with pytest.raises(redis.exceptions.NoScriptError):
        client.evalsha(add.sha, 0)
    assert add(["n"], ['{"by": 1}'], client=client.pipeline()).execute() == [101]
    client.function_load("#!lua name=lib\nredis.register_function('second', function(_, a) return a[2] end)", True)
    assert client.fcall("second", 0, "a", "b") == "b"


def test_a_consumer_group(client):
    client.xgroup_create("events", "group", mkstream=True)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(client.xreadgroup, "group", "first", {"events": ">"}, block=PATIENCE_SECONDS * 1000)
        eventually(lambda: client.info()["blocked_clients"] == 1)
        entry = client.xadd("events", {"kind": "order"})
        assert entry in str(read.result())
    assert client.xpending("events", "group")["consumers"] == [{"name": "first", "pending": 1}]
    assert client.xautoclaim("events", "group", "second", 0)[1] == [(entry, {"kind": "order"})]
    assert client.xpending_range("events", "group", "-", "+", 9)[0]["times_delivered"] == 2
    assert client.xack("events", "group", entry) == 1
    assert [(group["pending"], group["lag"]) for group in client.xinfo_groups("events")] == [(0, 0)]


def test_replies_about_the_server_can_be_parsed(client):
    client.set("key", "value", ex=100)
    assert client.info()["db0"]["expires"] == 1
    assert client.client_info()["lib-name"] == "redis-py"
    assert str(client.client_id()) in [other["id"] for other in client.client_list()]
    assert client.command()["get"]["arity"] == 2
    assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
    assert client.memory_stats()["keys.count"] == 1
    assert "on" in client.acl_getuser("default")["flags"]
    with client.monitor() as monitor:
        client.eval("return redis.call('GET', 'key')", 0)
        assert next(seen for seen in monitor.listen() if seen["client_type"] == "lua")["command"] == "GET key"


def test_client_side_caching(server):
    writer = redis.from_url(server.url)
    cached = redis.from_url(server.url, protocol=3, cache_config=CacheConfig())
    writer.set("key", "first")
    assert [cached.get("key") for _ in range(10)] == [b"first"] * 10
    assert writer.info("commandstats")["cmdstat_get"]["calls"] == 1
    writer.set("key", "direct")
    eventually(lambda: cached.get("key") == b"direct")
    writer.eval("redis.call('SET', 'key', 'scripted')", 0)
    eventually(lambda: cached.get("key") == b"scripted")
    writer.flushdb()
    eventually(lambda: cached.get("key") is None)
    writer.set("key", "brief")
    eventually(lambda: cached.get("key") == b"brief")
    writer.pexpire("key", 100)
    eventually(lambda: cached.get("key") is None)


def test_asyncio(server):
    async def hand_over():
        async with redis.asyncio.from_url(server.url) as client:
            takers = asyncio.gather(*(client.blpop("jobs", PATIENCE_SECONDS) for _ in range(20)))
            await client.rpush("jobs", *range(20))
            return sorted(int(job) for _, job in await takers)

    assert asyncio.run(hand_over()) == list(range(20))
