"""Measures shmdis beside Redis and Valkey, and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import contextlib
import itertools
import os
import random
import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import cases
from cases import GET, SET, Case
from servers import BUILD, NAMES, Server

ROUNDS = 5
ROUND_SECONDS = 0.25


def print_head(title: str) -> None:
    print(f"\n| {title} | shmdis | Redis | Valkey | against the better |\n|---|--:|--:|--:|--:|")


def print_row(name: str, figures: Sequence[float], lower_is_better: bool = False) -> None:
    ours, *peers = figures
    ratio = min(peers) / ours if lower_is_better else ours / max(peers)
    cells = " | ".join(f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}" for figure in figures)
    print(f"| {name} | {cells} | {ratio:.2f}x |", flush=True)


def compare(name: str, measure: Callable[[Server], float], *options: str, lower_is_better: bool = False) -> None:
    figures = []
    for program in NAMES:
        with Server(program, *options) as server:
            figures.append(measure(server))
    print_row(name, figures, lower_is_better)


@contextlib.contextmanager
def all_servers() -> Iterator[list[Server]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Server(name)) for name in NAMES]


def split(patterns: str) -> list[str]:
    return patterns.split("; ") if patterns else []


def time_case(case: Case) -> None:
    with all_servers() as servers:
        digests = {}
        for server in servers:
            digests = {name: server.ask(f'SCRIPT LOAD "{text}"') for name, text in cases.SCRIPTS.items()}
            server.ask("RATE.SET fixed FIXED 1000 60000")
            server.ask(f"CONFIG SET {case.settings}")
            server.fill(split(case.fill), **case.options)

        def measure(server: Server) -> float:
            requests = case.requests if server is servers[0] else case.peer_requests or case.requests
            patterns = split(requests.format(k="{k}", m="{m}", v="{v}", **digests))
            options = {"connections": 32, "depth": 64, "seconds": ROUND_SECONDS, **case.options}
            before = server.cpu_seconds()
            result = server.load(patterns, case.unix, **options)
            if bool(result["errors"]) != case.fails:
                raise SystemExit(f"{case.name}: {result['errors']} errors from {server.command[3]}")
            return result["replies"] / (server.cpu_seconds() - before) / 1000

        rounds = [[measure(server) for server in servers] for _ in range(ROUNDS)]
    print_row(case.name, [statistics.median(figures) for figures in zip(*rounds)])


def time_cases(table: list[Case]) -> None:
    print_head("thousand replies per CPU second")
    for case in table:
        time_case(case)


def scale() -> None:
    time_cases([Case(f"GET, SET, {keys}M keys", SET, f"{GET}; {SET}", {"keys": keys * 1e6}) for keys in (1, 20)])


def memory() -> None:
    print_head("bytes per key or element")
    for case in cases.MEMORY:

        def measure(server: Server) -> float:
            before = server.memory_bytes()
            server.fill(split(case.fill), **case.options)
            return (server.memory_bytes() - before) / case.options["keys"] / case.options.get("members", 1)

        compare(case.name, measure, lower_is_better=True)


def latency() -> None:
    print_head("microseconds for one client")

    def measure(server: Server, figure: str, fill: str, request: str, meanwhile: str) -> float:
        server.fill(split(fill), keys=1e6)
        timer = threading.Timer(0.2, server.ask, [meanwhile])
        timer.start()
        result = server.load([request], keys=2e6, seconds=2)
        timer.join()
        return result[figure]

    evict = "CONFIG SET maxmemory 32mb maxmemory-policy allkeys-lru"
    for name, *arguments in [
        ("median", "p50_us", SET, GET, "PING"),
        ("p99.9, growing", "p999_us", "", SET, "PING"),
        ("p99.9, 1M keys expiring", "p999_us", SET + " PX 1000", GET, "PING"),
        ("p99.9, evicting", "p999_us", SET, SET, evict),
        ("p99.9, FLUSHALL", "p999_us", SET, GET, "FLUSHALL"),
        ("p99.9, BGSAVE", "p999_us", SET, SET, "BGSAVE"),
    ]:
        compare(name, lambda server: measure(server, *arguments), lower_is_better=True)


def idle() -> None:
    print_head("CPU milliseconds a second")

    def measure(server: Server) -> float:
        server.fill([SET + " EX 600"], keys=1e6)
        time.sleep(2)
        before = server.cpu_seconds()
        time.sleep(4)
        return (server.cpu_seconds() - before) * 1000 / 4

    compare("idle, 1M keys with TTLs", measure, lower_is_better=True)


def hit_ratio() -> None:
    print_head("hit ratio in 16 MB")
    keys = 1_000_000
    weights = list(itertools.accumulate(rank**-0.9 for rank in range(1, keys + 1)))
    zipf = random.Random(1).choices(range(keys), cum_weights=weights, k=1_500_000)
    scanned = [keys + index if index // 50_000 % 3 == 2 else key for index, key in enumerate(zipf)]

    def measure(server: Server, trace: list[int]) -> float:
        hits = []
        for start in range(0, len(trace), 100):
            batch = trace[start:start + 100]
            server.socket.sendall(b"".join(b"GET key:%08d\r\n" % key for key in batch))
            missed = [key for key in batch if server.read_reply() == "$-1"]
            server.socket.sendall(b"".join(b"SET key:%08d %s\r\n" % (key, b"v" * 100) for key in missed))
            server.replies.read(len(b"+OK\r\n") * len(missed))
            hits.append(1 - len(missed) / len(batch))
        return statistics.mean(hits[len(hits) // 3:])

    for policy, (name, trace) in itertools.product(("lru", "lfu"), (("Zipf", zipf), ("Zipf with scans", scanned))):
        options = ("--maxmemory", "16mb", "--maxmemory-policy", f"allkeys-{policy}")
        compare(f"{policy.upper()}, {name}", lambda server: measure(server, trace), *options)


def seconds_for(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def restarts() -> None:
    print_head("seconds, for 5M keys of 100 bytes")
    columns = []
    for name in NAMES:
        with Server(name, cores="0,1") as server:
            server.fill([SET], keys=5e6, value_bytes=100)
            saving = seconds_for(lambda: server.ask("SAVE"))
            server.stop()
            warm = seconds_for(server.start)
            if name == "shmdis":
                server.stop()
                subprocess.run([BUILD / "shmdis", "destroy", server.store], check=True, stdout=subprocess.DEVNULL)
            columns.append((saving, warm, seconds_for(server.start) if name == "shmdis" else warm))
    for name, figures in zip(("SAVE", "restart", "start after a reboot"), zip(*columns)):
        print_row(name, figures, lower_is_better=True)


def attach() -> None:
    with Server("shmdis", "--dict", "bench", "256mb", "noeviction") as ours, Server("redis") as redis:
        subprocess.run([BUILD / "attach-bench", ours.store, str(redis.port)], check=True)
        subprocess.run([BUILD.parent / "bench" / "nginx.sh", ours.store], check=True)


def python() -> None:
    with Server("shmdis") as ours, Server("redis") as redis:
        environment = {"PYTHONPATH": f"{BUILD}/python", "SHMDIS_LIBRARY": f"{BUILD}/libshmdis.so"}
        caller = [sys.executable, f"{BUILD.parent}/bench/python_clients.py", str(ours.store), str(redis.port)]
        # Sharing its core is Redis's best case: waking another core costs more than the command does.
        subprocess.run(["taskset", "-c", "0", *caller], env=os.environ | environment, check=True)


TABLES: dict[str, Callable[[], None]] = {
    "strings": lambda: time_cases(cases.STRINGS),
    "connections": lambda: time_cases(cases.CONNECTIONS),
    "collections": lambda: time_cases(cases.COLLECTIONS),
    "scale": scale,
    "memory": memory,
    "latency": latency,
    "idle": idle,
    "hit-ratio": hit_ratio,
    "restarts": restarts,
    "attach": attach,
    "python": python,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"{', '.join(TABLES)}; by default, all")
    chosen = parser.parse_args().tables or TABLES
    if unknown := set(chosen) - set(TABLES):
        parser.error(f"no table is named {unknown.pop()}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in chosen:
        TABLES[name]()


if __name__ == "__main__":
    main()
