import json
from pathlib import Path

from harness import run


def test_commands_and_locked_sessions(server):
    assert json.loads(run("php", Path(__file__).with_name("phpredis.php"), server.port)) == {
        "visits": 3,
        "transaction": [True, 2, 1, {"a": "b"}],
        "pipeline": [False, {"a": 1.5}],
        "script": 42,
        "stream": {"events": {"1-1": {"kind": "order"}}},
        "keyspace": ["db0", "db2"],
    }
