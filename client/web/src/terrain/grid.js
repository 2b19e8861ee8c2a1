import { WireError } from "../errors.js";
import { ObstacleIndex, contains, tilesOf } from "./obstacles.js";

/** @import { Point, Portal } from "../types.js" */

/** How far an open plane reaches from the origin along each axis. */
export const PLANE_LIMIT = 100_000;
export const MAX_SIDE = 4096;
const MAX_TILES = 1 << 22;

/** @typedef {Pick<Grid, "isBlocked">} Avoided What a route goes round. */

/** @typedef {{ left: number, top: number, across: number, down: number }} Known The tiles that a client has. */

/** Which tiles of a map block movement. Tile (i, j) holds `i <= x < i + 1` and `j <= z < j + 1`. */
export class Grid {
  /** Over the walls. */
  obstacles = new ObstacleIndex();
  #bits;
  #known;
  #portals;

  /**
   * @param {{ width: number, height: number, blocked: Uint8Array, known?: Known }} [tiles] Absent for an open plane.
   * @param {readonly Omit<Portal, "destMap">[]} [portals]
   */
  constructor(tiles, portals = []) {
    this.#known = tiles?.known ?? { left: 0, top: 0, across: tiles?.width ?? 0, down: tiles?.height ?? 0 };
    if (tiles) {
      const { width, height, blocked } = tiles;
      const fits = [width, height].every((side) => side >= 1 && side <= MAX_SIDE) && width * height <= MAX_TILES;
      if (!fits || blocked.length !== Math.ceil((this.#known.across * this.#known.down) / 8)) {
        throw new WireError(`${blocked.length} bytes are not a grid of ${width} x ${height} tiles`);
      }
    }
    this.width = tiles?.width ?? null;
    this.height = tiles?.height ?? null;
    this.#bits = tiles?.blocked.slice() ?? new Uint8Array();
    this.#portals = portals.map(tilesOf);
  }

  /**
   * The walls, and the portals that are at neither end of a route. This grid itself if there are none.
   * @param {Point} from
   * @param {Point} to
   * @returns {Avoided}
   */
  avoidedBetween(from, to) {
    const except = this.#portals.filter((it) => [from, to].some(({ x, z }) => contains(it, Math.floor(x), Math.floor(z))));
    if (except.length === this.#portals.length) return this;
    return {
      isBlocked: (i, j) =>
        this.isBlocked(i, j) || (this.#portals.some((it) => contains(it, i, j)) && !except.some((it) => contains(it, i, j))),
    };
  }

  /**
   * @param {number} i
   * @param {number} j
   */
  isBlocked(i, j) {
    if (this.obstacles.covers(i, j) || !this.isKnown(i, j)) return true;
    if (this.width === null) return !(Math.abs(i) <= PLANE_LIMIT && Math.abs(j) <= PLANE_LIMIT);
    const index = (j - this.#known.top) * this.#known.across + i - this.#known.left;
    return ((this.#bits[index >> 3] >> (index & 7)) & 1) === 1;
  }

  /**
   * @param {number} i
   * @param {number} j
   */
  isKnown(i, j) {
    const { left, top, across, down } = this.#known;
    return this.width === null || (i >= left && i < left + across && j >= top && j < top + down);
  }

  /** @param {Point} at */
  isFree({ x, z }) {
    return Math.abs(x) <= PLANE_LIMIT && Math.abs(z) <= PLANE_LIMIT && !this.isBlocked(Math.floor(x), Math.floor(z));
  }

  /**
   * Whether this is a plane with no obstacle near the box that two points span.
   * @param {Point} one
   * @param {Point} other
   */
  isOpenBetween(one, other) {
    /** @type {(axis: "x" | "z") => number[]} */
    const span = (axis) => [Math.min(one[axis], other[axis]) - 1, Math.max(one[axis], other[axis]) + 1].map(Math.floor);
    const [[left, right], [top, bottom]] = [span("x"), span("z")];
    return this.width === null && !this.obstacles.coversAny({ left, right, top, bottom });
  }
}
