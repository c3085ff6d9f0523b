"""Times one Python caller: redis-py on Redis, redis-py on shmdis.pool, and shmdis.connect.

usage: python3 bench/python_clients.py STORE REDIS-PORT
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import redis

import shmdis

KEY_COUNT = 100_000
VALUE = b"v" * 32
ROUNDS = 5
ROUND_SECONDS = 0.15
BATCH = 100


def get(client: Any, keys: list[str]) -> None:
    for key in keys:
        client.get(key)


def put(client: Any, keys: list[str]) -> None:
    for key in keys:
        client.set(key, VALUE)


def incr(client: Any, keys: list[str]) -> None:
    for _ in keys:
        client.incr("counter")


def pipelined_get(client: Any, keys: list[str]) -> None:
    if isinstance(client, shmdis.Store):
        client.execute_many([("GET", key) for key in keys])
    else:
        pipeline = client.pipeline(transaction=False)
        get(pipeline, keys)
        pipeline.execute()


def microseconds_each(work: Callable[[Any, list[str]], None], client: Any, batches: list[list[str]]) -> float:
    start = time.perf_counter()
    count = 0
    while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
        work(client, batches[count % len(batches)])
        count += 1
    return elapsed / (count * BATCH) * 1e6


def compare(on_redis: Any, on_pool: Any, native: Any) -> None:
    keys = [f"key:{number:08}" for number in random.sample(range(KEY_COUNT), KEY_COUNT)]
    batches = [keys[start:start + BATCH] for start in range(0, KEY_COUNT, BATCH)]
    for client in (on_redis, on_pool):
        client.mset(dict.fromkeys(sorted(keys), VALUE))
    parser = "hiredis" if redis.utils.HIREDIS_AVAILABLE else "its own parser"
    print(f"\n| microseconds a command; redis-py {redis.__version__} with {parser} | Redis | pool | | native | |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, work in {"GET": get, "SET": put, "INCR": incr, f"GET, {BATCH} to a pipeline": pipelined_get}.items():
        rounds = [[microseconds_each(work, client, batches) for client in (on_redis, on_pool, native)]
                  for _ in range(ROUNDS)]
        base, *others = [float(statistics.median(times)) for times in zip(*rounds)]
        print(f"| {name} | {base:.3g} |" + "".join(f" {other:.3g} | {base / other:.1f}x |" for other in others))


if __name__ == "__main__":
    store, port = sys.argv[1:]
    compare(redis.Redis("127.0.0.1", int(port)), redis.Redis(connection_pool=shmdis.pool(store)), shmdis.connect(store))
