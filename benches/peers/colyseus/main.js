// The plaza on @colyseus/schema, with the flags and JSON keys of `evershard bench plaza`.
// Deciding who sees what, and telling the library, is not timed.

import process from "node:process";
import { parseArgs } from "node:util";

import { Plaza } from "./plaza.js";
import { Room } from "./room.js";

const { values } = parseArgs({
  options: {
    entities: { type: "string", default: "1000" },
    clients: { type: "string", default: "1000" },
    "warm-up": { type: "string", default: "60" },
    ticks: { type: "string", default: "400" },
  },
});

/**
 * @param {keyof typeof values} flag
 * @returns {number}
 */
function count(flag) {
  const value = Number(values[flag]);
  if (!Number.isInteger(value) || value < 1) throw new Error(`--${flag} must be 1 or more`);
  return value;
}

const [entities, clients] = [count("entities"), count("clients")];
const [warmUp, ticks] = [count("warm-up"), count("ticks")];
if (clients > entities) throw new Error("--clients cannot be more than --entities");

const room = new Room(new Plaza(entities, clients), clients);
const total = { cpu: 0, wall: 0, worst: 0, bytes: 0, visible: 0 };
for (let tick = 0; tick < warmUp + ticks; tick++) {
  room.refreshInterest(tick);
  const [cpuStart, wallStart] = [process.cpuUsage(), process.hrtime.bigint()];
  const patches = room.tick();
  const wall = Number(process.hrtime.bigint() - wallStart) / 1e6;
  const { user, system } = process.cpuUsage(cpuStart);
  room.check(patches[0]);
  if (tick < warmUp) continue;
  total.cpu += (user + system) / 1e3;
  total.wall += wall;
  total.worst = Math.max(total.worst, wall);
  total.bytes += patches.reduce((sum, patch) => sum + patch.length, 0);
  total.visible += room.visible;
}
const report = {
  cpu_ms_per_tick: total.cpu / ticks,
  wall_ms_per_tick: total.wall / ticks,
  worst_tick_ms: total.worst,
  bytes_per_client_tick: total.bytes / ticks / clients,
  visible: total.visible / ticks / clients,
  rss_mb: process.memoryUsage.rss() / 1e6,
};
process.stdout.write(`${JSON.stringify(report)}\n`);
