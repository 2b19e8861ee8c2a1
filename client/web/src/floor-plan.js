// A 3D map from above, on a 2D canvas: for a minimap, a tool, or a game that is still a prototype.

/** @import { Mesh, MeshPolygon, Point3 } from "./types.js" */
/** @typedef {{ y: number, floor: Path2D, edges: Path2D }} Band The floor within a range of heights. */

/** In metres. What is further above the viewer's feet is another storey. */
const HEADROOM = 2;
const [MIN_BAND, MAX_BANDS] = [0.5, 32];
const HUES = { lowest: 215, highest: 35 };
const OVERHEAD_OPACITY = 0.22;

/** Floors go from blue to amber with their height. Those over the viewer's head are seen through. */
export class FloorPlan {
  /** @type {WeakMap<object, FloorPlan>} */
  static #made = new WeakMap();
  /** @type {Point3[][]} */
  #triangles;
  /** @type {Band[]} Lowest first. */
  #bands;
  #links = new Path2D();

  /**
   * The plan of `view.mesh`, which is made once.
   * @param {Mesh} mesh
   */
  static of(mesh) {
    const plan = FloorPlan.#made.get(mesh) ?? new FloorPlan(mesh);
    FloorPlan.#made.set(mesh, plan);
    return plan;
  }

  /**
   * Whether something is too far up or down to be on the storey of one who stands at `y`.
   * @param {{ y: number }} thing
   * @param {number} y
   */
  static isOnAnotherStorey(thing, y) {
    return Math.abs(thing.y - y) > HEADROOM;
  }

  /** @param {Mesh} mesh */
  constructor({ polygons, links }) {
    this.#triangles = polygons.flatMap(({ corners, surface }) =>
      surface.length ? surface : corners.slice(2).map((corner, at) => [corners[0], corners[at + 1], corner]),
    );
    const heights = this.#triangles.flat().map(({ y }) => y);
    const [low, high] = [Math.min, Math.max].map((pick) => heights.reduce((one, other) => pick(one, other)));
    const depth = Math.max(MIN_BAND, (high - low) / MAX_BANDS);
    const bandOf = (/** @type {number} */ y) => Math.round((y - low) / depth);
    this.#bands = Array.from({ length: bandOf(high) + 1 }, (_, at) => ({ y: low + at * depth, floor: new Path2D(), edges: new Path2D() }));

    /** @type {(outline: Point3[], part: "floor" | "edges") => void} */
    const add = (outline, part) => {
      const spanned = outline.map(({ y }) => bandOf(y));
      for (const band of this.#bands.slice(Math.min(...spanned), Math.max(...spanned) + 1)) {
        trace(band[part], cut(cut(outline, band.y - depth / 2, 1), band.y + depth / 2, -1));
      }
    };
    // Wound alike, so that those that overlap do not cancel out.
    for (const [a, b, c] of this.#triangles) add(turn(a, b, c) < 0 ? [a, c, b] : [a, b, c], "floor");
    for (const edge of outerEdges(polygons)) add(edge, "edges");
    for (const { from, to } of links) trace(this.#links, [from, to]);
  }

  /**
   * @param {CanvasRenderingContext2D} pen Transformed so that it draws in metres, with z down.
   * @param {number} y The height of the viewer's feet.
   */
  draw(pen, y) {
    pen.save();
    pen.lineWidth = (1.5 * devicePixelRatio) / pen.getTransform().a;
    for (const [at, band] of this.#bands.entries()) {
      const hue = HUES.lowest + ((HUES.highest - HUES.lowest) * at) / Math.max(1, this.#bands.length - 1);
      const [isOverhead, isNear] = [band.y > y + HEADROOM, !FloorPlan.isOnAnotherStorey(band, y)];
      pen.fillStyle = `hsl(${hue} 38% ${isOverhead ? 50 : isNear ? 25 : 14}% / ${isOverhead ? OVERHEAD_OPACITY : 1})`;
      pen.fill(band.floor);
      pen.strokeStyle = `hsl(${hue} 65% 60% / ${isNear ? 1 : 0.45})`;
      pen.stroke(band.edges);
    }
    pen.strokeStyle = "#ffffffb0";
    pen.setLineDash([3 * pen.lineWidth, 3 * pen.lineWidth]);
    pen.stroke(this.#links);
    pen.restore();
  }

  /**
   * What a viewer at `y` sees at a point: the highest floor that is not overhead, or else the lowest
   * that is. With a `y` of `Infinity` that is the top one. Where there is no floor, `y` is kept.
   * @param {{ x: number, z: number }} point
   * @param {number} y
   * @returns {Point3}
   */
  pick({ x, z }, y) {
    const at = { x, y, z };
    const floors = this.#triangles.flatMap(([a, b, c]) => {
      const [u, v, w] = [turn(at, b, c), turn(a, at, c), turn(a, b, at)].map((part) => part / turn(a, b, c));
      return u >= 0 && v >= 0 && w >= 0 && u <= 1 ? u * a.y + v * b.y + w * c.y : [];
    });
    floors.sort((one, other) => one - other);
    const beside = Math.min(y, this.#bands[this.#bands.length - 1].y);
    return { x, y: floors.findLast((floor) => floor <= y + HEADROOM) ?? floors[0] ?? beside, z };
  }
}

/** @type {(a: Point3, b: Point3, c: Point3) => number} Twice the signed area, seen from above. */
const turn = (a, b, c) => (b.x - a.x) * (c.z - a.z) - (b.z - a.z) * (c.x - a.x);

/** @type {(outline: Point3[]) => [Point3, Point3][]} */
const edgesOf = (outline) => outline.map((from, at) => [from, outline[(at + 1) % outline.length]]);

/** @param {readonly MeshPolygon[]} polygons */
function outerEdges(polygons) {
  /** @type {Map<string, Point3[]>} */
  const unshared = new Map();
  for (const edge of polygons.flatMap(({ corners }) => edgesOf(corners))) {
    const key = edge.map(({ x, y, z }) => `${x} ${y} ${z}`).sort().join();
    if (!unshared.delete(key)) unshared.set(key, edge);
  }
  return unshared.values();
}

/**
 * The part of a convex outline above a height, or below it if `side` is -1.
 * @type {(outline: Point3[], y: number, side: number) => Point3[]}
 */
function cut(outline, y, side) {
  return edgesOf(outline).flatMap(([a, b]) => {
    const kept = (a.y - y) * side >= 0 ? [a] : [];
    const share = (y - a.y) / (b.y - a.y);
    return share > 0 && share < 1 ? [...kept, { x: a.x + (b.x - a.x) * share, y, z: a.z + (b.z - a.z) * share }] : kept;
  });
}

/** @type {(path: Path2D, outline: Point3[]) => void} */
function trace(path, outline) {
  outline.forEach(({ x, z }, at) => (at ? path.lineTo(x, z) : path.moveTo(x, z)));
}
