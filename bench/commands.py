"""Times every data command beside Redis, to find any that is slower.

Each round lays out fresh keys and then sends a request once for each of their elements, so a command is timed alone
and never runs out of things to pop or delete. A round takes milliseconds, and may be charged with freeing the last
one's keys, so each server's best round counts.
"""

import statistics

from cases import filled_in, split
from report import Report, rounded
from servers import Server

REQUESTS = 20_000
ROUNDS = 3
WORST = 10

# They act on no one key, wait for another server, are for debugging, or need another eviction policy.
UNTIMED = {"flushall", "flushdb", "swapdb", "migrate", "pfdebug", "object|freq", "lolwut", "function|delete",
           "function|flush", "function|load", "function|restore"}

HASH, LIST, SET = "HSET c:{k} field:{m} 12345", "RPUSH c:{k} item:{m}", "SADD c:{k} member:{m}"
ZSET, STREAM = "ZADD c:{k} 1{m} member:{m}", "XADD c:{k} 1-{m} field {v}"
GROUP = f"{STREAM}; XGROUP CREATE c:{{k}} g 0"
READ = "return(redis.call('GET',KEYS[1]))"
LIBRARY = r"#!lua name=bench\nredis.register_function{function_name='read', flags={'no-writes'}, " \
    "callback=function(keys) return redis.call('GET', keys[1]) end}"
DUMP = "0x00036162630e00abf7e8421241b693"  # of the string "abc"

