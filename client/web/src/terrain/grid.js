import { WireError } from "../errors.js";

/** @import { Point, Portal } from "../types.js" */

/** How far an open plane reaches from the origin along each axis. */
export const PLANE_LIMIT = 100_000;
export const MAX_SIDE = 4096;
const MAX_TILES = 1 << 22;

/** An area must reach this far into a tile to cover it. */
const OVERLAP = 1 / 512;

/** @typedef {Pick<Grid, "width" | "isBlocked">} Obstacles What a route goes round. */

/** Which tiles of a map block movement. Tile (i, j) holds `i <= x < i + 1` and `j <= z < j + 1`. */
export class Grid {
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
    this.#portals = portals.map(({ x, z, width, height }) => {
      const [[left, right], [top, bottom]] = [span(x, width), span(z, height)];
      /** @type {(i: number, j: number) => boolean} */
      const covers = (i, j) => i >= left && i <= right && j >= top && j <= bottom;
      return covers;
    });
  }

  /**
   * The walls, and the portals that are at neither end of a route. This grid itself if there are none.
   * @param {Point} from
   * @param {Point} to
   * @returns {Obstacles}
   */
  obstaclesBetween(from, to) {
    const except = this.#portals.filter((covers) => [from, to].some(({ x, z }) => covers(Math.floor(x), Math.floor(z))));
    if (except.length === this.#portals.length) return this;
    return {
      width: this.width,
      isBlocked: (i, j) =>
        this.isBlocked(i, j) || (this.#portals.some((covers) => covers(i, j)) && !except.some((covers) => covers(i, j))),
    };
  }

  /**
   * @param {number} i
   * @param {number} j
   */
  isBlocked(i, j) {
    const { width, height } = this;
    if (width === null || height === null) return !(Math.abs(i) <= PLANE_LIMIT && Math.abs(j) <= PLANE_LIMIT);
    if (!(i >= 0 && i < width && j >= 0 && j < height)) return true;
    const index = j * width + i;
    return ((this.#bits[index >> 3] >> (index & 7)) & 1) === 1;
  }

  /** @param {Point} at */
  isFree({ x, z }) {
    return this.width === null ? !this.isBlocked(x, z) : !this.isBlocked(Math.floor(x), Math.floor(z));
  }
}

/**
 * The first and last row or column that an area overlaps, rounded as the server does.
 * @param {number} start
 * @param {number} extent
 */
function span(start, extent) {
  const first = Math.fround(start + OVERLAP);
  return [first, Math.max(first, Math.fround(Math.fround(start + extent) - OVERLAP))].map(Math.floor);
}
