"""The workloads of the speed and memory tables. See load.cpp for the patterns and options."""

from dataclasses import dataclass, field, replace


@dataclass
class Case:
    name: str
    fill: str  # Patterns are separated by semicolons.
    requests: str = ""
    options: dict[str, float] = field(default_factory=dict)
    peer_requests: str = ""  # What Redis and Valkey are sent, if they lack the command.
    settings: str = ""  # For CONFIG SET.


def split(patterns: str) -> list[str]:
    return patterns.split("; ") if patterns else []


def filled_in(patterns: str, **words: str) -> list[str]:
    """Fills the blanks that are not the load generator's."""
    return split(patterns.format(k="{k}", m="{m}", v="{v}", **words))


SCRIPTS = {
    "counter": "local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end "
    "return n",
    "limiter": "local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('PEXPIRE', KEYS[1], 60000) end "
    "local ttl = redis.call('PTTL', KEYS[1]) if n > 1000 then return {0, 0, ttl, ttl} end return {1, 1000 - n, 0, ttl}",
}

SET, GET = "SET key:{k} {v}", "GET key:{k}"
LONG_KEY = "tenant:eu-west:sessions:{k}:0f8fad5b-d9cb-469f-a165-70867728950e"
MILLION = {"keys": 1e6}
HUGE: dict[str, float] = {"keys": 100, "value_bytes": 1 << 21, "depth": 1, "connections": 4}
SMALL, LARGE = {"keys": 20_000, "members": 10}, {"keys": 4, "members": 100_000}

STRINGS = [
    Case("GET", SET, GET, MILLION),
    Case("SET", SET, SET, MILLION),
    Case("SET with a TTL", SET + " EX 600", SET + " EX 600", MILLION),
    Case("INCR", "INCR key:{k}", "INCR key:{k}", MILLION),
    Case("MGET of 10", SET, "MGET" + " key:{k}" * 10, {**MILLION, "depth": 16}),
    Case("MSET of 10", SET, "MSET" + " key:{k} {v}" * 10, {**MILLION, "depth": 16}),
    Case("SET NX PX, DEL", "", "SET lock:{k} {v} NX PX 5000; DEL lock:{k}", {"keys": 1e5}),
    Case("EXPIRE, TTL", SET, "EXPIRE key:{k} 600; TTL key:{k}", {"keys": 2e5}),
    Case("GET, 69-byte keys", f"SET {LONG_KEY} {{v}}", f"GET {LONG_KEY}", {"keys": 2e5}),
    Case("GET, SET, Zipf keys", SET, f"{GET}; {SET}", {**MILLION, "skew": 0.99}),
    Case("INCR, one key", "", "INCR hot"),
    Case("SET, evicting", SET, SET, MILLION, settings="maxmemory 24mb maxmemory-policy allkeys-lru"),
    Case("GET, 4 KB", SET, GET, {"keys": 2e4, "value_bytes": 4096, "depth": 8}),
    Case("GET, SET, 256 KB", SET, f"{GET}; {SET}", {"keys": 200, "value_bytes": 1 << 18, "depth": 1, "connections": 8}),
    Case("GET, 2 MB", SET, GET, HUGE),
    Case("SET, 2 MB", SET, SET, HUGE),
    Case("SETBIT, BITCOUNT", "SETBIT b:{k} 8000 1", "SETBIT b:{k} 1{m} 1; BITCOUNT b:{k}", {"keys": 1e4}),
    Case("PFADD", "", "PFADD p:{m} {k}", {**MILLION, "members": 100}),
    Case("an error", SET, "LPOP key:{k}", {"fails": True}),
]

