import sys

import redis
from rq import Queue, Retry, Worker

from harness import background, eventually


def test_a_worker_runs_jobs(server):
    queue = Queue(connection=redis.from_url(server.url))
    first = queue.enqueue("math.factorial", 5)
    second = queue.enqueue("math.sqrt", 16, depends_on=first)
    failing = queue.enqueue("math.sqrt", -1, retry=Retry(max=2))
    with background(sys.executable, "-m", "rq.cli", "worker", "--url", server.url, "--name", "only"):
        assert eventually(second.return_value) == 4 and first.return_value() == 120
        eventually(lambda: queue.failed_job_registry.get_job_ids() == [failing.id])
        assert "math domain error" in eventually(failing.latest_result).exc_string
        [worker] = Worker.all(queue=queue)
        assert worker.name == "only" and worker.ip_address.startswith("127.0.0.1:")