# How many requests a key gets, what lays the keys out, and the cases, with bars between them.
CASES = [
    (1, "", """SET c:{k} {v} | SETNX c:{k} {v} | SETEX c:{k} 600 {v} | PSETEX c:{k} 600000 {v} |
     MSET c:{k} {v} d:{k} {v} | MSETNX c:{k} {v} d:{k} {v} | MSETEX 2 c:{k} {v} d:{k} {v} EX 600 |
     RESTORE c:{k} 0 {dump} | PUBLISH channel {v} | SPUBLISH channel {v} | PING | ECHO {v} | SELECT 0 | TIME"""),
    (1, "SET c:{k} {v}", """GET c:{k} | MGET c:{k} c:{k} c:{k} | GETDEL c:{k} | GETEX c:{k} EX 600 | GETSET c:{k} {v} |
     APPEND c:{k} {v} | GETRANGE c:{k} 4 20 | SUBSTR c:{k} 4 20 | SETRANGE c:{k} 4 abcd | STRLEN c:{k} | DIGEST c:{k} |
     DELEX c:{k} IFEQ {v} | LCS c:{k} c:{k} | GETBIT c:{k} 100 | SETBIT c:{k} 100 1 | BITCOUNT c:{k} | BITPOS c:{k} 1 |
     BITFIELD c:{k} INCRBY u8 8 1 | BITFIELD_RO c:{k} GET u8 8 | BITOP XOR d:{k} c:{k} c:{k} | DEL c:{k} |
     UNLINK c:{k} | EXISTS c:{k} | TOUCH c:{k} | TYPE c:{k} | COPY c:{k} d:{k} | MOVE c:{k} 1 | RENAME c:{k} d:{k} |
     RENAMENX c:{k} d:{k} | DUMP c:{k} | RANDOMKEY | DBSIZE | SCAN 0 | EXPIRE c:{k} 600 | PEXPIRE c:{k} 600000 |
     EXPIREAT c:{k} 4000000000 | PEXPIREAT c:{k} 4000000000000 | OBJECT ENCODING c:{k} | OBJECT IDLETIME c:{k} |
     OBJECT REFCOUNT c:{k} | MEMORY USAGE c:{k} | WATCH c:{k}; UNWATCH | MULTI; DISCARD |
     MULTI; GET c:{k}; SET c:{k} {v}; EXEC | EVAL {read} 1 c:{k} | EVAL_RO {read} 1 c:{k} | EVALSHA {digest} 1 c:{k} |
     EVALSHA_RO {digest} 1 c:{k} | FCALL read 1 c:{k} | FCALL_RO read 1 c:{k}"""),
    (1, "SET c:{k} 100 EX 600", """INCR c:{k} | DECR c:{k} | INCRBY c:{k} 5 | DECRBY c:{k} 5 | INCRBYFLOAT c:{k} 0.5 |
     INCREX c:{k} UBOUND 1000 EX 600 | TTL c:{k} | PTTL c:{k} | EXPIRETIME c:{k} | PEXPIRETIME c:{k} |
     PERSIST c:{k}"""),
    (1000, "SET c:{k} {v}", "KEYS c:*1"),
    (10, "PFADD c:{k} a{m}; PFADD d:{k} b{m}", "PFADD c:{k} c{m} | PFCOUNT c:{k} | PFMERGE c:{k} d:{k}"),
    (10, HASH, """HSET c:{k} field:{m} {v} | HMSET c:{k} field:{m} {v} | HSETNX c:{k} other:{m} {v} |
     HGET c:{k} field:{m} | HMGET c:{k} field:{m} field:5 | HDEL c:{k} field:{m} | HEXISTS c:{k} field:{m} |
     HSTRLEN c:{k} field:{m} | HINCRBY c:{k} field:{m} 1 | HINCRBYFLOAT c:{k} field:{m} 0.5 | HLEN c:{k} |
     HKEYS c:{k} | HVALS c:{k} | HGETALL c:{k} | HRANDFIELD c:{k} 3 | HSCAN c:{k} 0 |
     HGETDEL c:{k} FIELDS 1 field:{m} | HGETEX c:{k} EX 600 FIELDS 1 field:{m} |
     HSETEX c:{k} EX 600 FIELDS 1 field:{m} {v} | HEXPIRE c:{k} 600 FIELDS 1 field:{m} |
     HPEXPIRE c:{k} 600000 FIELDS 1 field:{m} | HEXPIREAT c:{k} 4000000000 FIELDS 1 field:{m} |
     HPEXPIREAT c:{k} 4000000000000 FIELDS 1 field:{m}"""),
    (10, "HSETEX c:{k} EX 600 FIELDS 1 field:{m} 12345", """HTTL c:{k} FIELDS 1 field:{m} |
     HPTTL c:{k} FIELDS 1 field:{m} | HEXPIRETIME c:{k} FIELDS 1 field:{m} | HPEXPIRETIME c:{k} FIELDS 1 field:{m} |
     HPERSIST c:{k} FIELDS 1 field:{m}"""),
    (10, LIST, """LPUSH c:{k} {v} | RPUSH c:{k} {v} | LPUSHX c:{k} {v} | RPUSHX c:{k} {v} | LPOP c:{k} | RPOP c:{k} |
     BLPOP c:{k} 1 | BRPOP c:{k} 1 | LMPOP 1 c:{k} LEFT | BLMPOP 1 1 c:{k} LEFT | LMOVE c:{k} d:{k} LEFT RIGHT |
     BLMOVE c:{k} d:{k} LEFT RIGHT 1 | RPOPLPUSH c:{k} d:{k} | BRPOPLPUSH c:{k} d:{k} 1 | LLEN c:{k} |
     LINDEX c:{k} {m} | LSET c:{k} {m} {v} | LINSERT c:{k} BEFORE item:{m} {v} | LPOS c:{k} item:{m} |
     LREM c:{k} 1 item:{m} | LRANGE c:{k} 0 -1 | LTRIM c:{k} 1 -1 | SORT c:{k} ALPHA | SORT_RO c:{k} ALPHA"""),
    (10, SET, """SADD c:{k} other:{m} | SREM c:{k} member:{m} | SPOP c:{k} | SMOVE c:{k} d:{k} member:{m} |
     SCARD c:{k} | SISMEMBER c:{k} member:{m} | SMISMEMBER c:{k} member:{m} other | SMEMBERS c:{k} |
     SRANDMEMBER c:{k} 3 | SSCAN c:{k} 0"""),
    (10, SET + "; SADD d:{k} member:1 member:3 member:5 a b", """SINTER c:{k} d:{k} | SUNION c:{k} d:{k} |
     SDIFF c:{k} d:{k} | SINTERCARD 2 c:{k} d:{k} | SINTERSTORE e:{k} c:{k} d:{k} | SUNIONSTORE e:{k} c:{k} d:{k} |
     SDIFFSTORE e:{k} c:{k} d:{k}"""),
    (10, ZSET, """ZADD c:{k} 1{m} other:{m} | ZINCRBY c:{k} 3 member:{m} | ZREM c:{k} member:{m} | ZCARD c:{k} |
     ZSCORE c:{k} member:{m} | ZMSCORE c:{k} member:{m} other | ZRANK c:{k} member:{m} | ZREVRANK c:{k} member:{m} |
     ZCOUNT c:{k} 12 17 | ZRANGE c:{k} 0 -1 WITHSCORES | ZREVRANGE c:{k} 0 -1 | ZRANGEBYSCORE c:{k} 12 17 |
     ZREVRANGEBYSCORE c:{k} 17 12 | ZRANGESTORE d:{k} c:{k} 0 4 | ZREMRANGEBYRANK c:{k} 0 0 |
     ZREMRANGEBYSCORE c:{k} 0 1{m} | ZPOPMIN c:{k} | ZPOPMAX c:{k} | BZPOPMIN c:{k} 1 | BZPOPMAX c:{k} 1 |
     ZMPOP 1 c:{k} MIN | BZMPOP 1 1 c:{k} MIN | ZRANDMEMBER c:{k} 3 | ZSCAN c:{k} 0"""),
    (10, "ZADD c:{k} 0 member:{m}", """ZLEXCOUNT c:{k} [member:{m} + | ZRANGEBYLEX c:{k} [member:{m} + |
     ZREVRANGEBYLEX c:{k} + [member:{m} | ZREMRANGEBYLEX c:{k} - [member:{m}"""),
    (10, ZSET + "; ZADD d:{k} 1 member:1 3 member:3 5 member:5 7 a 9 b", """ZINTER 2 c:{k} d:{k} |
     ZUNION 2 c:{k} d:{k} | ZDIFF 2 c:{k} d:{k} | ZINTERCARD 2 c:{k} d:{k} | ZINTERSTORE e:{k} 2 c:{k} d:{k} |
     ZUNIONSTORE e:{k} 2 c:{k} d:{k} | ZDIFFSTORE e:{k} 2 c:{k} d:{k}"""),
    (10, "GEOADD c:{k} 13.{m} 38.{m} p{m}", """GEOADD c:{k} 14.{m} 38.{m} q{m} | GEODIST c:{k} p0 p{m} |
     GEOHASH c:{k} p{m} | GEOPOS c:{k} p{m} | GEORADIUS c:{k} 13 38 50 km | GEORADIUS_RO c:{k} 13 38 50 km |
     GEORADIUSBYMEMBER c:{k} p{m} 50 km | GEORADIUSBYMEMBER_RO c:{k} p{m} 50 km |
     GEOSEARCH c:{k} FROMMEMBER p{m} BYBOX 80 80 km ASC | GEOSEARCHSTORE d:{k} c:{k} FROMMEMBER p{m} BYRADIUS 50 km"""),
    (10, STREAM, """XADD c:{k} * field {v} | XLEN c:{k} | XRANGE c:{k} - + | XREVRANGE c:{k} + - |
     XREAD COUNT 3 STREAMS c:{k} 1-{m} | XDEL c:{k} 1-{m} | XDELEX c:{k} IDS 1 1-{m} | XTRIM c:{k} MINID 1-{m} |
     XSETID c:{k} 2-0 | XCFGSET c:{k} IDMP-DURATION 1{m} | XIDMPRECORD c:{k} producer message:{m} 1-{m} |
     XINFO STREAM c:{k} | XGROUP CREATE c:{k} g{m} 0"""),
    (10, STREAM + "; XGROUP CREATE c:{k} g{m} 0", "XGROUP DESTROY c:{k} g{m}"),
    (10, GROUP, """XREADGROUP GROUP g alice COUNT 1 STREAMS c:{k} > | XGROUP CREATECONSUMER c:{k} g reader:{m} |
     XGROUP SETID c:{k} g 1-{m}"""),
    (10, GROUP + "; XGROUP CREATECONSUMER c:{k} g reader:{m}", "XGROUP DELCONSUMER c:{k} g reader:{m}"),
    (10, GROUP + "; XREADGROUP GROUP g alice STREAMS c:{k} >", """XACK c:{k} g 1-{m} | XACKDEL c:{k} g IDS 1 1-{m} |
     XNACK c:{k} g FAIL IDS 1 1-{m} | XCLAIM c:{k} g bob 0 1-{m} | XAUTOCLAIM c:{k} g bob 0 1-{m} COUNT 1 |
     XPENDING c:{k} g - + 10 | XINFO GROUPS c:{k} | XINFO CONSUMERS c:{k} g"""),
]


