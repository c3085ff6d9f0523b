import assert from "node:assert/strict";
import test from "node:test";
import { eventually, nodeRedis } from "./support.js";

test("typed replies in a transaction", async (t) => {
  const client = await nodeRedis(t);
  const replies = await client.multi()
    .hSet("hash", { field: "value" }).hGetAll("hash")
    .zAdd("ranks", { value: "a", score: 1.5 }).zRangeWithScores("ranks", 0, -1)
    .exec();
  assert.deepEqual(JSON.parse(JSON.stringify(replies)), [1, { field: "value" }, 1, [{ value: "a", score: 1.5 }]]);
});

test("client-side caching", async (t) => {
  const writer = await nodeRedis(t);
  const cached = await nodeRedis(t, { RESP: 3, clientSideCache: { ttl: 0, maxEntries: 0 } });
  const becomes = (value) => eventually(async () => (await cached.get("key")) === value);
  assert.deepEqual([await cached.get("key"), await cached.get("key")], [null, null]);
  assert.match(await writer.info("commandstats"), /cmdstat_get:calls=1,/);
  await writer.set("key", "direct");
  await becomes("direct");
  await writer.eval("redis.call('SET', 'key', 'scripted')");
  await becomes("scripted");
  await writer.pExpire("key", 100);
  await becomes(null);
  await writer.set("key", "last");
  await becomes("last");
  await writer.flushDb();
  await becomes(null);
});
