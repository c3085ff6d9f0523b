import http.client

from harness import background, eventually, is_listening, reserved_port

WORK = """CONFIG SET slowlog-log-slower-than 0
MSET a 1 b 2
SET c 3 EX 1000
GET a
GET missing
LPUSH a x
XADD events 1-1 kind order
XGROUP CREATE events group 0
XREADGROUP GROUP group reader STREAMS events >
"""


def test_the_prometheus_exporter_reports_true_figures(server, tmp_path):
    server.cli(input=WORK)
    log = tmp_path / "log"
    with reserved_port() as port, log.open("w") as output, background(
            "prometheus-redis-exporter", "-redis.addr", server.url, "-web.listen-address", f"127.0.0.1:{port}",
            "-check-keys", "db0=b", "-check-streams", "db0=events", "-count-keys", "db0=?", "-export-client-list",
            "-include-config-metrics", "-include-system-metrics", stderr=output):
        eventually(lambda: is_listening(port))
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    samples = (line.removeprefix("redis_").rsplit(" ", 1) for line in lines if line.startswith("redis_"))
    metrics = {name: float(value) for name, value in samples}

    assert [line for line in log.read_text().splitlines() if "level=info" not in line] == []
    expected = {
        "up": 1,
        'exporter_last_scrape_error{err=""}': 0,
        'db_keys{db="db0"}': 4,
        'db_keys_expiring{db="db0"}': 1,
        'commands_total{cmd="get"}': 2,
        'commands_failed_calls_total{cmd="lpush"}': 1,
        'errors_total{err="WRONGTYPE"}': 1,
        "keyspace_misses_total": 1,
        'key_value{db="db0",key="b"}': 2,
        'keys_count{db="db0",key="?"}': 3,
        'stream_group_messages_pending{db="db0",group="group",stream="events"}': 1,
        "config_maxclients": 10000,
    }
    assert {name: metrics.get(name) for name in expected} == expected
    positive = ["connected_clients", "memory_used_bytes", "memory_used_rss_bytes", "net_input_bytes_total",
                "commands_processed_total", "slowlog_length", "start_time_seconds"]
    assert [name for name in positive if not metrics.get(name, 0) > 0] == []
