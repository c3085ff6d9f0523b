import assert from "node:assert/strict";
import test from "node:test";
import { RateLimiterRedis } from "rate-limiter-flexible";
import Redlock from "redlock";
import { ioredis, range } from "./support.js";

test("Redlock excludes others", async (t) => {
  await Promise.all(range(4).map(async () => {
    const client = ioredis(t);
    const redlock = new Redlock([client], { retryCount: -1, retryDelay: 2, retryJitter: 2 });
    for (const _ of range(20)) {
      const lock = await redlock.lock(["first", "second"], 60000);
      await client.set("n", Number(await client.get("n")) + 1);
      await (await lock.extend(60000)).unlock();
    }
  }));
  assert.deepEqual(await ioredis(t).mget("n", "first", "second"), ["80", null, null]);
});

test("rate-limiter-flexible allows exactly its points", async (t) => {
  const limiters = range(4).map(() => new RateLimiterRedis({ storeClient: ioredis(t), points: 25, duration: 600 }));
  const outcomes = await Promise.allSettled(range(100).map((number) => limiters[number % 4].consume("user")));
  const refusals = outcomes.filter(({ status }) => status === "rejected");
  assert.equal(refusals.length, 75);
  assert.ok(refusals.every(({ reason }) => reason.msBeforeNext > 0));
});
