// Where an entity is and where it is going. docs/reference/protocol.md has the record's layout.

import { WireError } from "../errors.js";
import { f32, isSamePoint, point } from "../terrain/point.js";
import { steer } from "../terrain/seam.js";
import { advance } from "../terrain/step.js";
import { unpackOrientation } from "./orientation.js";

/** @import { Reader } from "../protobuf/reader.js" */
/** @import { Terrain } from "../terrain/seam.js" */
/** @import { Point, Pose } from "../types.js" */

export const TAU = f32(2 * Math.PI);
/** Twice as long as a world leaves a course without renewing it. */
const LONGEST_STEER_TICKS = 200;
const STEPS_A_TILE = 64;
/** A first byte from here on holds flags. */
const YAW_STEPS = 240;
/** These come before the flags. */
const [FLIES, ORIENTED] = [253, 254];
const [WIDE, HEIGHT, WALKS, STEERS, NOWHERE] = [1, 2, 4, 8, 255];
/** Added to the count of waypoints if they have heights. */
const CLIMBS = 128;

/**
 * Waypoints to walk, or a direction to steer in.
 * @typedef {{ speed: number, waypoints?: Point[], direction?: Point }} Course
 */

/** A pose at one tick, and the course from there. */
export class Motion {
  /**
   * Where steering leads by each whole tick. Every drawn frame asks again.
   * @type {{ terrain: Terrain, points: Point[] } | undefined}
   */
  #trail;

  /**
   * @param {number} tick
   * @param {Pose} pose
   * @param {Course | null} course Null if it stands, or moves in a way that cannot be foreseen.
   */
  constructor(tick, pose, course = null) {
    this.tick = tick;
    this.pose = pose;
    this.course = course;
  }

  /**
   * Reads one record, from a packet of `tick`. Null means that the entity has no position.
   * @param {Reader} reader
   * @param {number} tick
   */
  static read(reader, tick) {
    let first = reader.byte();
    /** @type {Pick<Pose, "flying" | "orientation">} */
    const extras = {};
    if (first === FLIES) [extras.flying, first] = [true, reader.byte()];
    if (first === ORIENTED) [extras.orientation, first] = [unpackOrientation(reader.u16() | (reader.u16() << 16)), reader.byte()];
    if (first === NOWHERE) return null;
    const [flags, yaw] = first >= YAW_STEPS ? [first - YAW_STEPS, reader.byte()] : [0, first];
    const axis = () => (flags & WIDE ? reader.signedVarint() : reader.u16());
    let [x, z] = [axis(), axis()];
    let y = flags & HEIGHT ? reader.signedVarint() : 0;
    const pose = { x: restore(x), y: restore(y), z: restore(z), yaw: f32(f32(yaw / YAW_STEPS) * TAU), ...extras };
    if (!(flags & (WALKS | STEERS))) return new Motion(tick, pose);

    const [since, speed] = [reader.varint(), readFinite(reader)];
    if (!(flags & WALKS)) {
      return new Motion(since, pose, { speed, direction: point(readFinite(reader), readFinite(reader)) });
    }
    const count = reader.byte();
    const waypoints = Array.from({ length: count & ~CLIMBS }, () => {
      x = (x + reader.signedVarint()) | 0;
      z = (z + reader.signedVarint()) | 0;
      if (!(count & CLIMBS)) return point(restore(x), restore(z));
      y = (y + reader.signedVarint()) | 0;
      return { x: restore(x), y: restore(y), z: restore(z) };
    });
    return new Motion(since, pose, { speed, waypoints });
  }

  /**
   * Where the course leads by `tick`.
   * @param {number} tick
   * @param {Terrain} terrain
   * @returns {Pose}
   */
  poseAt(tick, terrain) {
    const { pose, course } = this;
    const ticks = f32(Math.max(tick - this.tick, 0));
    if (course?.waypoints) {
      const { waypoints, speed } = course;
      const { position, reached } = advance(pose, waypoints, f32(speed * ticks));
      const leg = Math.min(reached, waypoints.length - 1);
      const [from, to] = [waypoints[leg - 1] ?? pose, waypoints[leg] ?? pose];
      return moved(pose, position, point(to.x - from.x, to.z - from.z));
    }
    if (course?.direction) {
      // Tick by tick, as the world does it: sliding depends on the size of the step.
      const { direction, speed } = course;
      const followed = Math.min(ticks, LONGEST_STEER_TICKS);
      if (this.#trail?.terrain !== terrain) this.#trail = { terrain, points: [pose] };
      const [whole, trail] = [Math.floor(followed), this.#trail.points];
      while (trail.length <= whole) trail.push(steer(terrain, trail[trail.length - 1], direction, speed));
      return moved(pose, steer(terrain, trail[whole], direction, f32(speed * (followed - whole))), direction);
    }
    return { ...pose };
  }

  /** @param {Motion} other */
  equals(other) {
    /** @type {(motion: Motion) => Point[]} */
    const pointsOf = ({ pose, course }) => [pose, ...(course?.direction ? [course.direction] : (course?.waypoints ?? []))];
    if (this.tick !== other.tick || this.course?.speed !== other.course?.speed) return false;
    const [mine, theirs] = [pointsOf(this), pointsOf(other)];
    return (
      this.pose.y === other.pose.y &&
      this.pose.yaw === other.pose.yaw &&
      this.pose.flying === other.pose.flying &&
      JSON.stringify(this.pose.orientation) === JSON.stringify(other.pose.orientation) &&
      !this.course?.direction === !other.course?.direction &&
      mine.length === theirs.length &&
      mine.every((at, index) => isSamePoint(at, theirs[index]))
    );
  }
}

/**
 * The same angle, from 0 to a full turn.
 * @param {number} radians
 */
export function wrapTurn(radians) {
  const rest = f32(radians) % TAU;
  return rest < 0 ? f32(rest + TAU) : rest;
}

/**
 * At `position`, at the same height unless that has one, and turned towards `direction` unless that is zero.
 * @param {Pose} pose
 * @param {Point} position
 * @param {Point} direction
 */
function moved({ y, yaw, ...rest }, position, { x, z }) {
  return { ...rest, x: position.x, y: position.y ?? y, z: position.z, yaw: x === 0 && z === 0 ? yaw : wrapTurn(Math.atan2(z, x)) };
}

/** @param {number} steps */
function restore(steps) {
  return f32(steps) / STEPS_A_TILE;
}

/** @param {Reader} reader */
function readFinite(reader) {
  const float = reader.f32();
  if (!Number.isFinite(float)) throw new WireError("a number is not finite");
  return float;
}
