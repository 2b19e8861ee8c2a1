import assert from "node:assert/strict";
import { test } from "node:test";

import { Clock } from "../src/smoothing/clock.js";
import { Prediction } from "../src/smoothing/prediction.js";
import { Grid } from "../src/terrain/grid.js";
import { findRoute } from "../src/terrain/route.js";
import { steer } from "../src/terrain/step.js";
import { Motion } from "../src/wire/motion.js";

const near = (actual, expected, margin = 1e-4) =>
  assert.ok(Math.abs(actual - expected) <= margin, `${actual} is not ${expected}`);

/** Reads a clock every 10 ms for 10 s. Tick n is at 50n ms, and its packet takes `lagOf(n)` ms. */
function follow(lagOf) {
  const [clock, readings] = [new Clock(lagOf(0), 0, 20, 100), []];
  for (let [now, newest] = [lagOf(0), 0]; now <= 10_000; now += 10) {
    while ((newest + 1) * 50 + lagOf(newest + 1) <= now) clock.handleTick(now, ++newest, 100);
    readings.push({ now, newest, ...clock.read(now) });
  }
  return readings;
}

test("on a steady link, the clock has the world's tick, and shows 1.5 behind the newest packet", () => {
  const { server, shown, acting } = follow(() => 50).at(-1);
  near(server, 200);
  near(shown, 199 - 1.5);
  near(acting, 200.5);
});

test("with jitter, what is shown has arrived already", () => {
  const settled = follow((tick) => 50 + ((tick * 37) % 120)).filter(({ now }) => now > 3000);
  assert.deepEqual(settled.filter(({ shown, newest }) => shown > newest || shown < newest - 8), []);
});

test("when the lag jumps, no hand jumps or turns back", () => {
  const readings = follow((tick) => (tick < 40 ? 50 : 1050)).slice(10);
  for (const hand of ["server", "shown", "acting"]) {
    const steps = readings.slice(1).map((reading, index) => reading[hand] - readings[index][hand]);
    assert.deepEqual(steps.filter((step) => step <= 0 || step > 0.4), [], hand);
  }
  near(readings.at(-1).server, 180, 0.5);
});

/** A character at (1.5, 1.5) that walks 0.25 a tick. Column 5 of its map is a wall, but for the last row. */
function predict() {
  const grid = new Grid({ width: 8, height: 4, blocked: Uint8Array.of(0x20, 0x20, 0x20, 0) });
  return { grid, prediction: new Prediction(grid, 0.25, standing(100, 1.5)) };
}

const standing = (tick, x) => new Motion(tick, { x, y: 0, z: 1.5, yaw: 0 });

test("a move is followed at once, round a wall", () => {
  const { grid, prediction } = predict();
  prediction.handleMove(100, {}, { to: { x: 7.5, z: 0.5 } });
  const trail = Array.from({ length: 60 }, (_, ticks) => prediction.pose(0, 100 + ticks));
  near(Math.hypot(trail[4].x - 1.5, trail[4].z - 1.5), 1);
  assert.ok(trail.every((pose) => grid.isFree(pose)) && trail.some(({ z }) => z > 3));
  assert.deepEqual([trail.at(-1).x, trail.at(-1).z], [7.5, 0.5]);
});

test("a move that the view does not reflect yet is replayed on the server's motion", () => {
  const { prediction } = predict();
  const [go, stop] = [{}, {}];
  prediction.handleMove(100, go, { direction: { x: 1, z: 0 } });
  prediction.handleMove(108, stop, {});
  const startedLater = new Motion(101, standing(101, 1.5).pose, { speed: 0.25, direction: { x: 1, z: 0 } });
  prediction.handleMotion(1000, 110, startedLater, (call) => call === stop);
  near(prediction.pose(1000, 110).x, 3.5);
  near(prediction.pose(1250, 115).x, 3.25);
});

test("a refused move fades back in 250 ms", () => {
  const { prediction } = predict();
  const call = {};
  prediction.handleMove(100, call, { direction: { x: 1, z: 0 } });
  prediction.handleRefusal(1000, 104, call);
  assert.deepEqual([1000, 1125, 1250].map((now) => prediction.pose(now, 104).x), [2.5, 2, 1.5]);
});

test("an error of more than 20 ticks' travel is shown as a jump", () => {
  const { prediction } = predict();
  prediction.handleMotion(1000, 101, standing(101, 7.5), () => false);
  assert.equal(prediction.pose(1000, 101).x, 7.5);
});

test("a move that cannot be followed makes the character stand", () => {
  const moves = [{ to: { x: 5.5, z: 0.5 } }, { waypoints: [{ x: 7.5, z: 1.5 }] }, { direction: { x: NaN, z: 0 } }];
  for (const move of moves) {
    const { prediction } = predict();
    prediction.handleMove(100, {}, move);
    assert.deepEqual(prediction.pose(0, 120), standing(100, 1.5).pose);
  }
});

test("a route keeps off portals as the server's does", () => {
  const route = (z, height, from, to) => {
    const grid = new Grid({ width: 8, height: 4, blocked: new Uint8Array(4) }, [{ x: 3, z, width: 1, height }]);
    return findRoute(grid, from, to);
  };
  const [west, middle, east] = [0.5, 3.5, 7.5].map((x) => ({ x, z: 0.5 }));
  assert.deepEqual(route(0, 2, west, east), [{ x: 2.5, z: 2.5 }, { x: 4.5, z: 2.5 }, east]);
  assert.deepEqual(route(0, 2, west, middle), [middle]);
  assert.deepEqual(route(0, 2, middle, east), [east]);
  assert.deepEqual(route(-9, 99, west, east), [east]);
});

test("a route on a plane goes round an obstacle as the server's does", () => {
  const grid = new Grid();
  grid.obstacles.set("door", { x: -3.5, z: -1, width: 1, height: 4 });
  const [from, to] = [0.5, -7.5].map((x) => ({ x, z: -0.5 }));
  assert.deepEqual(findRoute(grid, from, to), [{ x: -2.5, z: 1.5 }, { x: -4.5, z: 1.5 }, to]);
  assert.deepEqual(steer(grid, from, { x: -1, z: 0 }, 9), { x: -2.9375, z: -0.5 });
});

test("a door that closes stops the own character, though its course leads on", () => {
  const { grid, prediction } = predict();
  const course = new Motion(101, standing(101, 1.5).pose, { speed: 0.25, direction: { x: 1, z: 0 } });
  prediction.handleMotion(0, 101, course, () => false);
  near(prediction.pose(1000, 111).x, 4);
  grid.obstacles.set("door", { x: 3.5, z: 2, width: 1, height: 4 });
  prediction.handleMotion(1000, 102, course, () => false);
  near(prediction.pose(2000, 111).x, 2.9375);
});
