// A whole Colyseus server: one room in which players walk to their goals on an open square, with a
// StateView for each. It prints its URL, and runs until it is killed.

import process from "node:process";
import { parseArgs } from "node:util";

import { Room, Server } from "@colyseus/core";
import { Encoder, StateView, schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

import { SPEED, TICK_MS } from "./walking.js";

/** @import { Client } from "@colyseus/core" */
/** @import { Point } from "./walking.js" */

const { values } = parseArgs({
  options: {
    port: { type: "string", default: "2567" },
    // `steps` sends each player's place at every tick. `goals` sends it once for each walk.
    send: { type: "string", default: "steps" },
  },
});

/** Evershard's defaults: where a player comes into view, and where it leaves. */
const [NEAR, FAR] = [40, 44];
const TICKS_BETWEEN_RANGE_CHECKS = 4;
Encoder.BUFFER_SIZE = 8 << 20;

const Player = schema(
  { x: t.float32(), z: t.float32(), yaw: t.float32(), goalX: t.float32(), goalZ: t.float32() },
  "Player",
);
const State = schema({ players: t.map(Player).view() }, "State");

/**
 * @typedef {object} Walker
 * @property {number} x
 * @property {number} z
 * @property {Point} goal
 * @property {InstanceType<typeof Player>} player
 * @property {StateView} view
 * @property {boolean[]} sees By the other's index.
 */

/** @extends {Room<{ state: InstanceType<typeof State> }>} */
class Plaza extends Room {
  /** @type {Walker[]} */
  #walkers = [];
  /** @type {Map<string, Walker>} */
  #bySession = new Map();
  #tick = 0;

  onCreate() {
    this.state = new State();
    this.onMessage("move", (client, goal) => this.#move(client, goal));
    this.patchRate = TICK_MS;
    this.setSimulationInterval(() => this.#step(), TICK_MS);
  }

  /**
   * @param {Client} client
   * @param {Point} start
   */
  onJoin(client, { x, z }) {
    const [player, view] = [new Player({ x, z, yaw: 0, goalX: x, goalZ: z }), new StateView()];
    const walker = { x, z, goal: { x, z }, player, view, sees: [] };
    this.state.players.set(client.sessionId, player);
    this.#walkers.push(walker);
    this.#bySession.set(client.sessionId, walker);
    client.view = view;
  }

  /**
   * @param {Client} client
   * @param {Point} goal
   */
  #move(client, goal) {
    const walker = this.#bySession.get(client.sessionId);
    if (!walker) return;
    const { x, z, player } = walker;
    walker.goal = goal;
    if (values.send === "goals") player.assign({ x, z, goalX: goal.x, goalZ: goal.z });
    else player.yaw = Math.atan2(goal.z - z, goal.x - x);
  }

  #step() {
    const walkers = this.#walkers;
    for (const walker of walkers) {
      const [dx, dz] = [walker.goal.x - walker.x, walker.goal.z - walker.z];
      const share = Math.min(1, (SPEED * TICK_MS) / 1000 / Math.sqrt(dx * dx + dz * dz));
      walker.x += dx * share;
      walker.z += dz * share;
      if (values.send !== "steps") continue;
      // Assigning the value that a field has already is not a change.
      walker.player.x = walker.x;
      walker.player.z = walker.z;
    }
    const first = this.#tick++ % TICKS_BETWEEN_RANGE_CHECKS;
    for (let index = first; index < walkers.length; index += TICKS_BETWEEN_RANGE_CHECKS) {
      this.#refreshView(walkers[index]);
    }
  }

  /** @param {Walker} viewer */
  #refreshView({ x, z, view, sees }) {
    this.#walkers.forEach((other, index) => {
      const [was, dx, dz] = [sees[index] ?? false, other.x - x, other.z - z];
      sees[index] = dx * dx + dz * dz <= (was ? FAR * FAR : NEAR * NEAR);
      if (sees[index] && !was) view.add(other.player);
      if (was && !sees[index]) view.remove(other.player);
    });
  }
}

const server = new Server({ transport: new WebSocketTransport(), greet: false });
server.define("plaza", Plaza);
await server.listen(Number(values.port), "127.0.0.1");
process.stdout.write(`${JSON.stringify({ url: `http://127.0.0.1:${values.port}` })}\n`);
