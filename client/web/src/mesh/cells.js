// Obstacles and portals cut the polygons that they touch into convex pieces. A walker goes from cell to
// cell, where a cell is such a piece or a whole polygon.

import { distance, f32 } from "../terrain/point.js";
import { area, around, clip, depthsOf, edges, fractionAlong, inside, isSameSpot, side, touches } from "./geometry.js";

/** @import { Area, Point } from "../types.js" */
/** @import { Rect } from "./geometry.js" */
/** @import { Cell, Shape } from "./shape.js" */

/**
 * The segment through which a walker gets into a cell, with its ends as the walker sees them.
 * @typedef {{ into: Cell, right: Point, left: Point }} Opening
 */

/** @typedef {{ rect: Rect, portal: number, polygons: number[] }} Cover */

/** An obstacle is grown by at least this, so that it is too thick for rounding to pass. */
const LEAST_MARGIN = 0.125;
const [PORTAL_MARGIN, PORTAL_HEADROOM] = [0.25, 1];
/** Edges that are nearer than this are on one line. */
const SAME_LINE = 1e-6;
const [LEAST_OPENING, LEAST_AREA] = [1e-4, 1e-8];

/** The cells of a mesh. */
export class Cells {
  /** Rises with each change. */
  revision = 0;
  #shape;
  /** @type {Map<string, Cover>} */
  #byEntity = new Map();
  /** @type {Map<number, { covers: Cover[], pieces?: Cell[] }>} */
  #cuts = new Map();

  /**
   * @param {Shape} shape
   * @param {readonly Area[]} portals By their lowest corners.
   */
  constructor(shape, portals) {
    this.#shape = shape;
    /** @type {(start: number, extent: number) => number} */
    const middle = (start, extent) => f32(start) + f32(extent) / 2;
    for (const [index, { x, y = 0, z, width, rise = 0, height }] of portals.entries()) {
      const centred = { x: middle(x, width), y: middle(y, rise), z: middle(z, height), width, rise, height };
      this.#add(this.#coverOf(centred, PORTAL_MARGIN, PORTAL_HEADROOM, index));
    }
  }

  /**
   * Takes an entity's `Blocks`, or null once it has none.
   * @param {string} entity
   * @param {Area | null} blocks
   */
  set(entity, blocks) {
    const old = this.#byEntity.get(entity);
    if (old || blocks) this.revision++;
    for (const polygon of old?.polygons ?? []) {
      const covers = this.#coversOf(polygon).filter((it) => it !== old);
      if (covers.length > 0) this.#cuts.set(polygon, { covers });
      else this.#cuts.delete(polygon);
    }
    this.#byEntity.delete(entity);
    if (!blocks) return;
    const { agentRadius, agentHeight } = this.#shape;
    const cover = this.#coverOf(blocks, Math.max(agentRadius, LEAST_MARGIN), agentHeight, -1);
    this.#byEntity.set(entity, cover);
    this.#add(cover);
  }

