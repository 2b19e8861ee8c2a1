import assert from "node:assert/strict";
import { test } from "node:test";

import { GRACE_MS, gatewayAt, stage } from "./stage.js";

test("two seconds of silence start a resume with the latest ticket", async () => {
  const { client, peers, time, story } = await stage();
  peers[0].say({ welcome: { ticket: Uint8Array.of(2), grace_ms: GRACE_MS } });
  await time.pass(1900);
  assert.equal(client.status, "playing");
  await time.pass(400);
  assert.equal(client.status, "resuming");
  assert.deepEqual(peers[1].hello, { protocol_version: 2, ticket: Uint8Array.of(2), attempt: 1 });

  peers[0].close("displaced");
  peers[1].admit();
  assert.deepEqual([client.status, client.stats.resumes], ["playing", 1]);
  assert.deepEqual(story, ["entered", "resuming", "resumed", "entered"]);
});

test("a link that speaks again calls the resume off", async () => {
  const { client, peers, time, network, story, play } = await stage();
  network.up = [];
  await time.pass(3000);
  await play(50);
  network.up = ["one"];
  await play(5000);
  assert.deepEqual([peers.length, client.stats.resumes, story], [1, 0, ["entered", "resuming", "resumed"]]);
});

test("neither a frozen page nor a world that is said to be down counts as silence", async () => {
  const { client, peers, time } = await stage();
  time.freeze(60_000);
  await time.pass(100);
  assert.equal(client.status, "playing");
  peers[0].say({ waiting: { message: "the world is loading" } });
  await time.pass(20_000);
  assert.deepEqual([client.status, peers.length], ["waiting", 1]);
});

test("a wait at a border ends when the next region goes on with the view", async () => {
  const { client, peers, story } = await stage();
  peers[0].frame({ left: true, moving: true, crossing: true });
  peers[0].say({ waiting: { message: "the world has not answered" } });
  peers[0].frame({ view: 2, tick: 5, entered: { world: 8, map: "yard", me: 11, tick_hz: 20, former_tick: 130 } });
  assert.deepEqual([client.status, story], ["playing", ["entered", "waiting", "resumed"]]);
});

test("a dead gateway is replaced by one that discovery names, and calls wait for it", async () => {
  const { client, peers, time, network } = await stage();
  network.up = network.named = ["two"];
  peers[0].close("shutting_down");
  const outcome = client.call("Fire");
  await time.pass(1000);
  peers[1].close("try_again");
  await time.pass(1000);
  assert.deepEqual(peers.map(({ address, hello }) => [address, hello.attempt]), [["one", 0], ["two", 1], ["two", 2]]);

  peers[2].admit();
  peers[2].frame({ outcomes: [{ number: 1 }] });
  assert.deepEqual(await outcome, { status: "applied" });
});

test("the standby is dialled first, and discovery is asked only if it fails", async () => {
  for (const [up, expected] of [[["two", "three"], "two"], [["three"], "three"]]) {
    const { peers, time, network } = await stage();
    peers[0].say({ welcome: { ticket: Uint8Array.of(2), grace_ms: GRACE_MS, standby: gatewayAt("two") } });
    Object.assign(network, { up, named: ["three"] });
    peers[0].close("lost");
    await time.pass(100);
    assert.deepEqual(peers.map(({ address }) => address), ["one", expected]);
  }
});

test("a player's host is followed by its successors, and discovery is not asked", async () => {
  const { client, peers, time, network } = await stage();
  const [welcome, moves] = [{ ticket: Uint8Array.of(2), grace_ms: GRACE_MS }, []];
  client.on("host_changed", ({ url }) => moves.push(url));
  peers[0].say({ welcome: { ...welcome, hosts: ["one", "two", "three"].map(gatewayAt), host_url: "http://one" } });
  Object.assign(network, { up: ["stale"], named: ["stale"] });
  peers[0].close("lost");
  await time.pass(1000);
  network.up.push("three");
  await time.pass(3000);
  peers[1].say({ welcome: { ...welcome, host_url: "http://three" } });
  await time.pass(0);
  assert.deepEqual([peers.map(({ address }) => address), moves], [["one", "three"], ["http://three"]]);
});

test("the gateway that was lost is dialled only when discovery names no other that answers", async () => {
  for (const [named, expected] of [[["one", "two"], "two"], [["gone"], "one"], [[], "one"]]) {
    const { peers, time, network } = await stage();
    Object.assign(network, { up: ["one", "two"], named });
    peers[0].close("lost");
    await time.pass(200);
    assert.deepEqual(peers.map(({ address }) => address), ["one", expected]);
  }
});

test("a client gives up when the grace period is over", async () => {
  const { client, peers, time, network } = await stage();
  network.up = [];
  peers[0].close("lost");
  const outcome = client.call("Fire");
  await time.pass(GRACE_MS - 100);
  assert.equal(client.status, "resuming");
  await time.pass(200);
  assert.deepEqual([client.status, (await client.closed).reason, (await outcome).status], ["closed", "lost", "refused"]);
  assert.equal(time.pendingTimers, 0);
});

for (const reason of ["logged_out", "displaced", "kicked", "login_ended", "bad_ticket", "character_refused"]) {
  test(`${reason} is final, on the first connection or on a later one`, async () => {
    for (const isLater of [false, true]) {
      const { client, peers, time } = await stage();
      if (isLater) await time.pass(2500);
      peers.at(-1).close(reason);
      await time.pass(10_000);
      assert.deepEqual([client.status, (await client.closed).reason, peers.length], ["closed", reason, isLater ? 2 : 1]);
    }
  });
}

test("leaving a draining gateway loses no call, and is never shown as resuming", async () => {
  const { client, peers, network, story, play } = await stage();
  network.up = ["one", "two"];
  const inFlight = client.call("Fire");
  peers[0].say({ relocate: { games: [gatewayAt("two")] } });
  await play(500);
  const held = client.call("Ask");
  assert.deepEqual([peers[0].calls.length, peers[1].hello], [1, undefined]);

  peers[0].frame({ outcomes: [{ number: 1 }] });
  peers[1].admit();
  peers[0].close("displaced");
  peers[1].frame({ outcomes: [{ number: 1 }] });
  assert.deepEqual(await Promise.all([inFlight, held]), [{ status: "applied" }, { status: "applied" }]);
  assert.deepEqual(story, ["entered", "resumed", "entered"]);
});
