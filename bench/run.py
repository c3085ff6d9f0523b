"""Measures shmdis beside Redis and Valkey, and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import contextlib
import itertools
import random
import resource
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial

import cases
import interfaces
from cases import GET, SET, Case, split
from commands import time_commands
from report import Report, medians
from servers import BUILD, NAMES, Server

ROUNDS = 5
ROUND_SECONDS = 0.25


def compare(report: Report, name: str, measure: Callable[[Server], float], *options: str,
            lower_is_better: bool = True) -> None:
    if not report.wants(name):
        return
    figures = []
    for program in NAMES:
        with Server(program, *options) as server:
            figures.append(measure(server))
    report.add_comparison(name, figures, lower_is_better)


def time_case(case: Case) -> list[float]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server(name)) for name in NAMES]
        loads = [(server, server.prepare(case)) for server in servers]
        options = {"connections": 32, "depth": 64, "seconds": ROUND_SECONDS, **case.options}
        rounds = [[server.thousands_per_cpu_second(patterns, **options) for server, patterns in loads]
                  for _ in range(ROUNDS)]
    return medians(rounds)


def time_cases(table: list[Case], report: Report) -> None:
    report.begin_comparison("thousand replies per CPU second")
    for case in table:
        if report.wants(case.name):
            report.add_comparison(case.name, time_case(case))


def memory(report: Report) -> None:
    report.begin_comparison("bytes per key or element")
    for case in cases.MEMORY:

        def measure(server: Server) -> float:
            before = server.memory_bytes()
            server.fill(split(case.fill), **case.options)
            return (server.memory_bytes() - before) / case.options["keys"] / case.options.get("members", 1)

        compare(report, case.name, measure)


def latency(report: Report) -> None:
    report.begin_comparison("microseconds for one client")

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
        compare(report, name, lambda server: measure(server, *arguments))


def idle(report: Report) -> None:
    report.begin_comparison("CPU milliseconds a second")

    def measure(server: Server) -> float:
        server.fill([SET + " EX 600"], keys=1e6)
        time.sleep(2)
        before = server.cpu_seconds()
        time.sleep(4)
        return (server.cpu_seconds() - before) * 1000 / 4

    compare(report, "idle, 1M keys with TTLs", measure)


def hit_ratio(report: Report) -> None:
    report.begin_comparison("hit ratio in 16 MB")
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
        row = f"{policy.upper()}, {name}"
        compare(report, row, lambda server: measure(server, trace), *options, lower_is_better=False)


def seconds_for(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def restarts(report: Report) -> None:
    report.begin_comparison("seconds, for 5M keys of 100 bytes")
    rows = ("SAVE", "restart", "start after a reboot")
    if not any(map(report.wants, rows)):
        return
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
    for name, figures in zip(rows, zip(*columns)):
        if report.wants(name):
            report.add_comparison(name, figures, lower_is_better=True)


TABLES: dict[str, Callable[[Report], None]] = {
    "strings": partial(time_cases, cases.STRINGS),
    "connections": partial(time_cases, cases.CONNECTIONS),
    "collections": partial(time_cases, cases.COLLECTIONS),
    "commands": time_commands,
    "scale": partial(time_cases, cases.SCALE),
    "memory": memory,
    "latency": latency,
    "idle": idle,
    "hit-ratio": hit_ratio,
    "restarts": restarts,
    "attach": interfaces.attach,
    "processes": interfaces.processes,
    "nginx": interfaces.nginx,
    "python": interfaces.python,
    "interfaces": interfaces.every_family,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"{', '.join(TABLES)}; by default, all")
    parser.add_argument("--rows", default="", metavar="WORD", help="only the rows whose name has this word in it")
    arguments = parser.parse_args()
    chosen = arguments.tables or TABLES
    if unknown := set(chosen) - set(TABLES):
        parser.error(f"no table is named {unknown.pop()}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    report = Report(arguments.rows)
    for name in chosen:
        TABLES[name](report)
    if not report.row_count:
        parser.error(f"no row's name has {arguments.rows!r} in it")


if __name__ == "__main__":
    main()
