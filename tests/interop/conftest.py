import signal

import pytest

from harness import running_server

# So that the servers are stopped and their stores removed.
signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--redis", metavar="PROGRAM", help="check this redis-server in place of shmdis")


@pytest.fixture
def server(pytestconfig):
    with running_server(redis=pytestconfig.getoption("redis")) as running:
        yield running


@pytest.fixture(scope="module")
def module_server(pytestconfig):
    """One server for all the tests of a file."""
    with running_server(redis=pytestconfig.getoption("redis")) as running:
        yield running
