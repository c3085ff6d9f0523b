"""Runs each *.test.js here on a server of its own, which it finds in REDIS_URL."""

from pathlib import Path

import pytest

from harness import PATIENCE_SECONDS, run


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.test.js")), ids=lambda file: file.name)
def test_node(server, file):
    run("node", "--test", "--test-reporter=spec", f"--test-timeout={PATIENCE_SECONDS * 1000}", file,
        env=server.environment)
