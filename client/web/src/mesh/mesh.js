// Where a walker may be on a 3D map.

import { WireError } from "../errors.js";
import { distance3d, toward } from "../terrain/point.js";
import { Cells } from "./cells.js";
import { approach, around, atHeight, gapTo, nearestIn, squaredDistance, touches } from "./geometry.js";

/** @import { Area, Point, Point3 } from "../types.js" */
/** @import { Opening } from "./cells.js" */
/** @import { Cell, Shape } from "./shape.js" */

/**
 * A point of a cell, not rounded.
 * @typedef {Point3 & { cell: Cell }} Place
 */

/** @typedef {{ from: Place, to: Place }} Crossing One direction of a link, with its ends on the mesh. */

/** A point this near to a cell is in it. */
const EDGE_TOLERANCE = 1 / 32;
/** A point this far above or below a cell is on it. */
const HEIGHT_TOLERANCE = 0.5;
/** How far from the mesh a destination may be. */
const SNAP_REACH = 2;
/** How far outside the cells a leg may pass. */
const GRAZE = EDGE_TOLERANCE / 2;

/** @type {(place: Point3) => Point3} */
export const rounded = (place) => atHeight(place, place.y);

/** Convex polygons with heights, on any number of storeys, and links. */
export class NavMesh {
  /**
   * By the polygon that they start on.
   * @type {Crossing[]}
   */
  crossings;
  /**
   * Without portals or obstacles.
   * @type {NavMesh}
   */
  #bare;

  /**
   * @param {Shape} shape
   * @param {readonly Area[]} [portals] Without them, it is never to be given obstacles either.
   */
  constructor(shape, portals) {
    this.shape = shape;
    this.polygons = shape.polygons;
    this.links = shape.links;
    this.obstacles = new Cells(shape, portals ?? []);
    this.#bare = portals ? new NavMesh(shape) : this;
    this.crossings = portals ? this.#bare.crossings : this.#resolveLinks();
  }

  /** @param {Point} at */
  isFree(at) {
    return this.locate(at) !== null;
  }

  /**
   * Where a walk to this point would end, or null.
   * @param {Point} at
   */
  snap(at) {
    const place = this.snapToPlace(at);
    return place && rounded(place);
  }

  /**
   * @param {Cell} cell
   * @param {Point} at
   * @returns {Place}
   */
  place(cell, at) {
    return { cell, x: at.x, y: this.shape.height(cell.polygon, at), z: at.z };
  }

  /**
   * Where a walker at this point stands, if it stands on the mesh.
   * @param {Point} at
   */
  locate(at) {
    return this.#cheapest(at, EDGE_TOLERANCE, (squared, rise) =>
      Math.abs(rise) <= HEIGHT_TOLERANCE ? squared + (rise * rise) / 1024 : Infinity,
    );
  }

  /** @param {Point} at */
  snapToPlace(at) {
    const here = this.locate(at);
    if (here) return here;
    const near = this.#bare.#cheapest(at, SNAP_REACH, (squared, rise) => squared + (rise * rise) / 4);
    // On a slope, the place that is right under the point is not the nearest.
    return near && this.locate(rounded(this.#bare.trace(near, at)?.end ?? near));
  }

  /**
   * Follows the surface in a straight line, to whichever storey that leads to. Null if a wall is in between.
   * @param {Place} from
   * @param {Point} to
   */
  trace(from, to) {
    const openings = this.#follow(from, to, GRAZE, ({ outline }) => gapTo(to, outline) <= GRAZE);
    const cell = openings?.at(-1)?.into ?? from.cell;
    return openings && { end: this.place(cell, nearestIn(to, cell.outline)), openings };
  }

  /**
   * The openings between two places, if a straight line passes within `graze` of each.
   * @param {Place} from
   * @param {Place} to
   */
  between(from, to, graze = GRAZE) {
    return this.#follow(from, to, graze, (cell) => cell === to.cell);
  }

  /**
   * Where a walker gets down, if it is in the air on a link: at the nearest end that it may go to.
   * @param {Point} at
   */
  linkEnd(at) {
    const ends = this.crossings.filter((it) => passes(it, at)).map(({ to }) => rounded(to));
    if (ends.length === 0 || this.#bare.isFree(at)) return null;
    return ends.reduce((best, end) => (distance3d(at, end) < distance3d(at, best) ? end : best));
  }

  /**
   * The end of the link that this leg follows, unless an obstacle covers it.
   * @param {Point} from
   * @param {Point} to
   */
  followLink(from, to) {
    const isFollowed = this.crossings.some((it) => distance3d(rounded(it.to), to) <= EDGE_TOLERANCE && passes(it, from));
    return isFollowed ? this.locate(to) : null;
  }

  /**
   * Of each cell's nearest place within `reach` along the ground, the cheapest.
   * @param {Point} target
   * @param {number} reach
   * @param {(squaredDistance: number, rise: number) => number} costOf
   */
  #cheapest(target, reach, costOf) {
    const rect = around([target], reach);
    /** @type {Place | null} */
    let best = null;
    let least = Infinity;
    for (const polygon of this.shape.touching(rect).sort((a, b) => a - b)) {
      for (const cell of this.obstacles.of(polygon).filter(({ bounds }) => touches(bounds, rect))) {
        const place = this.place(cell, nearestIn(target, cell.outline));
        const squared = squaredDistance(target, place);
        const cost = squared <= reach * reach ? costOf(squared, place.y - (target.y ?? 0)) : Infinity;
        if (cost < least) [least, best] = [cost, place];
      }
    }
    return best;
  }

  /**
   * @param {Place} from
   * @param {Point} to
   * @param {number} graze
   * @param {(cell: Cell) => boolean} isEnd
   */
  #follow(from, to, graze, isEnd) {
    /** @type {Map<Cell, { opening: Opening, before: Cell } | null>} */
    const touched = new Map([[from.cell, null]]);
    for (const cell of touched.keys()) {
      if (isEnd(cell)) {
        const openings = [];
        for (let entry = touched.get(cell); entry; entry = touched.get(entry.before)) openings.push(entry.opening);
        return openings.reverse();
      }
      for (const opening of this.obstacles.openings(cell)) {
        const isTouched = approach(from, to, opening.right, opening.left).gap <= graze;
        if (isTouched && !touched.has(opening.into)) touched.set(opening.into, { opening, before: cell });
      }
    }
    return null;
  }

  #resolveLinks() {
    const all = this.links.flatMap((link) => {
      const [from, to] = [link.from, link.to].map((end) => this.snapToPlace(end));
      if (!from || !to) throw new WireError("a link ends where there is no floor");
      return link.bothWays ? [{ from, to }, { from: to, to: from }] : { from, to };
    });
    return all.sort((one, other) => one.from.cell.polygon - other.from.cell.polygon);
  }
}

/**
 * @param {Crossing} crossing
 * @param {Point} at
 */
function passes(crossing, at) {
  const [from, to] = [crossing.from, crossing.to].map(rounded);
  const share = distance3d(from, at) / distance3d(from, to);
  return distance3d(at, toward(from, to, share < 1 ? share : 1)) <= 2 * EDGE_TOLERANCE;
}
