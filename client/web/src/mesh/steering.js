// One tick's movement in a direction, along the surface.

import { ORIGIN, distance, isFinitePoint, isSamePoint } from "../terrain/point.js";
import { advance } from "../terrain/step.js";
import { between, gapTo, nearestIn, nearestOn, squaredDistance } from "./geometry.js";
import { rounded } from "./mesh.js";

/** @import { Point } from "../types.js" */
/** @import { NavMesh, Place } from "./mesh.js" */

const [LONGEST_SLIDE, LONGEST_STEP, WALL_GAP] = [0.5, 8192, 1 / 512];
/** A step may be this many times its length before it is shortened. */
const SLACK = 1.001;

/**
 * Moves `length` in `direction`, sliding along the walls that it meets.
 * @param {NavMesh} mesh
 * @param {Point} position
 * @param {Point} direction
 * @param {number} length
 * @returns {Point}
 */
export function steer(mesh, position, direction, length) {
  let place = mesh.locate(position);
  if (!place) {
    const end = mesh.linkEnd(position);
    return end ? advance(position, [end], length).position : position;
  }
  const norm = distance(ORIGIN, direction);
  if (!(isFinitePoint(direction) && norm > 0 && length > 0)) return position;
  const whole = Math.min(length, LONGEST_STEP);
  const slides = Math.ceil(whole / LONGEST_SLIDE);
  const stride = whole / slides;
  /** @type {(from: Place, by: number) => Place} */
  const ahead = (from, by) => slide(mesh, from, { x: from.x + (direction.x / norm) * by, z: from.z + (direction.z / norm) * by });
  for (let done = 0; done < slides; done++) {
    let next = ahead(place, stride);
    const covered = Math.sqrt(squaredDistance(place, next) + (next.y - place.y) * (next.y - place.y));
    // Speed is along the surface, as on a path.
    if (covered > stride * SLACK) next = ahead(place, (stride * stride) / covered);
    if (isSamePoint(rounded(next), rounded(place))) break;
    [place, position] = [next, rounded(next)];
  }
  return position;
}

/**
 * The place nearest to `to` that a walker gets to through the openings close by.
 * @param {NavMesh} mesh
 * @param {Place} from
 * @param {Point} to
 */
function slide(mesh, from, to) {
  let best = from.cell;
  const [middle, reach] = [between(from, to, 0.5), distance(from, to) * SLACK];
  const cells = new Set(gapTo(to, best.outline) > 0 ? [best] : []);
  for (const cell of cells) {
    const at = nearestIn(to, cell.outline);
    if (distance(to, at) < gapTo(to, best.outline) && distance(from, at) <= reach) best = cell;
    for (const { into, right, left } of mesh.obstacles.openings(cell)) {
      if (distance(middle, nearestOn(middle, right, left)) <= reach / 2) cells.add(into);
    }
  }
  // Short of the wall, where it cannot be taken for a walker on the other side.
  const { x, z } = nearestIn(to, best.outline);
  const back = x === to.x && z === to.z ? 0 : WALL_GAP / distance(from, to);
  return mesh.place(best, nearestIn({ x: x - (to.x - from.x) * back, z: z - (to.z - from.z) * back }, best.outline));
}
