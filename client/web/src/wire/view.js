import { WireError } from "../errors.js";
import { NavMesh } from "../mesh/mesh.js";
import { readDescriptors } from "../protobuf/descriptors.js";
import { jsonOf } from "../protobuf/json.js";
import { Grid } from "../terrain/grid.js";
import { applyDeltas } from "./delta.js";
import { Entity } from "./entity.js";
import { unpack } from "./packed.js";
import { readBody } from "./packet.js";
import { Schema, shortName } from "./schema.js";

/** @import { Shape } from "../mesh/shape.js" */
/** @import { Area, Value } from "../types.js" */
/** @import { Entered, ListedSchema, Patch, SentTable } from "./protocol.js" */
/** @import { WorldEvent } from "./viewer.js" */

/** @typedef {{ tiles?: ConstructorParameters<typeof Grid>[0], shape?: Shape }} Ground With neither, an open plane. */

/** No view holds more entities, which bounds what a server can make a client allocate. */
const MAX_SLOTS = 1 << 20;
const BLOCKS = "evershard.builtin.Blocks";

/** What one client sees of one world. */
export class View {
  /** @type {Map<string, Entity>} */
  entities = new Map();
  schema = new Schema();
  /** @type {Map<string, Value[]>} */
  tables = new Map();
  /** @type {Map<number, Entity>} */
  #slots = new Map();
  /**
   * Those from before a crossing, until the new region has sent them again.
   * @type {Set<Entity>}
   */
  #kept = new Set();
  /** Added to the region's ticks, so that the view's go on across a crossing. */
  tickOffset = 0;
  #events;

  /**
   * @param {Entered} entered
   * @param {Ground} ground
   * @param {number} tick
   * @param {WorldEvent[]} events Where it reports its changes.
   */
  constructor(entered, ground, tick, events) {
    this.world = String(entered.world);
    this.map = entered.map;
    this.me = String(entered.me);
    this.tick = tick;
    this.tickHz = entered.tick_hz;
    this.speed = entered.speed;
    this.followsTeleport = entered.teleported;
    this.teleportFailure = entered.teleport_failure || null;
    this.portals = entered.portals.map(({ dest_map: destMap, y, rise, ...area }) => ({ ...area, ...(ground.shape && { y, rise }), destMap }));
    const { grid, mesh, terrain } = layersOf(ground, this.portals);
    this.grid = grid;
    this.mesh = mesh;
    this.terrain = terrain;
    this.#events = events;
  }

  /** The terrain without obstacles. */
  get walls() {
    return this.mesh ?? this.grid;
  }

  /** @param {Ground} ground Another part of the map. */
  setGround(ground) {
    Object.assign(this, layersOf(ground, this.portals));
    for (const { id, components } of this.entities.values()) {
      if (components.Blocks) this.terrain.obstacles.set(id, /** @type {Area} */ (components.Blocks));
    }
    this.#events.push(["terrain", {}]);
  }

  /** @param {string | number} id */
  entity(id) {
    return this.entities.get(String(id));
  }

  toJSON() {
    const { world, map, tick, me } = this;
    const entities = [...this.entities.values()].sort((one, other) => Number(one.id) - Number(other.id));
    return { world, map, tick, me, entities: entities.map((entity) => entity.toJSON()) };
  }

  /** @param {number} tick */
  hearOf(tick) {
    this.tick = Math.max(this.tick, tick);
  }

  /**
   * Goes on in another region, whose tick `worldTick` is the last one's `former_tick`.
   * @param {Entered} entered
   * @param {number} worldTick
   * @param {ListedSchema | undefined} listed
   */
  cross({ world, former_tick: formerTick }, worldTick, listed) {
    const [tick, before] = [Math.max(Number(formerTick) + this.tickOffset, this.tick + 1), this.schema];
    [this.world, this.tickOffset, this.schema] = [String(world), tick - worldTick, new Schema(listed)];
    this.#slots.clear();
    this.#kept = new Set(this.entities.values());
    /** @type {(id: number) => string} */
    const nameOf = (id) => before.component(id)?.name ?? "";
    for (const entity of this.#kept) {
      for (const id of entity.renumber((id) => this.schema.componentId(nameOf(id)))) this.#remove(entity, nameOf(id), tick);
    }
    if (!this.schema.isSameAs(before)) this.#events.push(["schema", {}]);
  }