def check_coverage(servers: list[Server]) -> None:
    """Stops if a command that reads or writes keys, and that both servers have, has no case."""
    ours, theirs = [{name for kind in ("read", "write")
                     for name in server.ask(f"COMMAND LIST FILTERBY ACLCAT {kind}").split()} for server in servers]
    requests = [request.lower().split() for _, _, cases in CASES for request in cases.split("|")]
    timed = {"|".join(words[:count]) for words in requests for count in (1, 2)}
    if missing := (ours & theirs) - timed - UNTIMED:
        raise SystemExit(f"bench/commands.py has no case for {', '.join(sorted(missing))}")


def measure(server: Server, members: int, layout: str, patterns: list[str]) -> float:
    keys = REQUESTS // members
    server.ask("FLUSHALL SYNC")
    for pattern in split(layout):
        server.fill([pattern], keys=keys, members=members if "{m}" in pattern else 1)
    return server.thousands_per_cpu_second(patterns, keys=keys, members=members, fill=1, connections=2, depth=256)


def time_commands(report: Report) -> None:
    results: list[tuple[float, str, float, float]] = []
    with Server("shmdis") as ours, Server("redis") as redis:
        check_coverage([ours, redis])
        for server in (ours, redis):
            server.ask(f'FUNCTION LOAD "{LIBRARY}"')
            digest = server.ask(f'SCRIPT LOAD "{READ}"')
        for members, layout, cases in CASES:
            for case in filter(report.wants, map(str.strip, cases.split("|"))):
                patterns = filled_in(case, read=READ, digest=digest, dump=DUMP)
                rounds = [[measure(server, members, layout, patterns) for server in (ours, redis)]
                          for _ in range(ROUNDS)]
                speed, peer_speed = (max(figures) for figures in zip(*rounds))
                results.append((speed / peer_speed, case, speed, peer_speed))
    report.begin("thousand replies per CPU second", "shmdis", "Redis", "ratio")
    for ratio, case, *speeds in sorted(results)[:WORST]:
        report.add(f"`{case}`", *map(rounded, speeds), f"{ratio:.2f}x")
    if ratios := [ratio for ratio, *_ in results]:
        slower = sum(ratio < 1 for ratio in ratios)
        report.add(f"the median of {len(ratios)}, of which {slower} are slower", "", "",
                   f"{statistics.median(ratios):.2f}x")
