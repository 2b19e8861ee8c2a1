import { WireError } from "../errors.js";

/** @import { Point } from "../types.js" */

/** How far an open plane reaches from the origin along each axis. */
export const PLANE_LIMIT = 100_000;
export const MAX_SIDE = 4096;
const MAX_TILES = 1 << 22;

/** Which tiles of a map block movement. Tile (i, j) holds `i <= x < i + 1` and `j <= z < j + 1`. */
export class Grid {
  #bits;

  /** @param {{ width: number, height: number, blocked: Uint8Array }} [tiles] Absent for an open plane. */
  constructor(tiles) {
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
