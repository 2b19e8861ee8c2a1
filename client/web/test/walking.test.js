// The walking vectors: on a mesh, this client has to come to the server's bits.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { fromHex } from "../src/hex.js";
import { readMesh } from "../src/mesh/data.js";
import { NavMesh } from "../src/mesh/mesh.js";
import { Shape } from "../src/mesh/shape.js";
import { tidy } from "../src/protobuf/scalars.js";
import { Prediction } from "../src/smoothing/prediction.js";
import { checkPath, findRoute, steer } from "../src/terrain/seam.js";
import { advance } from "../src/terrain/step.js";
import { Motion } from "../src/wire/motion.js";

const scenes = JSON.parse(readFileSync(new URL("../../../tests/vectors/walking.json", import.meta.url)));

const pointOf = ([x, y, z]) => ({ x, y, z });
const pointsOf = (text) => text && text.split(", ").map((it) => pointOf(it.split(" ").map((number) => Math.fround(number) + 0)));
const plain = (points) => (points?.length === 0 ? "" : points && points.map(({ x, y, z }) => pointOf([x + 0, y + 0, z + 0])));

/** As it is decoded from the wire. */
function boxOf(text) {
  const [[x, y, z], [width, rise, height]] = pointsOf(text).map((it) => Object.values(it).map(tidy));
  return { x, y, z, width, rise, height };
}

function terrainOf({ mesh, portal, obstacles }) {
  const terrain = new NavMesh(new Shape(readMesh(fromHex(mesh, "the mesh"))), [boxOf(portal)]);
  terrain.obstacles.set("gone", { x: 5, y: 0, z: 5, width: 9, height: 9 });
  for (const obstacle of obstacles) terrain.obstacles.set(obstacle, boxOf(obstacle));
  terrain.obstacles.set("gone", null);
  return terrain;
}

for (const [number, scene] of scenes.entries()) {
  test(`routes, paths and steering in scene ${number} are the server's`, () => {
    const terrain = terrainOf(scene);
    for (const written of scene.cases) {
      const expected = Object.fromEntries(Object.entries(written).map(([key, text]) => [key, pointsOf(text)]));
      const [[from], [to], [direction]] = [expected.from, expected.to, expected.direction];
      const route = findRoute(terrain, from, to);
      const actual = {
        route,
        after_5_m: [advance(from, route ?? [to], 5).position],
        straight: checkPath(terrain, from, [to]),
        steered: [Array.from({ length: 40 }).reduce((at) => steer(terrain, at, direction, Math.fround(0.7)), from)],
      };
      for (const key in actual) assert.deepEqual(plain(actual[key]), expected[key], `${key} from ${written.from}`);
    }
  });
}

test("a predicted walk climbs, and without a height it keeps to its storey", () => {
  const terrain = new NavMesh(new Shape(readMesh(fromHex(scenes[0].mesh, "the mesh"))), []);
  const prediction = new Prediction(terrain, 0.25, new Motion(0, { x: 9, y: 0, z: 4, yaw: 0 }));
  prediction.handleMove(0, {}, { to: { x: 9, y: 3, z: 4 } });
  assert.equal(prediction.pose(0, 200).y, 3);
  prediction.handleMove(200, {}, { to: { x: 9, z: 8 } });
  assert.deepEqual(plain([prediction.pose(0, 400)]), [{ x: 9, y: 3, z: 8 }]);
});
