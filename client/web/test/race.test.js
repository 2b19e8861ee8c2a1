import assert from "node:assert/strict";
import { test } from "node:test";

import { firstSuccess } from "../src/race.js";
import { VirtualTime } from "./virtual-time.js";

/** Races attempts that the test settles. Each is in `started` once it has begun. */
function race(count, rules = {}) {
  const [time, started, discarded] = [new VirtualTime(), [], []];
  const attempt = (signal) => new Promise((resolve, reject) => started.push({ signal, resolve, reject }));
  const discard = (late) => discarded.push(late);
  const result = firstSuccess(Array(count).fill(attempt), { time, headStart: 500, discard, ...rules });
  return { time, started, discarded, result: result.catch((error) => `failed: ${error.message}`) };
}

test("an attempt that hangs costs its head start, and its late success is discarded", async () => {
  const { time, started, discarded, result } = race(3);
  await time.pass(499);
  assert.equal(started.length, 1);
  await time.pass(1);
  started[1].resolve("second");
  assert.equal(await result, "second");
  assert.ok(started[0].signal.aborted);

  started[0].resolve("first");
  await time.pass(5000);
  assert.deepEqual([started.length, discarded], [2, ["first"]]);
});

test("a failure starts the next attempt at once, and the error has every failure", async () => {
  const { time, started, result } = race(2, { timeout: 9000 });
  started[0].reject(new Error("one"));
  await time.pass(0);
  started[1].reject(new Error("two"));
  assert.equal(await result, "failed: one; two");
  assert.equal(time.pendingTimers, 0);
});

test("a slow attempt still wins after the later ones have failed", async () => {
  const { time, started, result } = race(2);
  await time.pass(500);
  started[1].reject(new Error("two"));
  await time.pass(5000);
  started[0].resolve("first");
  assert.equal(await result, "first");
});

test("it gives up when its timeout ends, or when it is told to", async () => {
  const patient = race(1, { timeout: 3000 });
  await patient.time.pass(3000);
  assert.equal(await patient.result, "failed: no answer came in time");

  const stop = new AbortController();
  const stopped = race(2, { signal: stop.signal });
  stop.abort();
  await stopped.time.pass(3000);
  assert.match(await stopped.result, /^failed/);
  assert.deepEqual(stopped.started.map(({ signal }) => signal.aborted), [true]);
});
