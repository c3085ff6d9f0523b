import enum
import math
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from conftest import Server, in_children, wait_until

import shmdis


@pytest.fixture
def store(server):
    with shmdis.connect(server.store) as store:
        yield store


def test_shares_keys_with_the_socket(server, store):
    assert store.get("k") is None
    assert store.get("k", default=5) == 5
    store.set("k", b"\0\r\n\xff")
    assert server.client.get("k") == b"\0\r\n\xff"
    server.client.set("é", "")
    assert store.get("é", 5) == b""
    assert [store.add("k", 1), store.delete("k"), store.delete("k"), store.add("k", 1)] == [False, True, False, True]


@pytest.mark.parametrize("value, stored", [
    (-2**63, b"-9223372036854775808"), (10**30, b"1" + b"0" * 30), (0.1, b"0.1"), ("é", b"\xc3\xa9"),
    (bytearray(b"ab"), b"ab"), (memoryview(b"abc")[::2], b"ac"), (enum.IntEnum("E", "a").a, b"1"),
    pytest.param(b"x" * 3_000_000, b"x" * 3_000_000, id="large")])
def test_encodes_values(store, value, stored):
    store.set("k", value)
    assert store.get("k") == stored == store.execute("ECHO", value)


def test_refuses_bad_arguments(store):
    for error, calls in {
        TypeError: [lambda: store.set("k", None), lambda: store.set("k", True), lambda: store.set("k"),
                    lambda: store.set("k", 1, 2, 3), lambda: store.set("k", 1, key="j"), lambda: store.get("k", x=1),
                    lambda: store.set("k", 1, "5"), lambda: store.incr("k", 1.5), lambda: store.hit("k", 5),
                    lambda: store.execute_many(["PING"]), lambda: store.execute_many([["SET", "k", 1], [None]])],
        ValueError: [lambda: store.set("k", 1, 0), lambda: store.set("k", 1, -1), lambda: store.set("k", 1, math.nan),
                     lambda: store.set("k", "\ud800"), store.execute, lambda: store.execute(" "),
                     lambda: store.execute("Select 1"), lambda: store.execute_many([["MULTI"]])],
        OverflowError: [lambda: store.incr("k", 2**63)],
    }.items():
        for call in calls:
            pytest.raises(error, call)
    assert store.execute("DBSIZE") == 0


def test_expiry(server, store):
    store.set("a", 1, 100)
    store.add("b", 1, ttl=timedelta(seconds=100))
    assert store.incr("c", 5, initial=10, ttl=99.5) == 15
    assert store.incr("c", ttl=5000) == 16
    assert all(50 < server.client.ttl(key) <= 100 for key in "abc")
    store.set("a", 1, 1e-9)
    wait_until(lambda: store.get("a") is None)


def test_command_errors_leave_it_usable(store):
    store.execute("RPUSH", "list", "a")
    assert pytest.raises(shmdis.CommandError, store.get, "list").value.code == "WRONGTYPE"
    pytest.raises(shmdis.CommandError, store.execute, b"\xff").match("unknown command")
    pytest.raises(shmdis.CommandError, store.execute, "SUBSCRIBE", "c").match("needs a connection")
    assert store.execute("LLEN", "list") == 1


def test_replies_have_python_types(server):
    store = shmdis.connect(server.store, decode_responses=True)
    store.execute("HSET", "h", "é", 1)
    store.execute("ZADD", "z", "-inf", "a", 1.5, "b")
    assert store.execute("HGETALL", "h") == {"é": "1"}
    assert store.execute("ZRANGE", "z", 0, -1, "WITHSCORES") == [["a", -math.inf], ["b", 1.5]]
    assert store.execute("MGET", "missing") == [None]
    assert store.execute("CONFIG GET", "port") == {"port": str(server.port)}
    assert store.execute("INFO", "server").startswith("# Server")
    assert store.execute("EVAL", "redis.setresp(3) return {true, {big_number='1' .. ('0'):rep(30)}}", 0) == [
        True, 10**30]
    store.set("k", b"\xff")
    pytest.raises(UnicodeDecodeError, store.get, "k")


def test_execute_many(store):
    for atomic in (False, True):
        assert store.execute_many([], atomic) == []
        done, failed, value = store.execute_many(iter([("SET", "k", "v"), ("INCR", "k"), ["GET", "k"]]), atomic)
        assert (done, failed.code, value) == (b"OK", "ERR", b"v")
    with pytest.raises(shmdis.CommandError, match="wrong number of arguments"):
        store.execute_many([("DEL", "k"), ("GET",)], atomic=True)
    assert store.get("k") == b"v"


def test_databases_and_dictionaries(server, store):
    for db in (3, "sessions"):
        shmdis.connect(server.store, db).set("k", str(db))
        assert shmdis.connect(server.store, db=db).get("k") == str(db).encode()
    assert store.get("k") is None
    pytest.raises(shmdis.CommandError, shmdis.connect, server.store, "unheard-of")


