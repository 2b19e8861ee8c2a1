import assert from "node:assert/strict";
import { test } from "node:test";

import { stage } from "./stage.js";

const entering = (view, map) => ({
  view,
  entered: { world: 8, map, me: 11, tick_hz: 20, teleported: view > 1 },
  spawns: [{ id: 11 }],
  state: Uint8Array.of(1, 0, 0, 1, 0, 64, 0, 64, 0),
});

test("a client acknowledges five times a second, and ten while packets are lost", async () => {
  const { peers, play } = await stage();
  const acksIn = async (ms, isLost) => {
    const before = peers[0].heard.length;
    await play(ms, isLost);
    return peers[0].heard.length - before;
  };
  const oneInTen = (tick) => tick % 10 === 3;
  await play(1000);
  assert.equal(await acksIn(4000), 20);
  await play(1000, oneInTen);
  const hurried = await acksIn(4000, oneInTen);
  assert.ok(hurried >= 36 && hurried <= 44, `${hurried} in 4 s`);
  await play(2000);
  assert.equal(await acksIn(4000), 20);
});

test("the last packet before a pause is acknowledged without another", async () => {
  const { peers, play, time } = await stage();
  await play(1100);
  await time.pass(200);
  assert.equal(peers[0].heard.at(-1).ack.packet, 22);
});

test("a request resolves to its typed reply, or says why there is none", async () => {
  const { client, peers } = await stage();
  const requests = [1, 2, 3, 4].map((topic) => client.request("Ask", { topic }).catch(({ reason }) => reason));
  const reply = Uint8Array.of(0x0a, 2, 0x6f, 0x6b);
  peers[0].frame({ lane: 1, outcomes: [{ number: 1, reply }, { number: 2, refusal: "no" }, { number: 3 }] });
  peers[0].close("kicked");
  assert.deepEqual(await Promise.all(requests), [{ text: "ok" }, "refused", "no_reply", "unknown"]);
});

test("an unreliable call ends as sent, and a call past a limit is refused", async () => {
  const { client, peers } = await stage();
  assert.deepEqual(await client.call("Aim", { angle: 1 }), { status: "sent" });
  assert.match((await client.call("Say", { text: "x".repeat(61 << 10) })).message, /the limit is 61440/);
  for (let made = 0; made < 4096; made++) client.call("Fire");
  assert.match((await client.call("Fire")).message, /4096 calls are still unanswered/);
  assert.equal(peers[0].calls.length, 4097);
});

test("a call names the tick that the player is looking at", async () => {
  const { client, peers, play } = await stage();
  await play(2000);
  client.call("Fire");
  assert.equal(client.view.tick, 140);
  assert.ok([138, 139].includes(peers[0].calls[0].seen_tick));
});

test("a teleport fails if it is superseded, leads elsewhere or outlasts the connection", async () => {
  const { client, peers } = await stage();
  const failure = (map) => client.enter(map).catch(({ name, reason }) => `${name} ${reason}`);
  const schema = enterSchema();
  peers[0].frame({ schema });
  const [first, second] = [failure("belt"), failure("wreck")];
  peers[0].frame({ outcomes: [{ number: 1 }, { number: 2 }], left: true });
  peers[0].frame({ ...entering(2, "harbor"), schema });
  const third = failure("belt");
  peers[0].close("kicked");
  assert.deepEqual(await Promise.all([first, second, third]), [
    "CallFailed superseded",
    "CallFailed elsewhere",
    "Closed kicked",
  ]);
});

test("neither a reload nor another world of the same map is taken for an arrival", async () => {
  const { client, peers } = await stage();
  const [schema, problems] = [enterSchema(), []];
  client.on("problem", ({ message }) => problems.push(message));
  peers[0].frame({ ...entering(2, "wreck"), schema });
  for (const [view, how] of [
    [3, { teleported: false }],
    [4, { world: 9, teleport_failure: "it was full" }],
  ]) {
    await new Promise(setImmediate);
    const failure = client.enter("wreck").catch(({ reason }) => reason);
    peers[0].frame({ outcomes: [{ number: 1 }] });
    const frame = entering(view, "wreck");
    peers[0].frame({ ...frame, entered: { ...frame.entered, ...how }, schema });
    assert.equal(await failure, "elsewhere");
  }
  assert.deepEqual(problems, ["it was full"]);
});

