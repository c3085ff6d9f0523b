"""Starts servers and other programs for the checks, and waits for things to happen."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
# Only a failure waits this long.
PATIENCE_SECONDS = 60


def eventually(probe):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def run(*command, **options):
    """Returns the output of a program, which must succeed."""
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=3 * PATIENCE_SECONDS, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@contextlib.contextmanager
def background(*command, **options):
    """Runs a program, and kills it and its children at the end."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, start_new_session=True,
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def reserved_port():
    """A port that the system gives to nobody else, though a listener may bind to it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Server:
    port: int

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    @property
    def environment(self):
        """For a program that is to use this server."""
        return {**os.environ, "REDIS_URL": self.url}

    def cli(self, *words, **options):
        return run("redis-cli", "-p", self.port, *words, **options).strip()


@contextlib.contextmanager
def running_server(*options, redis=None):
    """An empty shmdis with two workers, none of which may die; or the program `redis` in its place."""
    with reserved_port() as port, tempfile.TemporaryDirectory(dir="/dev/shm", prefix="shmdis-interop-") as directory:
        log = Path(directory, "log")
        program = [redis] if redis else [BUILD / "shmdis-server", "--workers", 2, "--shm-dir", f"{directory}/store"]
        common = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", directory, "--logfile", log]
        with background(*program, *common, *options) as process:
            server = Server(port)
            eventually(lambda: process.poll() is not None or (is_listening(port) and server.cli("PING") == "PONG"))
            assert process.poll() is None, log.read_text()
            yield server
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0 and ") died" not in log.read_text(), log.read_text()
        if not redis:
            run(BUILD / "shmdis", "check", f"{directory}/store")
