import { setTimeout as sleep } from "node:timers/promises";
import Redis from "ioredis";
import { createClient } from "redis";

export const url = process.env.REDIS_URL;

// The test's own timeout ends a wait in vain.
export async function eventually(probe) {
  while (!(await probe())) await sleep(10);
}

export const range = (count) => [...Array(count).keys()];

// These clients are closed when the test ends.

export function ioredis(t, options = {}) {
  const client = new Redis(url, options);
  t.after(() => client.disconnect());
  return client;
}

export async function nodeRedis(t, options = {}) {
  const client = await createClient({ url, ...options }).connect();
  t.after(() => client.destroy());
  return client;
}
