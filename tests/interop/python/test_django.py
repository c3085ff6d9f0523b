import django
import pytest
from django.conf import settings
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import cache, caches
from django.http import HttpResponse
from django.test import RequestFactory
from django.views.decorators.cache import cache_page

from harness import eventually


@pytest.fixture(scope="module", autouse=True)
def site(module_server):
    backend = "django.core.cache.backends.redis.RedisCache"
    settings.configure(SECRET_KEY="test", ALLOWED_HOSTS=["testserver"], CACHES={
        name: {"BACKEND": backend, "LOCATION": f"{module_server.url}/{database}"}
        for database, name in enumerate(["default", "other"])})
    django.setup()


def test_values():
    values = {"object": {"list": [1, None]}, "large": bytes(range(256)) * 8000, "count": 1}
    cache.set_many(values)
    assert cache.get_many([*values, "missing"]) == values
    assert cache.incr("count", 41) == 42
    assert not cache.add("count", 0) and cache.get_or_set("new", 7) == 7
    cache.delete_many(values)
    assert cache.get_many(values) == {}


def test_timeouts():
    cache.set_many({"brief": 1, "kept": 2})
    assert cache.touch("brief", 1) and cache.touch("kept", None)
    eventually(lambda: "brief" not in cache)
    assert cache.get("kept") == 2


def test_clearing_one_cache_leaves_the_other():
    cache.set("key", "default")
    caches["other"].set("key", "other")
    caches["other"].clear()
    assert (cache.get("key"), caches["other"].get("key")) == ("default", None)


def test_sessions():
    session = SessionStore()
    session["user"] = "ada"
    session.save()
    assert SessionStore(session.session_key)["user"] == "ada"


def test_a_cached_page_is_made_once():
    bodies = iter([b"first", b"second"])
    view = cache_page(600)(lambda request: HttpResponse(next(bodies)))
    assert [view(RequestFactory().get("/")).content for _ in range(2)] == [b"first", b"first"]
