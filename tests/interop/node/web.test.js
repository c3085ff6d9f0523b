import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";
import { createAdapter, createShardedAdapter } from "@socket.io/redis-adapter";
import { RedisStore } from "connect-redis";
import express from "express";
import session from "express-session";
import { Server } from "socket.io";
import { io } from "socket.io-client";
import { eventually, nodeRedis, range } from "./support.js";

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("connect-redis shares a session between two sites", async (t) => {
  const stores = await Promise.all(range(2).map(async () => new RedisStore({ client: await nodeRedis(t) })));
  const sites = await Promise.all(stores.map((store) => listen(t, createServer(express()
    .use(session({ store, secret: "test", resave: false, saveUninitialized: false }))
    .get("/", ({ session }, response) => response.json(session.visits = (session.visits ?? 0) + 1))))));
  const first = await fetch(sites[0]);
  assert.equal(await first.json(), 1);
  const headers = { cookie: first.headers.get("set-cookie").split(";")[0] };
  assert.equal(await (await fetch(sites[1], { headers })).json(), 2);
  assert.equal(await stores[0].length(), 1);
  await stores[0].clear();
  assert.equal(await (await fetch(sites[1], { headers })).json(), 1);
});

for (const adapter of [createAdapter, createShardedAdapter]) {
  test(`socket.io reaches another server's client through ${adapter.name}`, async (t) => {
    const [near, far] = await Promise.all(range(2).map(async () =>
      new Server(createServer(), { adapter: adapter(await nodeRedis(t), await nodeRedis(t)) })));
    const client = io(await listen(t, far.httpServer), { transports: ["websocket"] });
    await once(client, "connect");
    await eventually(async () => (await near.of("/").adapter.serverCount()) === 2);
    assert.deepEqual((await near.fetchSockets()).map(({ id }) => id), [client.id]);
    near.emit("news", { text: "hello" });
    assert.deepEqual(await once(client, "news"), [{ text: "hello" }]);
    client.close();
  });
}
