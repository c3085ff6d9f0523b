import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { eventually, range, url } from "./support.js";

const connection = { url };

// A queue for one test, with its events and a way to start its workers.
async function setUp(t) {
  const name = t.name.replaceAll(" ", "-");
  const closing = (part) => {
    t.after(() => part.close());
    return part;
  };
  const queue = closing(new Queue(name, { connection }));
  const events = closing(new QueueEvents(name, { connection, lastEventId: "0" }));
  await events.waitUntilReady();
  const work = (processor, options) => closing(new Worker(name, processor, { connection, ...options }));
  const completed = (count) => eventually(async () => (await queue.getCompletedCount()) === count);
  return { queue, events, work, completed, closing };
}

const jobs = (count) => range(count).map((data) => ({ name: "job", data: { number: data } }));

test("competing workers run each job once", async (t) => {
  const { queue, work, completed } = await setUp(t);
  const seen = [];
  for (const _ of range(3)) work(async (job) => seen.push(job.data.number), { concurrency: 8 });
  await queue.addBulk(jobs(500));
  await completed(500);
  assert.deepEqual(seen.sort((left, right) => left - right), range(500));
  await eventually(async () => (await queue.getWorkers()).length === 3);
  await queue.obliterate();
  assert.equal(await queue.getCompletedCount(), 0);
});

test("a delayed job waits", async (t) => {
  const { queue, events, work } = await setUp(t);
  work(async () => Date.now());
  const job = await queue.add("job", {}, { delay: 250 });
  assert.ok((await job.waitUntilFinished(events)) >= job.timestamp + 250);
});

test("retries with backoff", async (t) => {
  const { queue, events, work } = await setUp(t);
  work(async (job) => {
    if (job.attemptsMade < 2) throw new Error("not yet");
    return job.attemptsMade;
  });
  const backoff = { type: "exponential", delay: 20 };
  assert.equal(await (await queue.add("job", {}, { attempts: 3, backoff })).waitUntilFinished(events), 2);
  await assert.rejects((await queue.add("job", {}, { attempts: 2, backoff })).waitUntilFinished(events), /not yet/);
  assert.equal(await queue.getFailedCount(), 1);
});

test("priorities", async (t) => {
  const { queue, work, completed } = await setUp(t);
  for (const priority of [2000000, 3, 1, 2]) await queue.add("job", {}, { priority });
  const order = [];
  work(async (job) => order.push(job.opts.priority));
  await completed(4);
  assert.deepEqual(order, [1, 2, 3, 2000000]);
});

test("a flow gathers the results of its children", async (t) => {
  const { queue, events, work, closing } = await setUp(t);
  work(async (job) => Object.values(await job.getChildrenValues()).reduce((sum, value) => sum + value, 1));
  const tree = (depth) => ({ name: "node", queueName: queue.name, children: range(depth).map(() => tree(depth - 1)) });
  const { job } = await closing(new FlowProducer({ connection })).add(tree(3));
  assert.equal(await job.waitUntilFinished(events), 16);
});

test("a rate limit holds across workers", async (t) => {
  const { queue, work, completed } = await setUp(t);
  const start = Date.now();
  for (const _ of range(2)) work(async () => {}, { limiter: { max: 2, duration: 150 } });
  await queue.addBulk(jobs(8));
  await completed(8);
  assert.ok(Date.now() - start >= 3 * 150);
});

test("a stalled job goes to another worker", async (t) => {
  const { queue, events, work } = await setUp(t);
  const job = await queue.add("job", {});
  const stalled = once(events, "stalled");
  assert.equal((await work(null, { lockDuration: 50 }).getNextJob("abandoned")).id, job.id);
  work(async () => "rescued", { stalledInterval: 50, maxStalledCount: 100 });
  assert.equal((await stalled)[0].jobId, job.id);
  assert.equal(await job.waitUntilFinished(events), "rescued");
});

test("events come in order", async (t) => {
  const { queue, events, work } = await setUp(t);
  const seen = [];
  const kinds = ["added", "waiting", "active", "progress", "completed"];
  for (const kind of kinds) events.on(kind, () => seen.push(kind));
  await queue.add("job", {});
  work((job) => job.updateProgress(50));
  await eventually(() => seen.includes("completed"));
  assert.deepEqual(seen, kinds);
});

test("a scheduler repeats a job", async (t) => {
  const { queue, work, completed } = await setUp(t);
  work(async () => {});
  await queue.upsertJobScheduler("tick", { every: 50, limit: 3 });
  await completed(3);
  assert.equal(await queue.getDelayedCount(), 0);
});

test("duplicates are dropped", async (t) => {
  const { queue } = await setUp(t);
  for (const _ of range(3)) await queue.add("job", {}, { deduplication: { id: "same" } });
  assert.equal(await queue.getWaitingCount(), 1);
});
