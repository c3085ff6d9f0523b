import os
import socket
import subprocess
import sys
import tempfile
import time

import pytest
import redis

BUILD = os.environ["SHMDIS_TEST_BUILD"]
os.environ.update(PYTHONPATH=f"{BUILD}/python", SHMDIS_LIBRARY=f"{BUILD}/libshmdis.so")
sys.path.insert(0, os.environ["PYTHONPATH"])


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Server:
    """This build's server, with a port and a store of its own. `client` reaches it through a socket."""

    def __init__(self, *options, program=(f"{BUILD}/shmdis-server",)):
        self._scratch = tempfile.TemporaryDirectory(dir="/dev/shm")
        self.store = os.path.join(self._scratch.name, "store")
        # While it is bound here, the port is given to nobody else.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.port = self._reserved.getsockname()[1]
        self.client = redis.Redis("127.0.0.1", self.port)
        self._command = [*program, "--port", str(self.port), "--bind", "127.0.0.1", "--workers", "1",
                         "--save", "", "--dir", self._scratch.name, "--shm-dir", self.store, *options]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, text=True)
        assert any("Ready to accept" in line for line in self._process.stdout)

    def stop(self):
        self._process.terminate()
        self._process.communicate()
        assert self._process.returncode == 0

    def await_blocked(self, count=1):
        wait_until(lambda: self.client.info("clients")["blocked_clients"] == count)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self._reserved.close()
        self._scratch.cleanup()


def in_children(count, body):
    """Runs the body in forked processes, and fails if any of them does."""
    children = []
    for _ in range(count):
        children.append(os.fork())
        if children[-1] == 0:
            status = 1
            try:
                body()
                status = 0
            finally:
                os._exit(status)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * count


@pytest.fixture(scope="session")
def shared_server():
    with Server("--dict", "sessions", "4mb", "allkeys-lru") as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.client.flushall()
    return shared_server
