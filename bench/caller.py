"""The Python caller. callers.py gives its arguments, and what it is asked."""

import gc
import itertools
import sys
import time
from pathlib import Path
from typing import Any

import redis

import shmdis

CHUNK = 240
ROUND_SECONDS = 0.1

Requests = list[list[str]]


def send_batch(client: Any, requests: Requests) -> None:
    atomic = requests[0] == ["MULTI"]
    commands = requests[1:-1] if atomic else requests
    if isinstance(client, shmdis.Store):
        client.execute_many(commands, atomic)
    else:
        pipeline = client.pipeline(transaction=atomic)
        for words in commands:
            pipeline.execute_command(*words)
        pipeline.execute()


class Trace:
    def __init__(self, path: str, batch: int) -> None:
        self.requests = [request.split()[2::2] for request in Path(path).read_bytes().decode().split("\n\n")[:-1]]
        self._batch = batch
        self._shapes = {(words[0], len(words)) for words in self.requests}
        self._chunks = itertools.cycle([self.requests[at:at + CHUNK] for at in range(0, len(self.requests), CHUNK)])

    def send(self, client: Any, requests: Requests) -> None:
        """Uses the command's own method, if both kinds of client have one."""
        if self._batch > 1:
            for start in range(0, len(requests), self._batch):
                send_batch(client, requests[start:start + self._batch])
        elif self._shapes == {("GET", 2)}:
            for _, key in requests:
                client.get(key)
        elif self._shapes == {("SET", 3)}:
            for _, key, value in requests:
                client.set(key, value)
        elif self._shapes == {("INCR", 2)}:
            for _, key in requests:
                client.incr(key)
        else:
            execute = client.execute if isinstance(client, shmdis.Store) else client.execute_command
            for words in requests:
                execute(*words)

    def microseconds_each(self, client: Any) -> float:
        start = time.perf_counter()
        count = 0
        while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
            self.send(client, next(self._chunks))
            count += CHUNK
        return elapsed / count * 1e6


def main(store: str, path: str, batch: str, redis_port: str, redis_path: str) -> None:
    trace = Trace(path, int(batch))
    redis_trace = trace if redis_path == path else Trace(redis_path, int(batch))
    gc.freeze()  # Or each collection would walk the trace.
    clients: dict[str, Any] = {"native": shmdis.connect(store), "redis": redis.Redis("127.0.0.1", int(redis_port)),
                               "pool": redis.Redis(connection_pool=shmdis.pool(store))}
    for name in ("redis", "pool"):
        clients[name].set_response_callback("GEOSEARCH", list)  # Its own needs options that only its method gives.
    trace.send(clients["native"], trace.requests)
    print("ready", flush=True)
    for name in map(str.strip, sys.stdin):
        print((redis_trace if name == "redis" else trace).microseconds_each(clients[name]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
