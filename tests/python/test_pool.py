"""redis-py through the pool, compared where possible with the same calls through a socket."""
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from conftest import Server, in_children, wait_until

import shmdis

PROTOCOLS = [{}, {"protocol": 3}] if redis.VERSION >= (5,) else [{}]


def attach(server, **options):
    return redis.Redis(connection_pool=shmdis.pool(server.store, **options))


def is_attached(client):
    return client.client_info()["addr"].startswith("attached")


@pytest.fixture(params=PROTOCOLS, ids=str)
def client(server, request):
    return attach(server, **request.param)


def comparable(value):
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return type(value), str(value) if isinstance(value, Exception) else value


def transcript(r):
    def pipeline(transaction, *commands):
        pipe = r.pipeline(transaction)
        for command in commands:
            pipe.execute_command(*command)
        return pipe.execute(raise_on_error=False)

    mixed = [("SET", "p", "é"), ("LPUSH", "p", 1), ("GET", "p"), ("HGETALL", "h")]
    for call in [
        lambda: r.set("é", "ü", ex=100), lambda: r.get("é"), lambda: r.set("é", 1, nx=True), lambda: r.get("none"),
        lambda: r.mset({"a": 1.5, "b": memoryview(b"xy"), 7: 10**25}), lambda: r.mget("a", "b", "none", 7),
        lambda: r.mget([]), lambda: r.incrbyfloat("a", 0.25), lambda: r.type("a"), lambda: r.dump("a"),
        lambda: r.hset("h", mapping={"f": 1, "g": ""}), lambda: r.hgetall("h"),
        lambda: r.sadd("s", 1, 2), lambda: r.smembers("s"), lambda: sorted(r.scan_iter()),
        lambda: r.zadd("z", {"m": 1.5, "n": float("inf")}), lambda: r.zrange("z", 0, -1, withscores=True),
        lambda: r.xadd("x", {"f": "v"}, id="1-1"), lambda: r.xread({"x": 0}), lambda: r.blpop("none", 0.001),
        lambda: r.config_get("port"), lambda: r.info("keyspace").keys(), lambda: r.publish("c", "m"),
        lambda: r.set("raw", b"\xff"), lambda: r.get("raw"), lambda: r.set("odd", "\udcff"), lambda: r.ping(),
        lambda: r.lpush("a", 1), lambda: r.execute_command("NOSUCH"), lambda: r.set("k", None),
        lambda: r.set("k", True), lambda: r.evalsha("0" * 40, 0), lambda: r.eval("return {1, {err='NOPERM x'}}", 0),
        lambda: r.register_script("return {KEYS[1], ARGV[1]}")(["k"], ["é"]),
        lambda: pipeline(False, *mixed), lambda: pipeline(True, *mixed), lambda: pipeline(True, ("GET",)),
        lambda: r.pipeline().get("a").lpush("a", 1).execute(), lambda: pipeline(False, ("SET", "k", None)),
        lambda: pipeline(False, *[("INCR", "n")] * 3000),
    ]:
        try:
            yield comparable(call())
        except Exception as error:
            yield comparable(error)


@pytest.mark.parametrize("protocol", PROTOCOLS, ids=str)
@pytest.mark.parametrize("options", [
    {}, {"decode_responses": True, "db": 2}, {"decode_responses": True, "encoding": "latin-1"},
    {"decode_responses": True, "encoding": "UTF8", "encoding_errors": "surrogateescape"}], ids=str)
def test_gives_what_a_socket_gives(server, protocol, options):
    expected = list(transcript(redis.Redis("127.0.0.1", server.port, **protocol, **options)))
    server.client.flushall()
    server.client.script_flush()
    client = attach(server, **protocol, **options)
    assert list(transcript(client)) == expected
    assert is_attached(client)


def test_watch(server, client):
    attempts = []

    def double(pipe):
        attempts.append(int(pipe.get("k")))
        if len(attempts) == 1:
            server.client.set("k", 5)
        pipe.multi()
        pipe.set("k", attempts[-1] * 2)

    client.set("k", 1)
    client.transaction(double, "k")
    assert (attempts, client.get("k")) == ([1, 5], b"10")


def test_a_watch_outlasts_a_command_for_the_server_and_a_bad_argument(server, client):
    with client.pipeline() as pipe:
        pipe.watch("k")
        assert pipe.save()
        pytest.raises(redis.DataError, pipe.get, None)
        pytest.raises(UnicodeEncodeError, pipe.get, "\ud800")
        server.client.set("k", 1)
        pipe.multi()
        pytest.raises(redis.WatchError, pipe.set("k", 2).execute)
    assert is_attached(client)


