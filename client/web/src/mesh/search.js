// A* over the openings between cells. It breaks ties as the server does.

import { Heap } from "../terrain/heap.js";
import { distance3d, withoutRepeats } from "../terrain/point.js";
import { funnelAt, lengthTo, through, turns } from "./funnel.js";
import { between, fractionAlong, side } from "./geometry.js";
import { drape } from "./legs.js";
import { rounded } from "./mesh.js";

/** @import { Point } from "../types.js" */
/** @import { Opening } from "./cells.js" */
/** @import { Funnel } from "./funnel.js" */
/** @import { Crossing, NavMesh, Place } from "./mesh.js" */
/** @import { Cell } from "./shape.js" */

/**
 * How a node was reached. With a `parent` and neither an opening nor a link, it is the goal.
 * @typedef {{ parent?: Node, opening?: Opening, link?: Crossing, key: string }} Step
 */

/** @typedef {Step & { cell: Cell, funnel: Funnel, estimate: number, order: number }} Node */

/** Added for walking into a portal, so that a route does only if there is no other way. */
const PORTAL_PENALTY = 1e6;
/** A shortcut may touch a corner, but not cut it. */
const SHORTCUT_GRAZE = 1e-6;
/** A longer search would stall the page. The character then waits for the server's route. */
const MAX_NODES = 30_000;

/**
 * Each waypoint and the destination, or null if there is no route.
 * @param {NavMesh} mesh
 * @param {Point} from
 * @param {Point} to
 */
export function findRoute(mesh, from, to) {
  const landing = mesh.linkEnd(from);
  const [start, goal] = [mesh.snapToPlace(landing ?? from), mesh.snapToPlace(to)];
  const last = start && goal && search(mesh, start, goal);
  if (!start || !goal || !last) return null;
  const way = [];
  for (let node = last; node.parent; node = node.parent) way.push(node);
  const points = [...(landing ? [from] : []), rounded(start)];
  /** @type {Opening[]} */
  let openings = [];
  let first = start;
  for (const { opening, link, cell, funnel } of way.reverse()) {
    if (opening) {
      openings.push(opening);
      continue;
    }
    for (const leg of legs(mesh, first, openings, link?.from ?? goal, [-1, start.cell.portal, goal.cell.portal])) {
      points.push(...drape(mesh, points[points.length - 1], leg.to, leg.from.cell, leg.openings));
    }
    if (link) points.push(rounded(link.to));
    [first, openings] = [mesh.place(cell, funnel.apex), []];
  }
  const route = withoutRepeats(points);
  return route.length > 1 ? route.slice(1) : route;
}

/**
 * The taut way through the openings, without each turn that a straight line can leave out.
 * @param {NavMesh} mesh
 * @param {Place} from
 * @param {Opening[]} openings
 * @param {Place} to
 * @param {number[]} portals Those that it may cross.
 */
function legs(mesh, from, openings, to, portals) {
  /** @type {{ from: Place, to: Place, openings: Opening[] }[]} */
  const found = [];
  let passed = 0;
  for (const { at, before } of turns(from, openings, to)) {
    const end = mesh.place(openings[before - 1]?.into ?? from.cell, at);
    let leg = { from: found.at(-1)?.to ?? from, to: end, openings: openings.slice(passed, before) };
    for (let last; (last = found.at(-1)); found.pop()) {
      const straight = mesh.between(last.from, end, SHORTCUT_GRAZE);
      if (!straight?.every(({ into }) => portals.includes(into.portal))) break;
      leg = { from: last.from, to: end, openings: straight };
    }
    found.push(leg);
    passed = before;
  }
  return found;
}

/**
 * @param {NavMesh} mesh
 * @param {Place} start
 * @param {Place} goal
 */
function search(mesh, start, goal) {
  /** @type {Heap<Node>} */
  const open = new Heap((one, other) => (one.estimate - other.estimate || one.order - other.order) < 0);
  const taken = new Set();
  let order = 0;
  /** @type {(step: Step, cell: Cell, funnel: Funnel, target: Point) => void} */
  const push = (step, cell, funnel, target) => {
    const isExempt = [-1, step.parent?.cell.portal, start.cell.portal, goal.cell.portal].includes(cell.portal);
    if (!isExempt) funnel = { ...funnel, length: funnel.length + PORTAL_PENALTY };
    open.push({ ...step, cell, funnel, estimate: lengthTo(funnel, target), order: order++ });
  };
  push({ key: "start" }, start.cell, funnelAt(start, 0), goal);
  for (let parent; order < MAX_NODES && (parent = open.pop()); ) {
    const { cell, funnel, key } = parent;
    if (key === "goal") return parent;
    if (taken.has(key)) continue;
    taken.add(key);
    if (cell === goal.cell) {
      push({ parent, key: "goal" }, cell, funnel, goal);
      continue;
    }
    for (const [number, opening] of mesh.obstacles.openings(cell).entries()) {
      const { into, right, left } = opening;
      if (parent.opening && into === parent.parent?.cell) continue;
      const step = { parent, opening, key: `${cell.polygon} ${cell.piece} ${number}` };
      push(step, into, through(funnel, right, left), beyond(right, left, goal));
    }
    for (const [index, link] of mesh.crossings.entries()) {
      if (link.from.cell.polygon !== cell.polygon) continue;
      const [from, to] = [link.from, link.to].map(rounded);
      const end = mesh.locate(from)?.cell === cell && mesh.locate(to);
      const length = lengthTo(funnel, link.from) + distance3d(from, to);
      if (end) push({ parent, link, key: `link ${index}` }, end.cell, funnelAt(end, length), goal);
    }
  }
  return null;
}

/**
 * The goal, or its mirror image if it is on the near side of an opening, as the way has to come back.
 * @type {(right: Point, left: Point, goal: Point) => Point}
 */
const beyond = (right, left, goal) =>
  side(right, left, goal) > 0 ? between(goal, between(right, left, fractionAlong(goal, right, left)), 2) : goal;
