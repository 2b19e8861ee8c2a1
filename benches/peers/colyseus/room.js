// The plaza as a Colyseus room's state, with a StateView for each client.

import { Decoder, Encoder, StateView, schema, t } from "@colyseus/schema";

import { distance } from "./plaza.js";

const TICKS_BETWEEN_RANGE_CHECKS = 4;
/** Every client's patch of a tick goes through one buffer, and the first is the largest. */
const BUFFER_BYTES_PER_CLIENT = 8192;

const Entity = schema(
  { x: t.float32(), y: t.float32(), z: t.float32(), yaw: t.float32() },
  "Entity",
);
const State = schema({ entities: t.map(Entity).view() }, "State");

export class Room {
  /**
   * @param {import("./plaza.js").Plaza} plaza
   * @param {number} clients
   */
  constructor(plaza, clients) {
    this.plaza = plaza;
    const state = new State();
    Encoder.BUFFER_SIZE = (clients + 1) * BUFFER_BYTES_PER_CLIENT;
    this.encoder = new Encoder(state);
    this.entities = plaza.walkers.map(({ x, z, yaw }, index) => {
      const entity = new Entity({ x, y: 0, z, yaw });
      state.entities.set(String(index), entity);
      return entity;
    });
    this.clients = Array.from({ length: clients }, () => ({
      view: new StateView(),
      sees: new Uint8Array(plaza.walkers.length),
    }));
    /** How many entities all the views hold together. */
    this.visible = 0;
    /** The first client, which is a real one. */
    this.witness = new Decoder(new State());
    this.witness.decode(this.encoder.encodeAll());
    this.encoder.discardChanges();
  }

  /** @param {number} tick */
  refreshInterest(tick) {
    const { walkers, near, far } = this.plaza;
    this.clients.forEach(({ view, sees }, client) => {
      if (tick > 0 && (client + tick) % TICKS_BETWEEN_RANGE_CHECKS !== 0) return;
      walkers.forEach((other, index) => {
        const inRange = Number(distance(walkers[client], other) <= (sees[index] ? far : near));
        if (inRange === sees[index]) return;
        this.visible += inRange - sees[index];
        sees[index] = inRange;
        if (inRange) view.add(this.entities[index]);
        else view.remove(this.entities[index]);
      });
    });
  }

  /** @returns {Uint8Array[]} Each client's patch. */
  tick() {
    this.plaza.walkers.forEach((walker, index) => {
      this.plaza.step(walker);
      const entity = this.entities[index];
      entity.x = walker.x;
      entity.z = walker.z;
      // Assigning the value that a field has already is not a change.
      entity.yaw = walker.yaw;
    });
    const cursor = { offset: 0 };
    this.encoder.encode(cursor);
    const shared = cursor.offset;
    const patches = this.clients.map(({ view }) => this.encoder.encodeView(view, shared, cursor));
    this.encoder.discardChanges();
    return patches;
  }

  /** @param {Uint8Array} patch The first client's. */
  check(patch) {
    this.witness.decode(patch);
    this.plaza.checkView((entity) => this.witness.state.entities.get(String(entity)));
  }
}
