// The tiles that a straight segment crosses.

import { distance } from "./point.js";

/** @import { Point } from "../types.js" */
/** @import { Grid } from "./grid.js" */

/** A segment that cuts less than this off a tile's corner only touches it. */
const TOUCH = 1 / 1024;

/**
 * For each tile of a segment, the free tile through which a walker gets past there, and the fraction
 * of the segment at which it is halfway across. Null if a wall is in the way: a segment may touch the
 * corner of one, but not pass between two diagonal ones.
 * @param {Grid} grid
 * @param {Point} from
 * @param {Point} to
 * @returns {{ i: number, j: number, middle: number }[] | null}
 */
export function passage(grid, from, to) {
  const length = distance(from, to);
  const [lastI, lastJ] = [Math.floor(to.x), Math.floor(to.z)];
  const tiles = [];
  let [i, j, entry] = [Math.floor(from.x), Math.floor(from.z), 0];
  /** @type {[number, number] | undefined} */
  let before;
  for (;;) {
    const exitX = exitFraction(from.x, to.x, i, lastI);
    const exitZ = exitFraction(from.z, to.z, j, lastJ);
    const exit = Math.min(exitX, exitZ, 1);
    const isLast = i === lastI && j === lastJ;
    const [nextI, nextJ] = exitX <= exitZ ? [i + Math.sign(lastI - i), j] : [i, j + Math.sign(lastJ - j)];
    const tile = { i, j, middle: (entry + exit) / 2 };
    if (grid.isBlocked(i, j)) {
      if (!before || isLast || (exit - entry) * length >= TOUCH) return null;
      // Only its corner is touched, so the tile across that corner will do.
      [tile.i, tile.j] = [before[0] + nextI - i, before[1] + nextJ - j];
      if (grid.isBlocked(tile.i, tile.j)) return null;
    }
    tiles.push(tile);
    if (isLast) return tiles;
    [before, i, j, entry] = [[i, j], nextI, nextJ, exit];
  }
}

/**
 * @param {Grid} grid
 * @param {Point} from
 * @param {Point} to
 */
export function isClear(grid, from, to) {
  return grid.isFree(from) && grid.isFree(to) && (grid.isOpenBetween(from, to) || passage(grid, from, to) !== null);
}

/**
 * The fraction of a segment at which it leaves row or column `index` on its way to `last`.
 * @param {number} start
 * @param {number} end
 * @param {number} index
 * @param {number} last
 */
function exitFraction(start, end, index, last) {
  return index === last ? Infinity : (index + Number(last > index) - start) / (end - start);
}
