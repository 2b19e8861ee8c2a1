// What a world lays over its map's walls, such as closed doors.

import { clamp, f32 } from "./point.js";

/** @import { Area } from "../types.js" */

/** An area must reach this far into a tile to cover it. */
const OVERLAP = 1 / 512;
/** Obstacles are listed by cells of this many tiles a side, as a power of two. */
const CELL_SHIFT = 3;
/** Cells that are this many apart share a list, so the index has one size on any map. */
const CELLS_ACROSS = 32;

/** @typedef {{ left: number, right: number, top: number, bottom: number }} Tiles */

/** The tiles that obstacles cover. They may overlap. */
export class ObstacleIndex {
  /** Rises with each change. */
  revision = 0;
  /** @type {Map<string, Tiles>} */
  #byEntity = new Map();
  /** @type {(Set<Tiles> | undefined)[]} */
  #lists = [];

  /**
   * Takes an entity's `Blocks`, or null once it has none.
   * @param {string} entity
   * @param {Area | null} blocks
   */
  set(entity, blocks) {
    const old = this.#byEntity.get(entity);
    if (old || blocks) this.revision++;
    if (old) for (const list of listsOf(old)) this.#lists[list]?.delete(old);
    this.#byEntity.delete(entity);
    if (!blocks || ![blocks.x, blocks.z, blocks.width, blocks.height].every(Number.isFinite)) return;
    const [x, z, width, height] = [blocks.x, blocks.z, Math.abs(blocks.width), Math.abs(blocks.height)].map(f32);
    const tiles = tilesOf({ x: f32(x - width / 2), z: f32(z - height / 2), width, height });
    this.#byEntity.set(entity, tiles);
    for (const list of listsOf(tiles)) (this.#lists[list] ??= new Set()).add(tiles);
  }

  /**
   * @param {number} i
   * @param {number} j
   */
  covers(i, j) {
    for (const tiles of this.#lists[listOf(i >> CELL_SHIFT, j >> CELL_SHIFT)] ?? []) if (contains(tiles, i, j)) return true;
    return false;
  }

  /** @param {Tiles} area */
  coversAny(area) {
    /** @type {(it: Tiles) => boolean} */
    const overlaps = (it) => it.right >= area.left && area.right >= it.left && it.bottom >= area.top && area.bottom >= it.top;
    return this.#byEntity.size > 0 && listsOf(area).some((list) => [...(this.#lists[list] ?? [])].some(overlaps));
  }
}

/**
 * The tiles that an area overlaps, rounded as the server does.
 * @param {Area} area With `x` and `z` at its top left.
 * @returns {Tiles}
 */
export function tilesOf({ x, z, width, height }) {
  /** @type {(start: number, extent: number) => number[]} */
  const span = (start, extent) => {
    const first = f32(start + OVERLAP);
    const edges = [first, Math.max(first, f32(f32(start + extent) - OVERLAP))];
    return edges.map((edge) => clamp(Math.floor(edge), -(2 ** 31), 2 ** 31 - 1));
  };
  const [[left, right], [top, bottom]] = [span(x, width), span(z, height)];
  return { left, right, top, bottom };
}

/**
 * @param {Tiles} tiles
 * @param {number} i
 * @param {number} j
 */
export function contains({ left, right, top, bottom }, i, j) {
  return i >= left && i <= right && j >= top && j <= bottom;
}

/** @type {(column: number, row: number) => number} */
function listOf(column, row) {
  return (row & (CELLS_ACROSS - 1)) * CELLS_ACROSS + (column & (CELLS_ACROSS - 1));
}

/** @param {Tiles} tiles */
function listsOf({ left, right, top, bottom }) {
  /** @type {(from: number, to: number) => number[]} */
  const cells = (from, to) => {
    const [first, last] = [from >> CELL_SHIFT, to >> CELL_SHIFT];
    return Array.from({ length: Math.min(last - first + 1, CELLS_ACROSS) }, (_, index) => first + index);
  };
  return cells(top, bottom).flatMap((row) => cells(left, right).map((column) => listOf(column, row)));
}
