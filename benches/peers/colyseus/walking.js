// What the whole server's players do, which is what `evershard bots --behaviour walk` does.

/** @typedef {{ x: number, z: number }} Point */

export const TICK_MS = 50;
/** In metres a second. */
export const SPEED = 4;
/** How far away a goal may be, along each axis. */
const REACH = 10;
const PLASTIC_RATIO = 1.324717957;

/**
 * The same sequence as in `scatter.luau`.
 * @param {number} arrival
 * @param {number} side
 * @returns {Point}
 */
export function start(arrival, side) {
  /** @param {number} ratio */
  const along = (ratio) => 1 + ((0.5 + arrival / ratio) % 1) * (side - 2);
  return { x: along(PLASTIC_RATIO), z: along(PLASTIC_RATIO ** 2) };
}

/**
 * @param {Point} from
 * @param {number} side
 * @returns {Point} The centre of another tile nearby.
 */
export function nextGoal(from, side) {
  /** @param {number} axis */
  const near = (axis) => Math.floor(axis) + 0.5 - REACH + Math.floor(Math.random() * (2 * REACH + 1));
  for (;;) {
    const [x, z] = [near(from.x), near(from.z)];
    const isOnMap = Math.min(x, z) > 0 && Math.max(x, z) < side;
    if (isOnMap && (x !== from.x || z !== from.z)) return { x, z };
  }
}