  /**
   * The region has sent all that the client is to see there.
   * @param {number} tick
   */
  dropKept(tick) {
    for (const entity of this.#kept) this.#drop(entity, tick);
    this.#kept.clear();
    for (const entity of this.#slots.values()) for (const id of entity.keptComponents) this.#setComponent(entity, id, null, tick);
  }

  /**
   * @param {ListedSchema} listed
   * @param {number} tick
   */
  setSchema(listed, tick) {
    const unlisted = this.schema.componentsMissingFrom(listed);
    const before = new Set(this.schema.components.map((component) => JSON.stringify(component)));
    this.schema = new Schema(listed);
    // A script's new version may give a component other fields, and leave its bytes as they are.
    const reshaped = listed.components.filter((_, index) => !before.has(JSON.stringify(this.schema.components[index])));
    for (const entity of this.#slots.values()) {
      for (const { id, name } of reshaped) {
        const bytes = entity.bytesOf(id);
        if (bytes) this.#decode(entity, name, bytes, tick);
      }
      for (const { id, name } of unlisted) if (entity.dropVersion(id, tick)) this.#remove(entity, name, tick);
    }
    this.#events.push(["schema", {}]);
  }

  /** @param {SentTable} table */
  setTable({ name, row_type: rowType, descriptors, rows: encoded }) {
    const type = readDescriptors(descriptors).get(rowType);
    if (!type) throw new WireError(`the table ${name} does not describe its rows`);
    const rows = encoded.map((row) => type.decode(row));
    if (JSON.stringify(jsonOf(rows)) === JSON.stringify(jsonOf(this.tables.get(name) ?? ""))) return;
    this.tables.set(name, rows);
    this.#events.push(["table", { name, rows }]);
  }

  /**
   * @param {number} slot
   * @param {string} id
   * @param {number} tick
   */
  spawn(slot, id, tick) {
    const known = this.entities.get(id);
    if (slot >= MAX_SLOTS || this.#slots.has(slot) || (known && !this.#kept.delete(known))) {
      throw new WireError(`entity ${id} cannot take slot ${slot}`);
    }
    if (known) {
      this.#slots.set(slot, known);
      return known.spawnAgain(tick);
    }
    const entity = new Entity(id, tick, this);
    this.#slots.set(slot, entity);
    this.entities.set(id, entity);
    this.#events.push(["spawned", { entity: id, tick }]);
  }

  /**
   * @param {number} slot
   * @param {number} tick
   */
  despawn(slot, tick) {
    const entity = this.#slots.get(slot);
    if (!entity) return;
    this.#slots.delete(slot);
    this.#drop(entity, tick);
  }

  /**
   * @param {Entity} entity
   * @param {number} tick
   */
  #drop(entity, tick) {
    this.entities.delete(entity.id);
    this.terrain.obstacles.set(entity.id, null);
    this.#events.push(["despawned", { entity: entity.id, tick }]);
  }

  /**
   * Applies whatever in `body` is newer than what the view has, so it may be applied twice.
   * @param {Uint8Array} body
   * @param {number} tick
   */
  apply(body, tick) {
    readBody(
      body,
      tick - this.tickOffset,
      (slot, motion) => {
        if (motion) motion.tick += this.tickOffset;
        const entity = this.#slots.get(slot);
        if (entity?.existedAt(tick) && entity.setMotion(motion, tick)) {
          this.#events.push(["moved", { entity: entity.id, tick }]);
        }
      },
      (slot, id, packed) => {
        const entity = this.#slots.get(slot);
        if (entity?.existedAt(tick)) this.#setComponent(entity, id, packed, tick);
      },
    );
  }

  /**
   * Skips a patch whose base the view lacks: something newer has overtaken that.
   * @param {Patch} patch
   * @param {number} tick
   */
  patch({ slot, component, age, deltas }, tick) {
    if (age < 1 || age > tick) throw new WireError("a patch has no base");
    const entity = this.#slots.get(slot);
    const base = entity?.asSent(component, tick - Number(age));
    if (entity && base) this.#setComponent(entity, component, applyDeltas(base, deltas), tick);
  }

  /**
   * @param {Entity} entity
   * @param {number} id
   * @param {Uint8Array | null} packed
   * @param {number} tick
   */
  #setComponent(entity, id, packed, tick) {
    const component = this.schema.component(id);
    if (!component) return;
    const bytes = packed && unpack(component.packed, packed);
    const sent = packed && component.packed.length > 0 ? packed.slice() : bytes;
    if (entity.setVersion(id, { tick, bytes, sent })) this.#decode(entity, component.name, bytes, tick);
  }

  /**
   * @param {Entity} entity
   * @param {string} fullName
   * @param {Uint8Array | null} bytes
   * @param {number} tick
   */
  #decode(entity, fullName, bytes, tick) {
    const value = bytes && this.schema.decode(fullName, bytes, this.#events);
    if (fullName === BLOCKS) this.terrain.obstacles.set(entity.id, /** @type {Area | null} */ (value ?? null));
    if (!value) return this.#remove(entity, fullName, tick);
    const name = shortName(fullName);
    entity.components[name] = value;
    this.#events.push(["changed", { entity: entity.id, name, value, tick }]);
  }

  /**
   * @param {Entity} entity
   * @param {string} fullName
   * @param {number} tick
   */
  #remove(entity, fullName, tick) {
    const name = shortName(fullName);
    if (!entity.components[name]) return;
    delete entity.components[name];
    this.#events.push(["removed", { entity: entity.id, name, tick }]);
  }
}

/**
 * @param {Ground} ground
 * @param {readonly Area[]} portals
 */
function layersOf({ tiles, shape }, portals) {
  return {
    grid: new Grid(tiles, portals),
    mesh: shape ? new NavMesh(shape) : null,
    terrain: shape ? new NavMesh(shape, portals) : new Grid(tiles, portals),
  };
}
