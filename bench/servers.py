"""Starts shmdis, Redis or Valkey on the first core, and loads it from the second."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from cases import SCRIPTS, Case, filled_in, split

BUILD = Path(__file__).resolve().parent.parent / "build"
NAMES = ("shmdis", "redis", "valkey")


def program_of(name: str) -> str:
    return str(BUILD / "shmdis-server") if name == "shmdis" else os.environ[f"SHMDIS_TEST_{name.upper()}"]


def generate(address: str, patterns: list[str], **options: float) -> bytes:
    """Runs load.cpp, on the second core unless the option `core` says otherwise."""
    core = str(options.pop("core", 1))
    settings = [f"{name}={float(value)}" for name, value in options.items()]
    return subprocess.check_output(["taskset", "-c", core, str(BUILD / "load"), address, *settings, "--", *patterns])


class Server:
    """A server with its own scratch folder, for use in a `with` statement."""

    def __init__(self, name: str, *options: str, cores: str = "0") -> None:
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix="shmdis-bench-", dir="/dev/shm"))
        self.store = self.folder / "store"
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.command = ["taskset", "-c", cores, program_of(name), "--port", str(self.port), "--bind", "127.0.0.1"]
        self.command += ["--unixsocket", str(self.folder / "socket"), "--dir", str(self.folder), "--save", "", *options]
        if name == "shmdis":
            self.command += ["--shm-dir", str(self.store)]

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """Returns once it serves data."""
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            try:
                self.socket = socket.create_connection(("127.0.0.1", self.port))
            except ConnectionError:
                time.sleep(0.0005)
                continue
            self.replies = self.socket.makefile("rb")
            while self.ask("DBSIZE").startswith("-LOADING"):
                time.sleep(0.002)
            return
        raise SystemExit(f"{self.name} did not start")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def ask(self, request: str) -> str:
        """Sends an inline request. An array comes back with spaces between its elements."""
        self.socket.sendall(request.encode() + b"\r\n")
        return self.read_reply()

    def read_reply(self) -> str:
        line = self.replies.readline().decode().rstrip()
        if line.startswith("$") and line != "$-1":
            return self.replies.read(int(line[1:]) + 2)[:-2].decode()
        if line.startswith("*"):
            return " ".join(self.read_reply() for _ in range(int(line[1:])))
        return line

    def load(self, patterns: list[str], **options: float) -> dict[str, float]:
        """The options and the result are those of load.cpp. Two more are `unix`, and `fails` if errors are wanted."""
        address = str(self.folder / "socket" if options.pop("unix", False) else self.port)
        fails = options.pop("fails", False)
        result: dict[str, float] = json.loads(generate(address, patterns, **options))
        if bool(result["errors"]) != fails:
            raise SystemExit(f"{self.name} gave {result['errors']} errors for {patterns}")
        return result

    def fill(self, patterns: list[str], **options: float) -> None:
        options.update(fill=1, depth=200, connections=1, fails=False)
        if patterns:
            self.load(patterns, **options)

    def prepare(self, case: Case) -> list[str]:
        """Gives it the case's keys, scripts and settings, and returns the patterns to send it."""
        digests = {name: self.ask(f'SCRIPT LOAD "{text}"') for name, text in SCRIPTS.items()}
        self.ask("RATE.SET fixed FIXED 1000 60000")
        self.ask(f"CONFIG SET {case.settings}")
        self.fill(split(case.fill), **case.options)
        return filled_in(case.requests if self.name == "shmdis" else case.peer_requests or case.requests, **digests)

    def thousands_per_cpu_second(self, patterns: list[str], **options: float) -> float:
        before = self.cpu_seconds()
        result = self.load(patterns, **options)
        return result["replies"] / (self.cpu_seconds() - before) / 1000

    def processes(self) -> list[Path]:
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        return [Path("/proc", pid) for pid in (str(self.process.pid), *children.split())]

    def cpu_seconds(self) -> float:
        threads = [thread for process in self.processes() for thread in process.glob("task/*")]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def memory_bytes(self) -> int:
        """What its store's files hold, and its processes' own memory."""
        lines = [line for process in self.processes() for line in (process / "smaps_rollup").read_text().splitlines()]
        private_kb = sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon:"))
        return 1024 * private_kb + 512 * sum(file.stat().st_blocks for file in self.store.glob("*"))
