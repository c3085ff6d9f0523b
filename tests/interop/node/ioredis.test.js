import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { eventually, ioredis, range } from "./support.js";

test("automatic pipelining keeps order and bytes", async (t) => {
  const client = ioredis(t, { enableAutoPipelining: true });
  const counts = await Promise.all(range(5000).map(() => client.incr("n")));
  assert.deepEqual(counts, range(5001).slice(1));
  const bytes = Buffer.from(range(300000));
  await client.set("bytes", bytes);
  assert.deepEqual(await client.getBuffer("bytes"), bytes);
});

test("transactions", async (t) => {
  const [client, other] = [ioredis(t), ioredis(t)];
  const [set, push, get] = await client.multi().set("k", "v").lpush("k", "x").get("k").exec();
  assert.deepEqual([set, get], [[null, "OK"], [null, "v"]]);
  assert.match(push[0].message, /^WRONGTYPE/);
  await assert.rejects(client.multi().call("set", "k").exec(), /EXECABORT/);
  await client.watch("k");
  await other.set("k", "changed");
  assert.equal(await client.multi().del("k").exec(), null);
});

test("a defined command outlives SCRIPT FLUSH", async (t) => {
  const client = ioredis(t, { keyPrefix: "app:" });
  client.defineCommand("add", { numberOfKeys: 1, lua: "return {KEYS[1], redis.call('INCRBY', KEYS[1], ARGV[1])}" });
  assert.deepEqual(await client.add("sum", 2), ["app:sum", 2]);
  await client.script("FLUSH");
  assert.deepEqual(await client.add("sum", 3), ["app:sum", 5]);
});

test("scanStream finds every key", async (t) => {
  const client = ioredis(t, { db: 1 });
  const keys = range(3000).map((number) => `key:${number}`);
  await client.mset(keys.flatMap((key) => [key, 1]));
  const batches = await client.scanStream({ match: "key:*", count: 100 }).toArray();
  assert.deepEqual(new Set(batches.flat()), new Set(keys));
});

test("a killed subscriber subscribes again and hears of an expiry", async (t) => {
  const [client, subscriber] = [ioredis(t), ioredis(t)];
  const channel = "__keyevent@0__:expired";
  await client.config("SET", "notify-keyspace-events", "Ex");
  await subscriber.subscribe(channel);
  const reconnected = once(subscriber, "ready");
  assert.equal(await client.client("KILL", "TYPE", "pubsub"), 1);
  await reconnected;
  await eventually(async () => (await client.publish(channel, "probe")) === 1);
  const heard = [];
  subscriber.on("message", (_, key) => heard.push(key));
  await client.set("brief", 1, "PX", 20);
  await eventually(() => heard.includes("brief"));
});

test("monitor", async (t) => {
  const client = ioredis(t);
  await client.ping();
  const monitor = await client.monitor();
  t.after(() => monitor.disconnect());
  const [[, words]] = await Promise.all([once(monitor, "monitor"), client.set("seen", "two words")]);
  assert.deepEqual(words, ["set", "seen", "two words"]);
});
