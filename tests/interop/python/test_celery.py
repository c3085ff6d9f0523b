import gc
import sys
from pathlib import Path

import pytest
from celery import chord

from celery_tasks import add, app, fail_at_first, total
from harness import PATIENCE_SECONDS, background, eventually


@pytest.fixture(scope="module", autouse=True)
def worker(module_server):
    app.conf.broker_url = app.conf.result_backend = module_server.url
    with background(sys.executable, "-m", "celery", "--app=celery_tasks", "worker", "--concurrency=2",
                    "--hostname=worker@test", cwd=Path(__file__).parent, env=module_server.environment):
        yield
    # A result unsubscribes when it is collected, and would wait for ever for a server that has gone.
    gc.collect()


def test_a_chain_passes_results_on():
    assert (add.s(1, 2) | add.s(3) | add.s(4))().get(PATIENCE_SECONDS) == 10


def test_a_chord_gathers_its_results():
    assert chord(add.s(number, number) for number in range(50))(total.s()).get(PATIENCE_SECONDS) == 2450


def test_retries():
    assert fail_at_first.delay(2).get(PATIENCE_SECONDS) == 2
    with pytest.raises(ValueError, match="not yet"):
        fail_at_first.delay(3).get(PATIENCE_SECONDS)


def test_a_delayed_task_and_its_acknowledgement(module_server):
    assert add.apply_async((1, 1), countdown=0.2, priority=5).get(PATIENCE_SECONDS) == 2
    eventually(lambda: module_server.cli("HLEN", "unacked") == "0")


def test_remote_control():
    assert eventually(lambda: app.control.ping(["worker@test"])) == [{"worker@test": {"ok": "pong"}}]
