import os
import pty
import re

import pytest

from harness import background


@pytest.fixture(scope="module")
def filled(module_server):
    commands = [f"SET key:{number} value" for number in range(1000)] + ["RPUSH list" + " item" * 500]
    assert module_server.cli("--pipe", input="\r\n".join(commands) + "\r\n").endswith("errors: 0, replies: 1001")
    return module_server


def test_scan(filled):
    assert set(filled.cli("--scan", "--pattern", "key:99?").split()) == {f"key:99{digit}" for digit in range(10)}


def test_bigkeys_and_memkeys(filled):
    assert re.search(r"Biggest +list found .*list.* has 500 items", filled.cli("--bigkeys"))
    assert re.search(r"Biggest +list found .*list.* has \d{4} bytes", filled.cli("--memkeys"))


def test_latency(filled):
    least, most, mean, samples = (float(word) for word in filled.cli("--latency", "-i", 0.1).split())
    assert least <= mean <= most and samples > 0


def test_stat(filled):
    # Anywhere but on a terminal, its lines would wait in a buffer.
    screen, terminal = pty.openpty()
    with background("redis-cli", "-p", filled.port, "--stat", stdout=terminal), open(screen) as lines:
        os.close(terminal)
        _, heading, figures = (next(lines) for _ in range(3))
    assert heading.split()[:4] == ["keys", "mem", "clients", "blocked"]
    assert re.fullmatch(r"1001 +[\d.]+[KM] +[1-9]\d* +0 +\d{4} \(\+0\) +[1-9]\d* *\n", figures)
