import { WireError } from "../errors.js";
import { ObstacleIndex, contains, tilesOf } from "./obstacles.js";

/** @import { Point, Portal } from "../types.js" */

/** How far an open plane reaches from the origin along each axis. */
export const PLANE_LIMIT = 100_000;
export const MAX_SIDE = 4096;
const MAX_TILES = 1 << 22;

/** @typedef {Pick<Grid, "isBlocked">} Avoided What a route goes round. */

/** Which tiles of a map block movement. Tile (i, j) holds `i <= x < i + 1` and `j <= z < j + 1`. */
export class Grid {
  /** Over the walls. */
  obstacles = new ObstacleIndex();
  #bits;
  #portals;

  /**
   * @param {{ width: number, height: number, blocked: Uint8Array }} [tiles] Absent for an open plane.
   * @param {readonly Omit<Portal, "destMap">[]} [portals]
   */
  constructor(tiles, portals = []) {
    if (tiles) {
      const { width, height, blocked } = tiles;
      const fits = [width, height].every((side) => side >= 1 && side <= MAX_SIDE) && width * height <= MAX_TILES;
      if (!fits || blocked.length !== Math.ceil((width * height) / 8)) {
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
    const { width, height } = this;
    if (this.obstacles.covers(i, j)) return true;
    if (width === null || height === null) return !(Math.abs(i) <= PLANE_LIMIT && Math.abs(j) <= PLANE_LIMIT);
    if (!(i >= 0 && i < width && j >= 0 && j < height)) return true;
    const index = j * width + i;
    return ((this.#bits[index >> 3] >> (index & 7)) & 1) === 1;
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