def test_locks_threads_and_forks(client):
    def work():
        for _ in range(50):
            with client.lock("guard", timeout=100, sleep=0.001):
                client.set("count", int(client.get("count")) + 1)

    client.set("count", 0)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: work(), range(3)))
    in_children(2, work)
    assert client.get("count") == b"250"


def test_a_blocking_pop_is_served_timed_out_or_disconnected(server, client):
    with ThreadPoolExecutor() as threads:
        popped = threads.submit(client.blpop, "jobs")
        server.await_blocked()
        client.rpush("jobs", "a")
        assert tuple(popped.result()) == (b"jobs", b"a")
        popped = threads.submit(client.blpop, "jobs")
        server.await_blocked()
        client.connection_pool.disconnect()
        pytest.raises(redis.ConnectionError, popped.result)
    pytest.raises(redis.TimeoutError, attach(server, socket_timeout=0.01).blpop, "jobs")
    client.rpush("jobs", "b")
    assert client.llen("jobs") == 1


def test_a_subscriber_uses_a_socket_and_subscribes_again_if_it_is_lost(server, client):
    wait_until(lambda: not server.client.pubsub_channels())  # the last protocol's subscriber may still be leaving
    with client.pubsub() as subscriber:
        subscriber.subscribe("news")
        assert subscriber.get_message(timeout=30)["type"] == "subscribe"
        assert subscriber.get_message() is None
        server.client.client_kill_filter(_type="pubsub")
        try:
            message = subscriber.get_message(timeout=30)
        except redis.ConnectionError:
            message = subscriber.get_message(timeout=30)
        assert message["type"] == "subscribe"
        assert client.publish("news", "hello") == 1
        assert next(subscriber.listen())["data"] == b"hello"
    assert is_attached(client)


def test_replies_keep_their_order_when_a_connection_moves_to_the_socket(server):
    connection = shmdis.pool(server.store, db=1).get_connection()
    for command in [("ECHO", "first"), ("ECHO", "second"), ("subscribe", "c")]:
        connection.send_command(*command)
    assert [connection.read_response() for _ in range(3)] == [b"first", b"second", [b"subscribe", b"c", 1]]
    connection.disconnect()


def test_a_reply_that_was_never_read_goes_to_nobody_else(client, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    client.mset({"mine": "a", "yours": "b"})
    with monkeypatch.context() as patch:
        patch.setattr(client, "parse_response", interrupt)
        pytest.raises(KeyboardInterrupt, client.get, "mine")
    assert client.get("yours") == b"b"


def test_monitor(server, client):
    with client.monitor() as monitor:
        server.client.get("watched")
        assert any(seen["command"] == "GET watched" for seen in monitor.listen())


def test_finds_a_unix_socket_and_gives_it_the_password():
    with Server("--port", "0", "--unixsocket", "socket", "--requirepass", "secret") as server:
        assert attach(server).set("k", 1)
        pytest.raises(redis.AuthenticationError, attach(server).save)
        assert attach(server, password="secret").save()


def test_only_commands_for_the_server_fail_while_it_is_down():
    with Server() as server:
        client = attach(server)
        server.stop()
        pytest.raises(redis.ConnectionError, client.save)
        assert client.set("k", 1)
        server.start()
        assert client.save()


def test_options(server, tmp_path):
    assert attach(server, client_name="me").client_getname() in ("me", b"me")
    attach(server, db="sessions").set("k", "v")
    assert shmdis.connect(server.store, "sessions").get("k") == b"v"
    pytest.raises(redis.ResponseError, attach(server, db=99999).ping)
    pytest.raises(redis.ConnectionError, redis.Redis(connection_pool=shmdis.pool(tmp_path)).ping)
    pool = shmdis.pool(server.store, max_connections=1)
    holder = redis.Redis(connection_pool=pool, single_connection_client=True)
    pytest.raises(redis.ConnectionError, redis.Redis(connection_pool=pool).ping)
    assert holder.ping() and server.store in repr(pool)


def test_a_pool_can_be_copied_as_job_queues_do(server):
    pool = shmdis.pool(server.store)
    copy = redis.ConnectionPool(connection_class=pool.connection_class, **pool.connection_kwargs)
    assert is_attached(redis.Redis(connection_pool=copy))
