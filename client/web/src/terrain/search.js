// A* over tiles, in eight directions without cutting corners. It breaks ties as the server does.

import { Heap } from "./heap.js";

/** @import { Point } from "../types.js" */
/** @import { Avoided } from "./grid.js" */

const [STRAIGHT, DIAGONAL] = [408, 577];
/** Four straight steps in turn; diagonal `4 + n` lies between straight `n` and the next. */
const STEP_I = [1, 0, -1, 0, 1, -1, -1, 1];
const STEP_J = [0, 1, 0, -1, 1, 1, -1, -1];
/** More than any map or plane has tiles in a row. */
const ROW = 2 ** 18;
/** A longer search would stall the page. The character then waits for the server's route. */
const MAX_EXPANSIONS = 50_000;

/** @typedef {{ i: number, j: number, cost: number, left: number, before?: Visit }} Visit */

/**
 * The centres of the tiles on the best way between two free points: none if there is no way, and
 * null if the search gave up.
 * @param {Avoided} grid
 * @param {Point} from
 * @param {Point} to
 * @returns {Point[] | null}
 */
export function search(grid, from, to) {
  const [goalI, goalJ] = [Math.floor(to.x), Math.floor(to.z)];
  /** @type {Map<number, Visit>} */
  const best = new Map();
  const frontier = new Heap(precedes);
  /** @type {(i: number, j: number) => number} */
  const indexOf = (i, j) => j * ROW + i;

  /** @type {(i: number, j: number, cost: number, before?: Visit) => void} */
  const reach = (i, j, cost, before) => {
    if ((best.get(indexOf(i, j))?.cost ?? Infinity) <= cost) return;
    const [across, down] = [Math.abs(i - goalI), Math.abs(j - goalJ)];
    const left = Math.min(across, down) * DIAGONAL + Math.abs(across - down) * STRAIGHT;
    const visit = { i, j, cost, left, before };
    best.set(indexOf(i, j), visit);
    frontier.push(visit);
  };

  reach(Math.floor(from.x), Math.floor(from.z), 0);
  for (let visit, expanded = 0; (visit = frontier.pop()); ) {
    if (expanded === MAX_EXPANSIONS) return null;
    if (best.get(indexOf(visit.i, visit.j)) !== visit) continue;
    if (visit.left === 0) return centresUpTo(visit);
    expanded++;
    /** @type {boolean[]} */
    const isOpen = [];
    for (let step = 0; step < 8; step++) {
      const [i, j] = [visit.i + STEP_I[step], visit.j + STEP_J[step]];
      isOpen[step] = (step < 4 || (isOpen[step - 4] && isOpen[(step + 1) % 4])) && !grid.isBlocked(i, j);
      if (isOpen[step]) reach(i, j, visit.cost + (step < 4 ? STRAIGHT : DIAGONAL), visit);
    }
  }
  return [];
}

/** @param {Visit | undefined} visit */
function centresUpTo(visit) {
  const centres = [];
  for (; visit; visit = visit.before) centres.push({ x: visit.i + 0.5, z: visit.j + 0.5 });
  return centres.reverse();
}

/**
 * By estimated total cost, then by nearness to the goal, then row by row.
 * @param {Visit} one
 * @param {Visit} other
 */
function precedes(one, other) {
  const dearer = one.cost + one.left - other.cost - other.left;
  return (dearer || one.left - other.left || one.j - other.j || one.i - other.i) < 0;
}
