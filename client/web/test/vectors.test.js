// The wire test vectors, which the Rust client passes too. Their README has the format.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";

import { fromHex, toHex } from "../src/hex.js";
import { jsonOf } from "../src/protobuf/json.js";
import { Viewer } from "../src/wire/viewer.js";

const FOLDER = new URL("../../../tests/vectors/", import.meta.url);
const TOLERANCE = 1e-5;
const DEEDS = { acknowledge: "acknowledge", log_out: "logOut", disconnect: "handleDisconnect", close: "handleClose" };

const read = (path) => JSON.parse(readFileSync(new URL(path, FOLDER), "utf8"));
const tilesOf = ({ width, height }) => Array.from({ length: width * height }, (_, at) => [at % width, Math.floor(at / width)]);
const bytesOf = (hex) => fromHex(hex.replaceAll(" ", ""), "a vector");

function act(viewer, calls, step) {
  if ("frame" in step) viewer.handleFrame(bytesOf(step.frame));
  else if ("datagram" in step) viewer.handleDatagram(bytesOf(step.datagram));
  else if ("call" in step) calls.push(viewer.call(step.call.name, step.call.value, step.call.seen_tick));
  else viewer[DEEDS[step.do]]();
}

function takeSent(viewer) {
  const sent = [];
  for (let next; (next = viewer.pollTransmit()); ) sent.push({ lane: next.lane, bytes: toHex(next.bytes) });
  return sent;
}

function takeEvents(viewer, calls) {
  return viewer.takeEvents().flatMap(([event, { call, outcome, value, ...rest }]) => {
    if (event !== "outcome") return { event, ...rest, ...(event === "rpc" && { value: jsonOf(value) }) };
    return outcome.status === "sent" ? [] : { event, call: calls.indexOf(call) + 1, ...jsonOf(outcome) };
  });
}

function observe(viewer, calls, step) {
  const { view } = viewer;
  const componentsOf = (id) => (view.entity(id) ? jsonOf(view.entity(id).components) : null);
  const observers = {
    sent: () => takeSent(viewer),
    events: () => takeEvents(viewer, calls),
    view: () => view.toJSON(),
    components: () => Object.fromEntries(Object.keys(step.components).map((id) => [id, componentsOf(id)])),
    poses: () => step.poses.map(({ entity, tick }) => ({ entity, tick, pose: view.entity(entity).poseAt(tick) })),
    obstructed: () => tilesOf(view.grid).filter((at) => view.terrain.isBlocked(...at) && !view.grid.isBlocked(...at)),
    ahead: () => calls.flatMap((call, index) => (viewer.isAheadOfView(call) ? index + 1 : [])),
    losing: () => viewer.isLosingPackets,
  };
  return Object.fromEntries(Object.keys(step).map((key) => [key, observers[key]()]));
}

/** `actual`, with the expected number wherever its own is near enough. */
function snapped(actual, expected) {
  if (typeof actual === "number" && typeof expected === "number" && !Number.isInteger(expected)) {
    return Math.abs(actual - expected) <= TOLERANCE * Math.abs(expected) ? expected : actual;
  }
  if (typeof actual !== "object" || actual === null) return actual;
  if (Array.isArray(actual)) return actual.map((item, index) => snapped(item, expected?.[index]));
  return Object.fromEntries(Object.entries(actual).map(([key, item]) => [key, snapped(item, expected?.[key])]));
}

function run(steps) {
  const [viewer, calls] = [new Viewer(), []];
  for (const step of steps) {
    if (step.malformed) return assert.throws(() => act(viewer, calls, step), { name: "WireError" });
    act(viewer, calls, step);
    const expected = { sent: [], events: [], ...step };
    for (const key of ["says", "frame", "datagram", "call", "do"]) delete expected[key];
    expected.sent = expected.sent.map(({ lane, bytes }) => ({ lane, bytes: toHex(bytesOf(bytes)) }));
    const after = step.says ?? step.do ?? step.call?.name;
    assert.deepEqual({ after, ...snapped(observe(viewer, calls, expected), expected) }, { after, ...expected });
  }
}

for (const file of readdirSync(new URL("cases", FOLDER))) {
  for (const { name, opening = true, steps } of read(`cases/${file}`)) {
    test(`${file}: ${name}`, () => run([...(opening ? read("opening.json") : []), ...steps]));
  }
}