function enterSchema() {
  const field = (number, ...bytes) => [number * 8 + 2, bytes.length, ...bytes];
  const text = (number, words) => field(number, ...Buffer.from(words));
  const string = (number, name) => field(2, ...text(1, name), 0x18, number, 0x20, 1, 0x28, 9);
  const enter = field(4, ...text(1, "Enter"), ...string(1, "map"), ...string(2, "party"));
  const descriptors = Uint8Array.from(field(1, ...text(2, "evershard.builtin"), ...enter));
  return { descriptors, rpcs: [{ id: 1, name: "evershard.builtin.Enter", accepted: true }] };
}

test("a value that does not fit the schema is a problem, and the client plays on", async () => {
  const { client, peers } = await stage();
  const problems = [];
  client.on("problem", (problem) => problems.push(problem));
  peers[0].frame({ tick: 101, state: Uint8Array.of(0, 0, 0, 2, 3, 0x0a, 1, 0xff) });
  assert.deepEqual(problems, [{ kind: "schema", message: "a Name does not fit the world's schema" }]);
  assert.deepEqual([client.status, client.view.entity(11).components], ["playing", {}]);
});

test("a malformed packet closes the client for good, and leaves no timer", async () => {
  const { client, peers, time, story } = await stage();
  peers[0].connection.receive({ datagram: Uint8Array.of(1, 1) });
  assert.equal((await client.closed).reason, "protocol_violation");
  assert.deepEqual([story, time.pendingTimers], [["entered", "closed"], 0]);
});

test("a listener may throw, stop listening or close the client, and the others still hear all in order", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const { client, peers, time } = await stage();
  const heard = [];
  const stop = client.on("despawned", () => {
    stop();
    client.close();
    throw new Error("a bug in the game");
  });
  client.on("despawned", ({ entity }) => heard.push(entity));
  client.on("closed", ({ reason }) => heard.push(reason));
  peers[0].frame({ despawns: [0, 1] });
  await time.pass(0);
  assert.deepEqual([heard, logged.mock.callCount()], [["11", "12", "unspecified"], 1]);
  assert.throws(() => client.on("change", () => {}), /there is no event "change"/);
});

test("a vetoed logout rejects with the game's reason, and another can follow", async () => {
  const { client, peers } = await stage();
  const vetoed = client.logOut();
  peers[0].frame({ lane: 1, problems: [{ kind: 3, message: "in combat" }] });
  await assert.rejects(vetoed, { name: "CallFailed", reason: "refused", message: "in combat" });
  const allowed = client.logOut();
  peers[0].close("logged_out");
  await allowed;
  assert.equal(peers[0].heard.filter((message) => message.log_out).length, 2);
});

test("the schema describes components and RPCs, and gives templates", async () => {
  const { schema } = (await stage()).client.view;
  const fields = [{ name: "topic", type: "uint32", repeated: false }];
  assert.deepEqual(schema.components.map(({ name }) => name), ["Name", "Hull", "Gauge", "Team"]);
  assert.deepEqual(schema.rpcs[3], { name: "Ask", fields, accepted: true, unreliable: false, channel: 0, reply: "Answer" });
  assert.deepEqual(schema.template("Gauge"), { heat: 0, fuel: 0, label: "", tilt: 0 });
});

test("the stats have the round trip and the traffic", async () => {
  const { client, peers, time, play } = await stage();
  await time.pass(40);
  peers[0].say({ pong: peers[0].ping });
  await play(2500);
  const { roundTripMs, statePackets, bytesReceivedPerSecond } = client.stats;
  assert.deepEqual([roundTripMs, statePackets], [40, 50]);
  assert.ok(bytesReceivedPerSecond >= 160 && bytesReceivedPerSecond <= 190, "20 packets of 8 or 9 bytes");
});
