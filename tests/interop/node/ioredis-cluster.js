// Run by cluster/test_cluster.py: REDIS_URL names one of three hosts, and SHMDIS the program that moves their slots.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import test from "node:test";
import { promisify } from "node:util";
import { Queue, Worker } from "bullmq";
import { Cluster } from "ioredis";
import { eventually, range, url } from "./support.js";

const keys = range(300).map((number) => `key:${number}`);

async function connect(t, options = {}) {
  const client = new Cluster([url], options);
  t.after(() => client.disconnect());
  await once(client, "ready");
  return client;
}

test("keys spread over the hosts, and a slot has transactions and scripts", async (t) => {
  const client = await connect(t, { enableAutoPipelining: true });
  await Promise.all(keys.map((key) => client.set(key, key)));
  assert.deepEqual(await Promise.all(keys.map((key) => client.get(key))), keys);
  const sizes = await Promise.all(client.nodes("master").map((node) => node.dbsize()));
  assert.equal(sizes.filter((size) => size > 0).length, 3);
  assert.deepEqual(await client.multi().incr("{tag}a").incr("{tag}b").exec(), [[null, 1], [null, 1]]);
  assert.equal(await client.eval("return redis.call('INCR', KEYS[1])", 1, "{tag}a"), 2);
});

test("a message reaches a subscriber from every host", async (t) => {
  const [subscriber, client] = [await connect(t), await connect(t)];
  const heard = [];
  subscriber.on("message", (_, message) => heard.push(message));
  await subscriber.subscribe("news");
  await Promise.all(client.nodes("master").map((node, index) => node.publish("news", index)));
  await eventually(() => heard.length === 3);
  assert.deepEqual(heard.sort(), ["0", "1", "2"]);
});

test("counters and a job queue go on while their host is drained", async (t) => {
  const client = await connect(t);
  const queue = new Queue("{jobs}", { connection: client });
  const ran = [];
  const worker = new Worker("{jobs}", async (job) => ran.push(job.data), { connection: client });
  await worker.waitUntilReady();

  const slot = await client.cluster("KEYSLOT", "{jobs}");
  const [, , [, port, id]] = (await client.cluster("SLOTS")).find(([first, last]) => first <= slot && slot <= last);
  let drained = false;
  const drain = promisify(execFile)(process.env.SHMDIS, ["cluster", "drain", id, "--port", port]);
  drain.finally(() => (drained = true));
  let count = 0;
  for (let last = false; !last; ) {
    last = drained;
    await queue.add("job", count++);
    assert.deepEqual(await Promise.all(keys.map((key) => client.incr(`count:${key}`))), keys.map(() => count));
  }
  await drain;
  await eventually(async () => (await queue.getCompletedCount()) === count);
  assert.deepEqual(ran, range(count));
  await worker.close();
  await queue.close();
});