CONNECTIONS = [
    Case("GET, SET, Unix socket", SET, f"{GET}; {SET}", {"keys": 2e5, "unix": True}),
    Case("GET, SET, no pipelining", SET, f"{GET}; {SET}", {"keys": 2e5, "depth": 1}),
    Case("the same, 5,000 connections", SET, f"{GET}; {SET}", {"keys": 2e5, "depth": 1, "connections": 5000}),
    Case("PUBLISH to 100", "", "PUBLISH channel {v}", {"subscribers": 100, "connections": 4}),
    Case("MULTI of 2 INCRs", "", "MULTI; INCR a:{k}; INCR b:{k}; EXEC", {"keys": 1e5}),
    Case("EVALSHA of a counter", "", "EVALSHA {counter} 1 key:{k} 60000", {"keys": 1e5}),
    Case("RATE.HIT beside Lua", "", "RATE.HIT key:{k} fixed", {"keys": 1e5}, "EVALSHA {limiter} 1 key:{k}"),
]

HSET, RPUSH, SADD = "HSET c:{k} field:{m} {v}", "RPUSH c:{k} {v}", "SADD c:{k} member:{m}"
ZADD, XADD = "ZADD c:{k} 1{m} member:{m}", "XADD c:{k} * field {v}"

COLLECTIONS = [
    Case(f"{name}, {shape['members']:,} elements", fill, requests, dict(shape))
    for name, fill, requests in [
        ("HSET, HGET", HSET, f"{HSET}; HGET c:{{k}} field:{{m}}"),
        ("RPUSH, LPOP", RPUSH, f"{RPUSH}; LPOP c:{{k}}"),
        ("LRANGE of 10", RPUSH, "LRANGE c:{k} 0 9"),
        ("SADD, SREM", SADD, f"{SADD}; SREM c:{{k}} member:{{m}}"),
        ("ZADD, ZRANK", ZADD, f"{ZADD}; ZRANK c:{{k}} member:{{m}}"),
        ("ZRANGE of 10", ZADD, "ZRANGE c:{k} 1{m} +inf BYSCORE LIMIT 0 10 WITHSCORES"),
        ("XADD", XADD, "XADD c:{k} MAXLEN ~ 100000 * field {v}"),
        ("XRANGE of 10", XADD, "XRANGE c:{k} - + COUNT 10"),
    ]
    for shape in (SMALL, LARGE)
] + [
    Case("HGETALL, 10 elements", HSET, "HGETALL c:{k}", dict(SMALL)),
    Case("SINTER, 10 elements", SADD, "SINTER c:{k} c:{k}", dict(SMALL)),
    Case("SORT, 10 elements", SADD, "SORT c:{k} ALPHA", dict(SMALL)),
    Case("GEOSEARCH, 10 elements", "GEOADD c:{k} 13.{m} 38.{m} p{m}", "GEOSEARCH c:{k} FROMLONLAT 13 38 BYRADIUS 50 km",
         dict(SMALL)),
]

SCALE = [Case(f"GET, SET, {keys}M keys", SET, f"{GET}; {SET}", {"keys": keys * 1e6}) for keys in (1, 20)]

# One or two for each family, with no more than 100,000 keys.
INTERFACES = [
    replace(case, options={**case.options, "keys": min(case.options.get("keys", 1), 1e5)})
    for case in STRINGS + CONNECTIONS + COLLECTIONS
    if case.name in ("GET", "SET", "INCR", "SET NX PX, DEL", "GET, 4 KB", "GET, SET, 256 KB")
    or case.name.startswith(("SETBIT", "MULTI", "EVALSHA", "RATE", "HSET", "RPUSH", "SADD", "ZADD", "XADD", "GEO"))
] + [
    Case("PFADD, one key", "PFADD p {k}", "PFADD p {k}", {"keys": 1e5}),
    Case("PUBLISH to nobody", "", "PUBLISH channel {v}"),
]

MEMORY = [
    Case("32-byte strings", SET, options=MILLION),
    Case("the same with a TTL", SET + " EX 600", options=MILLION),
    Case("counters with a TTL", "SET rate:{k} 7 EX 600", options=MILLION),
] + [
    Case(f"{name} of {members:,}", fill, options={"keys": 1e6 / members, "members": members})
    for name, fill in [("hashes", HSET), ("lists", RPUSH), ("sets", SADD), ("sorted sets", ZADD), ("streams", XADD)]
    for members in (10, 100_000)
]
