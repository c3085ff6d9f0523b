import os

from celery import Celery

app = Celery()
app.conf.broker_url = app.conf.result_backend = os.environ.get("REDIS_URL")


@app.task
def add(left, right):
    return left + right


@app.task
def total(numbers):
    return sum(numbers)


@app.task(bind=True, max_retries=2, default_retry_delay=0)
def fail_at_first(self, failures):
    if self.request.retries < failures:
        raise self.retry(exc=ValueError("not yet"))
    return self.request.retries
