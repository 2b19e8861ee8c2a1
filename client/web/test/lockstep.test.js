// The follower of a lockstep match, where a real server cannot easily be brought: takeovers, gaps and uploads.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { digest } from "../src/lockstep/digest.js";
import { Follower } from "../src/lockstep/follower.js";
import { Inbox } from "../src/lockstep/inbox.js";

/** A simulation whose state is every input so far. */
function load(bytes) {
  if (bytes[0] === 255) throw new Error("no such state");
  const inputs = [...bytes];
  return { inputs, step: (_, operations) => inputs.push(...operations.flatMap(({ data }) => [...data])), save: () => Uint8Array.from(inputs) };
}

const frames = (feed, first, inputs, more) => ({
  ...{ feed, first, history: 1000 + first + inputs.length - 1, seat: 0, inputs_sealed: 0, hashes_taken: 0, ...more },
  frames: inputs.map((input) => ({ operations: [{ seat: 0, input: Uint8Array.of(input) }] })),
});

/** A follower of match 7, which has been sent `state` and the frames 1 and 2. */
function following(state = []) {
  const calls = [];
  const session = {
    lockstep: new Inbox(),
    view: { schema: { callable: () => true } },
    call: (name, value) => calls.push({ name: name.split(".").at(-1), ...value }),
  };
  const game = new Follower(session, load);
  const hear = (name, value) => assert.ok(session.lockstep.offer(["rpc", { name: `Lockstep${name}`, value }]));
  const sync = (feed, more) => hear("Sync", { feed, match_id: 7, input_delay: 3, snapshot_every: 2, cause: "RESYNC_CAUSE_NEW_MATCH", ...more });
  const steps = () => {
    const taken = [];
    for (let step; (step = game.tryStep()); ) taken.push(`${step.kind} ${step.reason ?? step.frame}`);
    return taken;
  };
  sync(1, { snapshot: { frame: 0, state: Uint8Array.from(state) }, frames: frames(1, 1, [10, 20]) });
  return { game, calls, hear, sync, steps, enter: () => session.lockstep.offer(["entered", {}]) };
}

test("a digest is the start of the SHA-256, at every length round a block's end", () => {
  for (const length of [...Array(200).keys(), 70_000]) {
    const bytes = Uint8Array.from({ length }, (_, at) => at * 37 + length);
    assert.equal(digest(bytes), createHash("sha256").update(bytes).digest().readBigUInt64LE());
  }
});

test("frames run once and in order, whatever is repeated, late, early or of another feed", () => {
  const { game, hear, steps } = following();
  for (const sent of [frames(1, 4, [99]), frames(9, 3, [99]), frames(1, 2, [20, 30]), frames(1, 1, [10])]) hear("Frames", sent);
  hear("Backlog", { frames: frames(1, 4, [40]) });
  assert.deepEqual(steps(), ["resynced 0", "ran 1", "ran 2", "ran 3", "ran 4"]);
  assert.deepEqual(game.state.inputs, [10, 20, 30, 40]);
});

test("inputs and hashes are repeated until they are taken, and too many inputs are refused", () => {
  const { game, calls, hear, steps } = following();
  assert.throws(() => game.submit(Uint8Array.of(1)), /no seat/);
  steps();
  assert.deepEqual([1, 2].map((input) => game.submit(Uint8Array.of(input))), [5, 5]);
  hear("Frames", frames(1, 3, [], { inputs_sealed: 1, hashes_taken: 1 }));
  steps();
  const [inputs, hashes] = [[{ frame: 5, data: Uint8Array.of(2) }], [digest(Uint8Array.of(10, 20))]];
  assert.deepEqual(calls.at(-1), { name: "LockstepReport", feed: 1, received: 2, first_input: 2, inputs, first_hash: 2, hashes });
  assert.throws(() => game.submit(new Uint8Array(513)), /limit is 512/);
  for (let count = 1; count < 64; count++) game.submit(Uint8Array.of(0));
  assert.throws(() => game.submit(Uint8Array.of(0)), /still waiting/);
});

test("in a fresh view nothing runs until the server has compared histories", () => {
  const { game, calls, hear, sync, steps, enter } = following();
  steps();
  hear("Frames", frames(1, 3, [30]));
  enter();
  assert.deepEqual(steps(), []);
  assert.deepEqual(calls.at(-1), { name: "LockstepFollow", feed: 2, match_id: 7, frame: 3, history: 1003 });
  sync(2, { snapshot: { frame: 2, state: Uint8Array.of(10, 20) }, frames: frames(2, 3, [31]) });
  assert.deepEqual(steps(), ["resynced 2", "ran 3"]);
  assert.deepEqual(game.state.inputs, [10, 20, 31]);
});

test("a checkpoint is uploaded in parts, of which the last is short", () => {
  const { calls, hear, steps } = following(Array((32 << 10) - 2).fill(1));
  steps();
  for (const frame of [2, 1]) hear("SnapshotWanted", { feed: 1, frame });
  steps();
  const parts = calls.filter(({ name }) => name === "LockstepSnapshotPart");
  assert.deepEqual(parts.map(({ frame, data }) => [frame, data.length]), [[2, 32 << 10], [2, 0], [1, 0]]);
});

test("a state that does not load is reported, and a closed follower stops its feed", () => {
  const { game, calls, steps } = following([255]);
  assert.deepEqual([steps(), game.state], [["failed no such state"], null]);
  game.close();
  assert.deepEqual(calls.at(-1), { name: "LockstepFollow" });
});
