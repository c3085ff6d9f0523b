"""Stock cluster clients against three hosts, while their slots move."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from redis.cluster import RedisCluster

from harness import BUILD, PATIENCE_SECONDS, background, eventually, reserved_port, run, running_server

KEYS = [f"key:{number}" for number in range(300)]


@pytest.fixture(scope="module")
def etcd_url():
    with reserved_port() as port, reserved_port() as peer_port, tempfile.TemporaryDirectory() as directory:
        url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{peer_port}"
        log = Path(directory, "log")
        with log.open("w") as output, background(
                "etcd", "--data-dir", f"{directory}/data", "--listen-client-urls", url, "--advertise-client-urls", url,
                "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster",
                f"default={peer}", "--heartbeat-interval", 10, "--election-timeout", 50, stderr=output):
            eventually(lambda: "ready to serve client requests" in log.read_text())
            yield url


def manage(host, *words):
    return run(BUILD / "shmdis", "cluster", *words, "--port", host.port)


@pytest.fixture
def hosts(etcd_url, request, pytestconfig):
    if pytestconfig.getoption("redis"):
        pytest.skip("Redis does not use etcd")
    with contextlib.ExitStack() as stack:
        options = "--cluster-etcd", etcd_url, "--cluster-name", request.node.name
        started = [stack.enter_context(running_server(*options)) for _ in range(3)]
        eventually(lambda: all("cluster_known_nodes:3" in host.cli("CLUSTER", "INFO") for host in started))
        manage(started[0], "rebalance")
        yield started


def key_counts(hosts):
    return [int(host.cli("DBSIZE")) for host in hosts]


def test_redis_cli(hosts):
    hosts[0].cli("-c", input="".join(f"SET {key} {key}\n" for key in KEYS))
    assert sum(key_counts(hosts)) == len(KEYS) and min(key_counts(hosts)) > 0
    replies = hosts[1].cli("-c", input="".join(f"GET {key}\n" for key in KEYS)).splitlines()
    assert [line for line in replies if not line.startswith("-> Redirected")] == KEYS

    report = run("redis-cli", "--cluster", "check", f"127.0.0.1:{hosts[2].port}", "--cluster-search-multiple-owners")
    assert f"{len(KEYS)} keys in 3 masters" in report
    assert "All nodes agree about slots configuration" in report and "All 16384 slots covered" in report
    assert "WARNING" not in report and "ERR" not in report


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py(hosts, protocol):
    with RedisCluster("127.0.0.1", hosts[0].port, protocol=protocol, decode_responses=True) as client:
        assert len(client.get_primaries()) == len(client.cluster_shards()) == 3
        client.mset_nonatomic({key: key for key in KEYS})
        assert client.mget_nonatomic(KEYS) == KEYS
        assert sorted(client.scan_iter()) == sorted(KEYS)
        assert client.evalsha(client.script_load("return redis.call('GET', KEYS[1])"), 1, KEYS[0]) == KEYS[0]
        with client.pipeline(transaction=True) as transaction:
            assert transaction.incr("{tag}a").incr("{tag}b").execute() == [1, 1]

        # It finds the key of a command that it does not know through COMMAND.
        client.execute_command("RATE.SET", "once", "FIXED", 1, 60000, target_nodes=client.get_random_node())
        hits = [client.execute_command("RATE.HIT", f"limit:{key}", "once")[0] for key in KEYS[:20] * 2]
        assert hits == [1] * 20 + [0] * 20

        with client.pubsub(node=client.get_primaries()[0]) as subscriber:
            subscriber.subscribe("news")
            assert subscriber.get_message(timeout=PATIENCE_SECONDS)["type"] == "subscribe"
            for host in hosts:
                host.cli("PUBLISH", "news", host.port)
                assert subscriber.get_message(timeout=PATIENCE_SECONDS)["data"] == str(host.port)


def test_redis_py_counts_exactly_while_a_host_is_drained(hosts):
    with RedisCluster("127.0.0.1", hosts[0].port) as client, ThreadPoolExecutor() as pool:
        client.mset_nonatomic({f"idle:{{{number % 1000}}}{number}": 0 for number in range(100_000)})
        drain = pool.submit(manage, hosts[0], "drain", hosts[2].cli("CLUSTER", "MYID"))
        count = 0
        while count < 2 or not drain.done():
            count += 1
            assert [client.incr(key) for key in KEYS] == [count] * len(KEYS)
        drain.result()
        assert client.mget_nonatomic(KEYS) == [b"%d" % count] * len(KEYS)
    assert key_counts(hosts)[2] == 0 and sum(key_counts(hosts)) == 100_000 + len(KEYS)


def test_ioredis(hosts):
    script = Path(__file__).parents[1] / "node" / "ioredis-cluster.js"
    run("node", "--test", "--test-reporter=spec", f"--test-timeout={PATIENCE_SECONDS * 2000}", script,
        env={**hosts[0].environment, "SHMDIS": str(BUILD / "shmdis")})
