// Straight legs, as seen from above, and the heights along them. A path on a mesh has a waypoint wherever
// the slope changes, so walking one needs no mesh.

import { distance, f32, isFinitePoint, withoutRepeats } from "../terrain/point.js";
import { MAX_PATH_LENGTH, MAX_WAYPOINTS } from "../terrain/route.js";
import { approach, atHeight, between, crossing, edges, fractionAlong } from "./geometry.js";

/** @import { Point } from "../types.js" */
/** @import { Opening } from "./cells.js" */
/** @import { NavMesh, Place } from "./mesh.js" */
/** @import { Cell } from "./shape.js" */

/** @typedef {{ share: number, y: number }} Sample A fraction of the way, with its height. */

/** How far above or below the surface a path may be. */
const HEIGHT_ERROR = 1 / 16;
const LONGEST_LEG = 32;

/**
 * The waypoints of a leg that starts in `cell` and passes through `openings`.
 * @param {NavMesh} mesh
 * @param {Point} from
 * @param {Point} to
 * @param {Cell} cell
 * @param {Opening[]} openings
 */
export function drape({ shape }, from, to, cell, openings) {
  const profile = [{ share: 0, y: from.y ?? 0 }];
  for (const exit of [...openings, null]) {
    const enters = profile[profile.length - 1].share;
    const leaves = exit ? Math.max(approach(from, to, exit.right, exit.left).share, enters) : 1;
    const samples = shape.polygons[cell.polygon].surface.flatMap(edges).flatMap(([a, b]) => {
      const share = crossing(from, to, a, b);
      if (share === null || !(enters < share && share < leaves)) return [];
      return { share, y: a.y + (b.y - a.y) * fractionAlong(between(from, to, share), a, b) };
    });
    profile.push(...samples.sort((one, other) => one.share - other.share));
    profile.push({ share: leaves, y: shape.height(cell.polygon, between(from, to, leaves)) });
    cell = exit?.into ?? cell;
  }
  const kept = simplified(profile);
  return kept.flatMap(({ share, y }, index) => {
    const before = kept[index - 1] ?? profile[0];
    const parts = Math.max(Math.ceil(((share - before.share) * distance(from, to)) / LONGEST_LEG), 1);
    return Array.from({ length: parts }, (_, part) => {
      const back = (parts - 1 - part) / parts;
      return atHeight(between(to, from, 1 - share + (share - before.share) * back), y + (before.y - y) * back);
    });
  });
}

/**
 * The waypoints to walk, or null if the server will refuse them.
 * @param {NavMesh} mesh
 * @param {Point} from
 * @param {readonly Point[]} waypoints
 */
export function checkPath(mesh, from, waypoints) {
  if (waypoints.length > MAX_WAYPOINTS) return null;
  const path = [from];
  let [place, length] = [mesh.locate(from), 0];
  for (const { x, y = 0, z } of waypoints) {
    const [previous, waypoint] = [path[path.length - 1], { x, y, z }];
    length = f32(length + f32(distance(previous, waypoint)));
    if (!isFinitePoint(waypoint) || length > MAX_PATH_LENGTH) return null;
    const landing = mesh.followLink(previous, waypoint);
    const traced = !landing && place && legTo(mesh, place, waypoint);
    if (landing) path.push(waypoint);
    else if (place && traced) path.push(...drape(mesh, previous, traced.end, place.cell, traced.openings));
    else return null;
    place = traced ? traced.end : landing;
  }
  return withoutRepeats(path).slice(1);
}

/**
 * A waypoint's height counts only if the leg can lead there. Otherwise the surface gives it.
 * @param {NavMesh} mesh
 * @param {Place} from
 * @param {Point} waypoint
 */
function legTo(mesh, from, waypoint) {
  const end = mesh.locate(waypoint);
  const openings = end && mesh.between(from, end);
  return end && openings ? { end, openings } : mesh.trace(from, waypoint);
}

/**
 * Some of the samples after the first, such that straight lines between them pass near all others.
 * @param {Sample[]} profile
 */
function simplified(profile) {
  const kept = [];
  // The slopes from the anchor that pass near every sample since.
  let [anchor, least, most] = [profile[0], -Infinity, Infinity];
  for (const [index, { share, y }] of profile.slice(1).entries()) {
    const slope = (y - anchor.y) / (share - anchor.share);
    if (slope < least || slope > most) {
      [anchor, least, most] = [profile[index], -Infinity, Infinity];
      kept.push(anchor);
    }
    const [run, rise] = [share - anchor.share, y - anchor.y];
    if (run > 0) [least, most] = [Math.max(least, (rise - HEIGHT_ERROR) / run), Math.min(most, (rise + HEIGHT_ERROR) / run)];
  }
  return [...kept, profile[profile.length - 1]];
}