  /** @param {number} polygon */
  of(polygon) {
    const [cut, { whole }] = [this.#cuts.get(polygon), this.#shape.polygons[polygon]];
    return cut ? (cut.pieces ??= piecesOf(whole, cut.covers)) : [whole];
  }

  /**
   * Each way out of a cell, always in the same order.
   * @param {Cell} cell
   * @returns {Opening[]}
   */
  openings(cell) {
    const { neighbours } = this.#shape.polygons[cell.polygon];
    const surroundings = around(cell.outline, SAME_LINE);
    /** @type {(polygon: number) => Cell[]} */
    const near = (polygon) => this.of(polygon).filter((it) => it !== cell && touches(it.bounds, surroundings));
    if (this.#cuts.has(cell.polygon)) {
      const polygons = [...new Set([cell.polygon, ...neighbours.filter((it) => it !== undefined)])].sort((a, b) => a - b);
      return polygons.flatMap(near).flatMap((into) => edges(cell.outline).flatMap(([a, b]) => overlaps(a, b, into)));
    }
    return edges(cell.outline).flatMap(([right, left], index) => {
      const polygon = neighbours[index];
      if (polygon === undefined) return [];
      if (this.#cuts.has(polygon)) return near(polygon).flatMap((into) => overlaps(right, left, into));
      return isSameSpot(right, left) ? [] : { into: this.#shape.polygons[polygon].whole, right, left };
    });
  }

  /** @param {number} polygon */
  #coversOf(polygon) {
    return this.#cuts.get(polygon)?.covers ?? [];
  }

  /** @param {Cover} cover */
  #add(cover) {
    for (const polygon of cover.polygons) this.#cuts.set(polygon, { covers: [...this.#coversOf(polygon), cover] });
  }

  /**
   * A box's area with a margin, and the polygons of its storey that this overlaps.
   * @param {Area} box By its centre.
   * @param {number} margin
   * @param {number} headroom
   * @param {number} portal
   * @returns {Cover}
   */
  #coverOf({ x, y = 0, z, width, rise = 0, height }, margin, headroom, portal) {
    /** @type {(centre: number, extent: number) => number[]} */
    const span = (centre, extent) => [-2, 2].map((half) => f32(f32(centre) + Math.abs(f32(extent)) / half));
    const [[left, right], [bottom, top], [near, far]] = [span(x, width), span(y, rise), span(z, height)];
    const [lowest, highest] = [f32(bottom - headroom), Math.max(f32(top - 0.25), f32(bottom + 0.5))];
    const rect = around([{ x: left, z: near }, { x: right, z: far }], margin);
    const isFinite = [left, right, near, far, lowest, highest].every(Number.isFinite);
    const polygons = (isFinite ? this.#shape.touching(rect) : []).filter((polygon) => {
      const part = inside(rect, this.#shape.polygons[polygon].corners);
      const heights = part.map((corner) => this.#shape.height(polygon, corner));
      return hasArea(part) && heights.some((it) => it >= lowest) && heights.some((it) => it <= highest);
    });
    return { rect, portal, polygons };
  }
}

/** @param {Point[]} outline */
function hasArea(outline) {
  return area(outline) > LEAST_AREA;
}

/**
 * Sweeps along x, so the pieces do not depend on the order in which obstacles came.
 * @param {Cell} whole
 * @param {Cover[]} covers
 * @returns {Cell[]}
 */
function piecesOf(whole, covers) {
  const sorted = [...covers].sort(
    ({ rect: a, portal: ofA }, { rect: b, portal: ofB }) =>
      a.low.x - b.low.x || a.low.z - b.low.z || a.high.x - b.high.x || a.high.z - b.high.z || ofA - ofB,
  );
  /** @type {Cell[]} */
  const done = [];
  let open = [whole];
  for (const cover of sorted) {
    const { rect } = cover;
    done.push(...open.filter(({ bounds }) => bounds.high.x <= rect.low.x));
    open = open.flatMap((cell) => {
      if (cell.bounds.high.x <= rect.low.x) return [];
      return touches(cell.bounds, rect) && hasArea(inside(rect, cell.outline)) ? split(cell, cover) : cell;
    });
  }
  return [...done, ...open].map((cell, piece) => ({ ...cell, piece }));
}

/**
 * What is outside each side of a cover, and what is inside if it is a portal.
 * @param {Cell} cell
 * @param {Cover} cover
 */
function split(cell, { rect, portal }) {
  const pieces = [];
  let rest = cell.outline;
  for (const depth of depthsOf(rect)) {
    const outline = clip(rest, (at) => -depth(at));
    if (hasArea(outline)) pieces.push({ ...cell, outline, bounds: around(outline) });
    rest = clip(rest, depth);
  }
  return portal < 0 ? pieces : [...pieces, { ...cell, outline: rest, bounds: around(rest), portal }];
}

/**
 * The parts of an edge that the cell on its other side has too.
 * @param {Point} a
 * @param {Point} b
 * @param {Cell} into
 * @returns {Opening[]}
 */
function overlaps(a, b, into) {
  const length = distance(a, b);
  return edges(into.outline).flatMap(([c, d]) => {
    if (![c, d].every((at) => Math.abs(side(a, b, at)) <= SAME_LINE * length)) return [];
    const [start, end] = [fractionAlong(d, a, b), fractionAlong(c, a, b)];
    const isWide = (Math.min(end, 1) - Math.max(start, 0)) * length > LEAST_OPENING;
    return isWide ? { into, right: start > 0 ? d : a, left: end < 1 ? c : b } : [];
  });
}