def test_rate_limits(store):
    store.execute("RATE.SET", "api", "TOKEN", 2, 3_600_000)
    first, second, third = (store.hit("ip", "api") for _ in range(3))
    assert first and second and not third
    assert (first.allowed, first.remaining, first.wait) == (True, 1, 0)
    assert 1000 < third.wait <= 1800 < third.reset <= 3600
    assert store.hit("other", "api", cost=3).wait == math.inf
    pytest.raises(shmdis.CommandError, store.hit, "ip", "unheard-of").match("no such rate policy")


def test_a_lock_passes_to_a_waiter_with_a_greater_token(server, store):
    with ThreadPoolExecutor() as threads, store.lock("job", ttl=100) as first:
        pytest.raises(shmdis.LockTimeout, store.lock, "job", 100, wait=0.01)
        second = threads.submit(store.lock, "job", 100)
        server.await_blocked()
        first.renew(200)
        first.release()
        assert second.result().token > first.token
    pytest.raises(shmdis.LockTimeout, store.lock, "job", 100, wait=0)


def test_a_lost_lock_is_reported_unless_that_would_hide_an_exception(store):
    with pytest.raises(shmdis.LockLost), store.lock("job", 0.001) as lock:
        time.sleep(0.01)
        pytest.raises(shmdis.LockLost, lock.renew, 1)
    with pytest.raises(KeyError), store.lock("job", 0.001):
        time.sleep(0.01)
        raise KeyError


def test_threads_and_forks_lose_no_update(store):
    def work():
        for _ in range(200):
            with store.lock("guard", 100):
                count = int(store.get("guarded", 0))
                time.sleep(0)
                store.set("guarded", count + 1)
            store.incr("atomic")

    with ThreadPoolExecutor() as threads:
        results = [threads.submit(work) for _ in range(3)]
        in_children(2, work)
        assert [result.result() for result in results] == [None] * 3
    assert store.get("guarded") == store.get("atomic") == b"1000"


def test_a_signal_ends_a_wait_and_its_handler_may_use_the_store(server, store):
    def handler(*_):
        store.incr("signals")
        raise KeyboardInterrupt

    def interrupt():
        server.await_blocked()
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handler)
    with ThreadPoolExecutor() as threads:
        threads.submit(interrupt)
        pytest.raises(KeyboardInterrupt, store.execute, "BLPOP", "jobs", 0)
    signal.signal(signal.SIGINT, previous)
    store.execute("RPUSH", "jobs", "a")
    assert (store.execute("LLEN", "jobs"), store.get("signals")) == (1, b"1")


def test_closing_ends_a_wait(server, store):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(store.execute, "BLPOP", "jobs", 0)
        server.await_blocked()
        store.close()
        pytest.raises(shmdis.StoreError, waiting.result).match("closed")
    pytest.raises(shmdis.StoreError, store.get, "k").match("closed")


def test_exits_cleanly_while_daemon_threads_wait(server):
    program = """if True:
        import shmdis, sys, threading, time
        store = shmdis.connect(sys.argv[1])
        def wait(timeout):
            while True:
                store.execute("BLPOP", "jobs", timeout)
        for timeout in (0, 0.001, 0.001):
            threading.Thread(target=wait, args=(timeout,), daemon=True).start()
        time.sleep(0.05)"""
    assert subprocess.run([sys.executable, "-c", program, server.store]).returncode == 0
    server.await_blocked(0)


def test_works_while_the_server_restarts():
    with Server() as server:
        store = shmdis.connect(server.store)
        server.stop()
        store.set("k", "v")
        server.start()
        assert server.client.get("k") == b"v"


def test_names_what_is_missing(tmp_path):
    pytest.raises(shmdis.StoreError, shmdis.connect, tmp_path / "nowhere").match("nowhere")
    imported = subprocess.run([sys.executable, "-c", "import shmdis"], capture_output=True, text=True,
                              env={**os.environ, "SHMDIS_LIBRARY": str(tmp_path / "absent.so")})
    assert "ImportError: cannot load libshmdis" in imported.stderr and "absent.so" in imported.stderr


def test_keeps_no_reference(store):
    def calls():
        for _ in range(1000):
            store.set("k", 1.5, timedelta(1))
            store.execute_many([("GET", "k"), ("LLEN", "k"), ("CONFIG GET", "port")])
            store.hit("ip", "wide")

    store.execute("RATE.SET", "wide", "FIXED", 10, 1000)
    calls()
    before = sys.getallocatedblocks()
    calls()
    assert sys.getallocatedblocks() - before < 500


def test_the_examples_in_the_manual_run(server):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual.replace("/dev/shm/shmdis-6379", server.store), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert server.client.exists("greeting", "reports") == 2
