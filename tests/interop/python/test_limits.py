from concurrent.futures import ThreadPoolExecutor

import pytest
from limits import parse, storage, strategies


@pytest.mark.parametrize("strategy", strategies.STRATEGIES)
def test_exactly_the_limit_is_allowed(server, strategy):
    store = storage.storage_from_string(server.url)
    limiter = strategies.STRATEGIES[strategy](store)
    limit = parse("25/year")
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: limiter.hit(limit, "user"), range(100))) == 25
    assert limiter.get_window_stats(limit, "user").remaining <= 1
    assert store.reset() == 1 and limiter.hit(limit, "user")
