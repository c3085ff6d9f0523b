"""The tables of the ways to reach the store other than TCP."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import redis

from callers import DICTIONARY, c_caller, nginx_caller, python_caller, write_trace
from cases import GET, INTERFACES, SET, Case, split
from report import Report, medians, rounded
from servers import Server

ROUND_SECONDS = 0.1
PIPELINE = 80


@dataclass
class Setting:
    """shmdis and Redis, each with a case's keys and the patterns to send it, and a trace of ours for the callers."""

    case: Case
    ours: Server
    redis: Server
    patterns: dict[Server, list[str]]
    trace: Path

    @property
    def batch(self) -> int:
        """How many requests a client would send together."""
        return len(split(self.case.requests)) if self.case.requests.startswith("MULTI") else 1

    def pipelined_us(self, server: Server) -> float:
        options = {"connections": 32, "depth": 64, "seconds": ROUND_SECONDS, "unix": True, **self.case.options}
        return 1000 / server.thousands_per_cpu_second(self.patterns[server], **options)

    def blocking_us(self) -> float:
        # Sharing its core is Redis's best case: waking another core costs more than the command does.
        options = {**self.case.options, "connections": 1, "depth": self.batch, "seconds": ROUND_SECONDS, "core": 0}
        result = self.redis.load(self.patterns[self.redis], **options)
        return result["seconds"] / result["replies"] * 1e6


def settings(report: Report, cases: list[Case]) -> Iterator[Setting]:
    for case in cases:
        if report.wants(case.name):
            with Server("shmdis", *DICTIONARY) as ours, Server("redis") as peer:
                patterns = {server: server.prepare(case) for server in (ours, peer)}
                yield Setting(case, ours, peer, patterns, write_trace(ours, "trace", patterns[ours], **case.options))


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    return medians([[measure() for measure in measures] for _ in range(rounds)])


def string_cases(keys: int, suffix: str = "") -> list[Case]:
    patterns = [("GET", SET, GET), ("SET", SET, SET), ("INCR", "INCR key:{k}", "INCR key:{k}")]
    return [Case(name + suffix, fill, requests, {"keys": keys}) for name, fill, requests in patterns]


def time_c(setting: Setting, rounds: int) -> list[float]:
    with c_caller(setting.ours, setting.trace) as caller:
        return in_turns(rounds, caller.microseconds_each, setting.blocking_us)


def time_python(setting: Setting, rounds: int, batch: int) -> list[float]:
    peer_trace = setting.trace
    if setting.case.peer_requests:
        peer_trace = write_trace(setting.redis, "trace", setting.patterns[setting.redis], **setting.case.options)
    with python_caller(setting.ours, setting.trace, batch, setting.redis, peer_trace) as caller:
        return in_turns(rounds, *(partial(caller.microseconds_each, name) for name in ("native", "pool", "redis")))


def time_nginx(setting: Setting, rounds: int, *clients: str) -> list[float]:
    with nginx_caller(setting.ours, setting.trace, setting.case, *clients) as caller:
        return in_turns(rounds, *(partial(caller.microseconds_each, name) for name in clients))


def attach(report: Report) -> None:
    report.begin("nanoseconds for one caller", "`shmdis_execute`", "Redis on loopback", "ratio")
    for setting in settings(report, string_cases(100_000)):
        ours, theirs = time_c(setting, 9)
        report.add(setting.case.name, rounded(ours * 1000), rounded(theirs * 1000), f"{theirs / ours:.0f}x")


def processes(report: Report) -> None:
    """Each process has keys and a core of its own."""
    report.begin("million a second", "one process", "two", "ratio")
    for command, request in (("GET", GET), ("SET", SET)):
        for partitions, prefixes in (("shared partitions", ("a", "b")), ("a partition each", ("{a}", "{b}"))):
            if not report.wants(name := f"{command}, {partitions}"):
                continue
            with Server("shmdis") as server, contextlib.ExitStack() as stack:
                callers = []
                for core, prefix in enumerate(prefixes):
                    server.fill([SET.replace("key", prefix)], keys=1e5)
                    trace = write_trace(server, prefix, [request.replace("key", prefix)], keys=1e5)
                    callers.append(stack.enter_context(c_caller(server, trace, str(core))))

                def together(count: int) -> float:
                    for caller in callers[:count]:
                        caller.begin_round()
                    return sum(1 / caller.end_round() for caller in callers[:count])

                one, two = in_turns(9, partial(together, 1), partial(together, 2))
            report.add(name, rounded(one), rounded(two), f"{two / one:.2f}x")


def nginx(report: Report) -> None:
    report.begin("nanoseconds in nginx", "shmdis", "`ngx.shared.DICT`", "ratio")
    cases = [case for keys in (1000, 1_000_000) for case in string_cases(keys, f", {keys:,} keys")]
    for setting in settings(report, cases):
        ours, theirs = time_nginx(setting, 11, "methods", "nginx")
        report.add(setting.case.name, rounded(ours * 1000), rounded(theirs * 1000), f"{theirs / ours:.2f}x")


def python(report: Report) -> None:
    parser = "hiredis" if redis.utils.HIREDIS_AVAILABLE else "its own parser"
    title = f"microseconds a command; redis-py {redis.__version__} with {parser}"
    report.begin(title, "Redis", "pool", "", "native", "")
    pipelined = string_cases(100_000, f", {PIPELINE} to a pipeline")[0]
    for setting in settings(report, [*string_cases(100_000), pipelined]):
        native, pool, base = time_python(setting, 5, PIPELINE if setting.case is pipelined else 1)
        cells = [cell for ours in (pool, native) for cell in (rounded(ours), f"{base / ours:.1f}x")]
        report.add(setting.case.name, rounded(base), *cells)


def every_family(report: Report) -> None:
    """In brackets is the same work on Redis, or for nginx on its own dictionary if that can do it."""
    report.begin("microseconds a command", "Unix socket, pipelined (Redis)", "C (Redis)", "Python, native",
                 "Python, pool (Redis)", "nginx, `call` (`ngx.shared.DICT`)")

    def cell(ours: float, theirs: float) -> str:
        return rounded(ours) if math.isnan(theirs) else f"{rounded(ours)} ({rounded(theirs)})"

    for setting in settings(report, INTERFACES):
        unix = in_turns(3, partial(setting.pipelined_us, setting.ours), partial(setting.pipelined_us, setting.redis))
        c = time_c(setting, 3)
        native, *pool = time_python(setting, 3, setting.batch)
        lua = time_nginx(setting, 3, "call", "nginx")
        report.add(setting.case.name, cell(*unix), cell(*c), rounded(native), cell(*pool), cell(*lua))
