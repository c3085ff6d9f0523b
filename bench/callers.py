"""Starts the programs that call shmdis from C, Python and nginx: caller.cpp, caller.py and caller.lua.

Each reads a trace of requests, runs it once so that the store's pages are mapped, and prints "ready". Then for each
line of input, which names one of its clients, it times a round and prints the microseconds that a command took.
"""

import contextlib
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from cases import Case, split
from servers import BUILD, Server, generate

BENCH = Path(__file__).resolve().parent
CHUNK = 240  # The callers look at the clock after this many requests.
MOST_TRACE_BYTES = 64e6
DICTIONARY = ("--dict", "bench 2gb noeviction db 0")  # For the nginx caller.

NGINX_CONF = """
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  lua_package_path "{root}/client/nginx/?.lua;;";
  lua_package_cpath "{root}/build/?.so;;";
  lua_shared_dict real 256m;
  init_by_lua_block {{ require("shmdis").install("{store}", "bench") }}
  init_worker_by_lua_block {{
    local succeeded, fault = pcall(dofile("{root}/bench/caller.lua"), {arguments})
    if not succeeded then io.stderr:write(fault, "\\n") end
    os.exit(succeeded and 0 or 1)
  }}
}}
"""


class Caller:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._read_line()

    def _read_line(self) -> bytes:
        if line := self._output.readline():
            return line
        raise SystemExit("a caller failed")

    def begin_round(self, client: str = "") -> None:
        self._input.write(client.encode() + b"\n")

    def end_round(self) -> float:
        return float(self._read_line())

    def microseconds_each(self, client: str = "") -> float:
        self.begin_round(client)
        return self.end_round()


@contextlib.contextmanager
def started(*command: object, core: str = "0") -> Iterator[Caller]:
    environment = os.environ | {"PYTHONPATH": f"{BUILD}/python", "SHMDIS_LIBRARY": f"{BUILD}/libshmdis.so"}
    with subprocess.Popen(["taskset", "-c", core, *map(str, command)], bufsize=0, env=environment,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Caller(process)


def write_trace(server: Server, name: str, patterns: list[str], **options: float) -> Path:
    """Twice as many requests as there are keys or elements, within limits, unless it is a fill."""
    wanted = 2 * max(options.get("keys", 1), options.get("members", 1))
    count = CHUNK * math.ceil(min(wanted, MOST_TRACE_BYTES / options.get("value_bytes", 32)) / CHUNK)
    path = server.folder / name
    path.write_bytes(generate("-", patterns, count=count, **options) if patterns else b"")
    return path


def c_caller(server: Server, trace: Path, core: str = "0") -> AbstractContextManager[Caller]:
    return started(BUILD / "caller", server.store, trace, core=core)


def python_caller(server: Server, trace: Path, batch: int, redis: Server,
                  redis_trace: Path) -> AbstractContextManager[Caller]:
    """Its clients are native, pool and redis. A batch of more than one request is a pipeline, or a transaction."""
    return started(sys.executable, BENCH / "caller.py", server.store, trace, batch, redis.port, redis_trace)


def nginx_caller(server: Server, trace: Path, case: Case, *clients: str) -> AbstractContextManager[Caller]:
    """Its clients may be call, methods and nginx, in that order. One that cannot make the requests answers NaN."""
    fill = write_trace(server, "fill", split(case.fill), fill=1, **case.options)
    arguments = ", ".join(f'"{argument}"' for argument in (trace, len(split(case.requests)), fill, *clients))
    configuration = server.folder / "nginx.conf"
    configuration.write_text(NGINX_CONF.format(root=BENCH.parent, store=server.store, arguments=arguments))
    return started("/usr/sbin/nginx", "-p", server.folder, "-c", configuration, "-e", "stderr")
