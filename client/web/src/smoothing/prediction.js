import { distance3d, f32, isFinitePoint } from "../terrain/point.js";
import { checkPath, findRoute } from "../terrain/seam.js";
import { Motion } from "../wire/motion.js";

/** @import { Terrain } from "../terrain/seam.js" */
/** @import { Point } from "../types.js" */
/** @import { Call } from "../wire/calls.js" */

/** How long a correction takes to disappear. */
const BLEND_MS = 250;
/** An error of more ticks' travel than this is a jump, such as through a portal, and is shown as one. */
const LONGEST_BLEND_TICKS = 20;
/**
 * How long an applied move is replayed while the motion stays as it was: its packet may be lost,
 * or its route may be waiting for its turn.
 */
const LINGER_MS = 300;
/** Past this many unanswered moves, the oldest are no longer replayed. */
const MAX_MOVES = 128;
const AXES = /** @type {const} */ (["x", "y", "z"]);

/**
 * What a player tells the character. With none of these, to stand.
 * @typedef {{ to?: Point, waypoints?: Point[], direction?: Point }} Move
 */

/**
 * Where the own character is at the acting tick: the server's latest motion, and on top of it the
 * moves that it does not reflect yet.
 */
export class Prediction {
  #terrain;
  /** That of the obstacles which the prediction has taken into account. */
  #revision;
  #speed;
  #confirmed;
  #predicted;
  /** @type {{ call: Call, move: Move, tick: number, appliedAt?: number }[]} */
  #moves = [];
  /** What was drawn less what should have been, and when. */
  #error = { x: 0, y: 0, z: 0, since: 0 };

  /**
   * @param {Terrain} terrain
   * @param {number} speed In tiles a tick. It serves until a motion tells another.
   * @param {Motion} confirmed
   */
  constructor(terrain, speed, confirmed) {
    this.#terrain = terrain;
    this.#revision = terrain.obstacles.revision;
    this.#speed = confirmed.course?.speed ?? Math.fround(speed);
    this.#confirmed = confirmed;
    this.#predicted = copyOf(confirmed);
  }

  /**
   * Takes a move that the player makes at the acting `tick`.
   * @param {number} tick
   * @param {Call} call
   * @param {Move} move
   */
  handleMove(tick, call, move) {
    this.#turn(tick, move);
    if (this.#moves.push({ call, move, tick }) > MAX_MOVES) this.#moves.shift();
  }

  /**
   * Takes back a move that the world refused.
   * @param {number} now
   * @param {number} tick
   * @param {Call} call
   */
  handleRefusal(now, tick, call) {
    const index = this.#moves.findIndex((made) => made.call === call);
    if (index < 0) return;
    this.#moves.splice(index, 1);
    this.#reconcile(now, tick);
  }

  /**
   * Takes the view's motion, after anything has arrived.
   * @param {number} now
   * @param {number} tick
   * @param {Motion} motion
   * @param {(call: Call) => boolean} isAheadOfView
   */
  handleMotion(now, tick, motion, isAheadOfView) {
    const [changed, unconfirmed] = [!motion.equals(this.#confirmed), this.#moves.length];
    this.#moves = this.#moves.filter(
      (made) => isAheadOfView(made.call) || (!changed && now < (made.appliedAt ??= now) + LINGER_MS),
    );
    if (!changed && this.#moves.length === unconfirmed && this.#revision === this.#terrain.obstacles.revision) return;
    this.#confirmed = motion;
    this.#reconcile(now, tick);
  }

  /**
   * Takes the view's terrain, which is another object once the character has walked far on a large map.
   * @param {number} now
   * @param {number} tick
   * @param {Terrain} terrain
   */
  handleTerrain(now, tick, terrain) {
    if (terrain !== this.#terrain) this.#reconcile(now, tick, terrain);
  }

  /**
   * The pose to draw at `now`, when the acting tick is `tick`.
   * @param {number} now
   * @param {number} tick
   */
  pose(now, tick) {
    const pose = this.#predicted.poseAt(tick, this.#terrain);
    const share = Math.max(1 - (now - this.#error.since) / BLEND_MS, 0);
    const [x, y, z] = AXES.map((axis) => f32(pose[axis] + this.#error[axis] * share));
    const blended = { ...pose, x, y, z };
    return this.#terrain.isFree(blended) ? blended : pose;
  }

  /**
   * @param {number} now
   * @param {number} tick
   */
  #reconcile(now, tick, terrain = this.#terrain) {
    const drawn = this.pose(now, tick);
    this.#terrain = terrain;
    this.#speed = this.#confirmed.course?.speed ?? this.#speed;
    this.#predicted = copyOf(this.#confirmed);
    this.#revision = this.#terrain.obstacles.revision;
    for (const made of this.#moves) this.#turn(made.tick, made.move);
    const right = this.#predicted.poseAt(tick, this.#terrain);
    const isJump = distance3d(drawn, right) > this.#speed * LONGEST_BLEND_TICKS;
    const [x, y, z] = AXES.map((axis) => (isJump ? 0 : f32(drawn[axis] - right[axis])));
    this.#error = { x, y, z, since: now };
  }

  /**
   * Follows a move from `tick`. One that cannot be followed makes it stand, as in the world.
   * @param {number} tick
   * @param {Move} move
   */
  #turn(tick, { to, waypoints: asked, direction }) {
    const [terrain, speed] = [this.#terrain, this.#speed];
    const pose = this.#predicted.poseAt(tick, terrain);
    // Only the server has what a flyer can hit.
    if (pose.flying) return;
    const waypoints = to ? findRoute(terrain, pose, { y: pose.y, ...to }) : asked && checkPath(terrain, pose, asked);
    const steered = direction && isFinitePoint(direction) ? { speed, direction } : null;
    this.#predicted = new Motion(tick, pose, waypoints ? { speed, waypoints } : steered);
  }
}

/**
 * A motion remembers where steering has led on one terrain, whose obstacles may have changed since.
 * @param {Motion} motion
 */
function copyOf({ tick, pose, course }) {
  return new Motion(tick, pose, course);
}
