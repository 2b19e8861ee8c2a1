// Clients of `server.js`, on Colyseus's own SDK. It prints a line once all have entered, and
// another with what they saw when the time is up.

import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { Client } from "@colyseus/sdk";

import { SPEED, nextGoal, start } from "./walking.js";

/** @import { Room } from "@colyseus/sdk" */
/** @import { Point } from "./walking.js" */

const { values } = parseArgs({
  options: {
    url: { type: "string", default: "http://127.0.0.1:2567" },
    count: { type: "string", default: "600" },
    // Further clients, which stand still and count whom they see.
    observers: { type: "string", default: "8" },
    side: { type: "string", default: "160" },
    seconds: { type: "string", default: "10" },
  },
});
const [count, observers, side, seconds] = [values.count, values.observers, values.side, values.seconds].map(Number);

/**
 * @param {Room} room
 * @param {Point} at
 */
async function walk(room, at) {
  for (;;) {
    const goal = nextGoal(at, side);
    room.send("move", goal);
    await sleep((Math.hypot(goal.x - at.x, goal.z - at.z) / SPEED) * 1000);
    at = goal;
  }
}

/** @param {object} report */
const print = (report) => process.stdout.write(`${JSON.stringify(report)}\n`);

let [patches, disconnects] = [0, 0];
function skip() {
  patches++;
  return [];
}

const client = new Client(values.url);
/** @type {Room[]} */
const rooms = [];
for (let index = 0; index < observers + count; index++) {
  const room = await client.joinOrCreate("plaza", start(index + 1, side));
  room.onLeave(() => disconnects++);
  // Only observers decode. Otherwise this process would fill a core, and slow the server.
  if (index >= observers) room.serializer.patch = skip;
  rooms.push(room);
}
rooms.forEach((room, index) => index >= observers && walk(room, start(index + 1, side)));
print({ entered: count });

patches = 0;
await sleep(seconds * 1000);
const seen = rooms.slice(0, observers).reduce((sum, room) => sum + room.state.players.size, 0);
print({ visible: seen / observers, updates_per_second: patches / count / seconds, disconnects });
process.exit();
