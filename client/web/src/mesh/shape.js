// A mesh's polygons, with their neighbours and heights.

import { damaged } from "./data.js";
import { area, around, edges, side, touches } from "./geometry.js";

/** @import { MeshPolygon, Point, Point3 } from "../types.js" */
/** @import { MeshData } from "./data.js" */
/** @import { Rect } from "./geometry.js" */

/**
 * A polygon, or a convex piece of one that obstacles or portals have cut.
 * @typedef {object} Cell
 * @property {number} polygon
 * @property {number} piece
 * @property {Point[]} outline
 * @property {Rect} bounds
 * @property {number} portal The index of the portal that covers it, or -1.
 */

/** @typedef {MeshPolygon & { whole: Cell, neighbours: (number | undefined)[] }} Polygon */
/** @typedef {{ bounds: Rect, polygon?: number, halves: Tree[] }} Tree */

/** What all views of one map share. */
export class Shape {
  /** @type {Polygon[]} */
  polygons = [];
  #tree;

  /** @param {MeshData} data */
  constructor({ vertices, polygons, links, agentRadius, agentHeight }) {
    /** @type {number[][]} */
    const rings = [];
    for (const { ring, surface: given } of polygons) {
      const corners = ring.map((it) => /** @type {Point3} */ (vertices.get(it)));
      const signed = area(corners);
      if (signed === 0) continue;
      if (signed < 0) corners.reverse();
      rings.push(signed < 0 ? ring.toReversed() : ring);
      let surface = withArea(given);
      if (surface.length === 0) surface = withArea(edges(corners).map((edge) => [corners[0], ...edge]));
      const whole = { polygon: this.polygons.length, piece: 0, outline: corners, bounds: around(corners), portal: -1 };
      this.polygons.push({ corners, surface, whole, neighbours: [] });
    }
    if (rings.length === 0) throw damaged();
    this.#join(rings);
    this.#tree = treeOf(this.polygons.map(({ whole }) => whole));
    this.links = links;
    this.agentRadius = agentRadius;
    this.agentHeight = agentHeight;
  }

  /**
   * The polygons whose boxes touch `rect`, in no particular order.
   * @param {Rect} rect
   */
  touching(rect) {
    const found = [];
    const pending = [this.#tree];
    for (let tree; (tree = pending.pop()); ) {
      if (!touches(tree.bounds, rect)) continue;
      if (tree.polygon !== undefined) found.push(tree.polygon);
      pending.push(...tree.halves);
    }
    return found;
  }

  /**
   * The height at a point in a polygon, or just outside.
   * @param {number} polygon
   * @param {Point} at
   */
  height(polygon, at) {
    let [deepest, height] = [-Infinity, 0];
    for (const [a, b, c] of this.polygons[polygon].surface) {
      const whole = side(a, b, c);
      const [u, v] = [side(b, c, at) / whole, side(c, a, at) / whole];
      const depth = Math.min(u, v, 1 - u - v);
      if (depth > deepest) {
        const [ofA, ofB, ofC] = [u, v, 1 - u - v].map((it) => Math.max(it, 0));
        [deepest, height] = [depth, a.y + ((b.y - a.y) * ofB + (c.y - a.y) * ofC) / (ofA + ofB + ofC)];
      }
      if (depth >= 0) break;
    }
    return height;
  }

  /**
   * If several polygons have an edge the same way round, it belongs to the first.
   * @param {number[][]} rings
   */
  #join(rings) {
    /** @type {Map<string, number>} */
    const owners = new Map();
    for (const [index, ring] of rings.entries()) {
      for (const [a, b] of edges(ring)) if (!owners.has(`${a} ${b}`)) owners.set(`${a} ${b}`, index);
    }
    for (const [index, ring] of rings.entries()) {
      this.polygons[index].neighbours = edges(ring).map(([a, b]) => {
        const other = owners.get(`${b} ${a}`);
        return other !== index && owners.get(`${a} ${b}`) === index ? other : undefined;
      });
    }
  }
}

/** @param {Point3[][]} triangles */
function withArea(triangles) {
  return triangles.filter(([a, b, c]) => side(a, b, c) !== 0);
}

/**
 * @param {Cell[]} cells
 * @returns {Tree}
 */
function treeOf(cells) {
  if (cells.length === 1) return { bounds: cells[0].bounds, polygon: cells[0].polygon, halves: [] };
  const { low, high } = around(cells.map(({ bounds }) => bounds.low));
  const axis = high.x - low.x >= high.z - low.z ? "x" : "z";
  cells.sort((one, other) => one.bounds.low[axis] - other.bounds.low[axis]);
  const halves = [cells.slice(0, cells.length >> 1), cells.slice(cells.length >> 1)].map(treeOf);
  return { bounds: around(halves.flatMap(({ bounds }) => [bounds.low, bounds.high])), halves };
}
