import { jsonOf } from "../protobuf/json.js";
import { tidy } from "../protobuf/scalars.js";
import { clamp, f32 } from "../terrain/point.js";
import { TAU, wrapTurn } from "./motion.js";
import { blendOrientation } from "./orientation.js";

/** @import { Terrain } from "../terrain/seam.js" */
/** @import { Pose, Value } from "../types.js" */
/** @import { Motion } from "./motion.js" */

/**
 * The latest that a client has heard of a component: its protobuf, and the bytes that a patch applies to.
 * @typedef {{ tick: number, bytes: Uint8Array | null, sent: Uint8Array | null, isKept?: boolean }} Version
 */

/** How many motions are kept, for drawing an entity slightly in the past. */
const KEPT_MOTIONS = 8;

/** A client's copy of an entity. */
export class Entity {
  /** @type {Record<string, Value | undefined>} */
  components = {};
  #view;
  #spawned;
  #motionTick = 0;
  /**
   * Oldest first, and empty if it has no position.
   * @type {Motion[]}
   */
  #motions = [];
  /**
   * By component id. A removal is remembered, so that no late value undoes it.
   * @type {Map<number, Version>}
   */
  #versions = new Map();

  /**
   * @param {string} id
   * @param {number} spawned
   * @param {{ tick: number, walls: Terrain }} view
   */
  constructor(id, spawned, view) {
    this.id = id;
    this.#spawned = spawned;
    this.#view = view;
  }

  get motion() {
    return this.#motions.at(-1);
  }

  get waypoints() {
    return this.motion?.course?.waypoints ?? [];
  }

  get pose() {
    return this.poseAt(this.#view.tick);
  }

  /**
   * @param {number} tick
   * @returns {Pose | null}
   */
  poseAt(tick) {
    const current = this.#motions.findLastIndex((motion) => motion.tick <= tick);
    if (current < 0) return this.#motions[0] ? { ...this.#motions[0].pose } : null;
    const [motion, next] = [this.#motions[current], this.#motions[current + 1]];
    if (motion.course || !next) return motion.poseAt(tick, this.#view.walls);
    // A long gap means that it stood still, and moved only at the end.
    const gap = Math.max(next.tick - motion.tick, 1);
    const moving = gap > KEPT_MOTIONS ? 1 : gap;
    return blend(motion.pose, next.pose, clamp((tick - motion.tick - gap) / moving + 1, 0, 1));
  }

  /**
   * Anything older is about the last occupant of its slot.
   * @param {number} tick
   */
  existedAt(tick) {
    return this.#spawned <= tick;
  }

  /**
   * After a crossing, gives its components the new region's ids. Returns the old ids of those that have none.
   * @param {(id: number) => number | undefined} newId
   */
  renumber(newId) {
    const known = [...this.#versions].filter(([, { bytes }]) => bytes);
    this.#versions.clear();
    for (const [id, version] of known) {
      const renumbered = newId(id);
      if (renumbered !== undefined) this.#versions.set(renumbered, { ...version, isKept: true });
    }
    return known.map(([id]) => id).filter((id) => newId(id) === undefined);
  }

  /** The ids of the components that it has from before a crossing. */
  get keptComponents() {
    return [...this.#versions].filter(([, { isKept }]) => isKept).map(([id]) => id);
  }

  /**
   * The region that the client has crossed into gives it a slot.
   * @param {number} tick
   */
  spawnAgain(tick) {
    [this.#spawned, this.#motionTick] = [tick, 0];
  }

  /**
   * Returns whether it was news.
   * @param {Motion | null} motion
   * @param {number} tick
   */
  setMotion(motion, tick) {
    if (tick <= this.#motionTick) return false;
    this.#motionTick = tick;
    if (!motion) return this.#motions.splice(0).length > 0;
    if (this.motion?.equals(motion)) return false;
    if (this.#motions.push(motion) > KEPT_MOTIONS) this.#motions.shift();
    return true;
  }

  /**
   * Notes a component's bytes, or its removal. Returns whether it was news.
   * @param {number} id
   * @param {Version} version
   */
  setVersion(id, version) {
    const { tick, bytes } = version;
    const { tick: knownTick, bytes: known } = this.#versions.get(id) ?? { tick: 0, bytes: null };
    if (tick < knownTick) return false;
    this.#versions.set(id, version);
    if (!bytes || !known) return bytes !== known;
    return bytes.length !== known.length || bytes.some((byte, index) => byte !== known[index]);
  }

  /** @param {number} id */
  bytesOf(id) {
    return this.#versions.get(id)?.bytes;
  }

  /**
   * A component's bytes as the world sent them, if they are of this tick.
   * @param {number} id
   * @param {number} tick
   */
  asSent(id, tick) {
    const known = this.#versions.get(id);
    return known?.tick === tick ? known.sent : null;
  }

  /**
   * Drops a component whatever its tick. Returns whether it had a value.
   * @param {number} id
   * @param {number} tick
   */
  dropVersion(id, tick) {
    const known = this.#versions.get(id);
    if (known) this.#versions.set(id, { tick, bytes: null, sent: null });
    return Boolean(known?.bytes);
  }

  toJSON() {
    const { id, pose, components } = this;
    const placed = pose && {
      Position: { x: tidy(pose.x), y: tidy(pose.y), z: tidy(pose.z) },
      Facing: { yaw: tidy(pose.yaw) },
      ...(pose.orientation && { Orientation: Object.fromEntries(Object.entries(pose.orientation).map(([part, it]) => [part, tidy(it)])) }),
      ...(pose.flying && { Flying: {} }),
    };
    return { id, components: { ...placed, ...jsonOf(components) } };
  }
}

/**
 * @param {Pose} from
 * @param {Pose} to
 * @param {number} share
 */
function blend(from, to, share) {
  /** @type {(axis: "x" | "y" | "z") => number} */
  const between = (axis) => f32(from[axis] + (to[axis] - from[axis]) * share);
  const turn = wrapTurn(to.yaw - from.yaw + TAU / 2) - TAU / 2;
  const pose = { ...to, x: between("x"), y: between("y"), z: between("z"), yaw: wrapTurn(from.yaw + turn * share) };
  if (from.orientation && to.orientation) pose.orientation = blendOrientation(from.orientation, to.orientation, share);
  return pose;
}
