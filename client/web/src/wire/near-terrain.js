// Keeps the chunks round the character, on a map whose terrain is fetched in parts.

import { WireError } from "../errors.js";
import { joinMeshes } from "../mesh/data.js";
import { Shape } from "../mesh/shape.js";

/** @import { Tiles } from "../terrain/obstacles.js" */
/** @import { Point } from "../types.js" */
/** @import { ChunkLayout, TerrainChunk } from "./protocol.js" */
/** @import { Ground, View } from "./view.js" */

/** @typedef {Tiles} Window A rectangle of chunks. */

/** How often the character's place is looked at. */
const FOLLOW_TICKS = 4;
/** A world renews a course at least this often. */
const COURSE_TICKS = 100;
const [MAX_REACH, MAX_ACROSS, MIN_SIDE, MAX_SIDE] = [400, 256, 32, 512];

export class NearTerrain {
  /**
   * The view in which chunks are asked for, while there is a connection.
   * @type {number | undefined}
   */
  view;
  /**
   * The latest window that was complete.
   * @type {{ window: Window, ground: Ground } | undefined}
   */
  joined;
  #wanted;
  /**
   * Those of the wanted window that have come.
   * @type {Map<number, TerrainChunk>}
   */
  #chunks = new Map();
  #mustAsk = false;
  #followedAt = 0;

  /**
   * @param {ChunkLayout} layout
   * @param {Point} at
   */
  constructor(layout, at) {
    const { side, columns, rows, reach } = layout;
    if (side < MIN_SIDE || side > MAX_SIDE || reach > MAX_REACH || [columns, rows].some((it) => it < 1 || it > MAX_ACROSS)) {
      throw new WireError("the terrain's chunks make no sense");
    }
    this.layout = layout;
    this.#wanted = this.#window(at, reach + side / 2);
  }

  /**
   * Returns whether there is enough for the view to begin.
   * @param {number} view
   * @param {Point} at
   */
  enter(view, at) {
    this.#want(at, this.layout.reach);
    [this.view, this.#mustAsk] = [view, true];
    return this.joined !== undefined && covers(this.joined.window, this.#window(at, this.layout.reach / 2));
  }

  /**
   * A client takes the steps of those who steer, so it also needs the terrain where they may go.
   * @param {View} view
   */
  follow(view) {
    const turn = Math.floor(view.tick / FOLLOW_TICKS);
    const me = turn !== this.#followedAt && view.entity(view.me)?.poseAt(view.tick);
    this.#followedAt = turn;
    if (!me) return;
    let { reach } = this.layout;
    for (const { motion } of view.entities.values()) {
      if (!motion?.course?.direction) continue;
      const range = Math.max(Math.abs(motion.pose.x - me.x), Math.abs(motion.pose.z - me.z)) + motion.course.speed * COURSE_TICKS;
      if (range <= MAX_REACH) reach = Math.max(reach, range);
    }
    this.#want(me, reach);
  }

  /** What to ask for, once. */
  takeRequest() {
    const missing = this.#mustAsk && this.view !== undefined ? this.#missing() : [];
    this.#mustAsk = false;
    return missing.length > 0 ? { view: this.view, wants_chunks: missing } : undefined;
  }

  /**
   * Returns whether they have made a new terrain.
   * @param {TerrainChunk[]} chunks
   */
  insert(chunks) {
    const missing = new Set(this.#missing());
    if (missing.size === 0) return false;
    for (const chunk of chunks) if (missing.delete(chunk.index)) this.#chunks.set(chunk.index, chunk);
    if (missing.size > 0) return false;
    const all = this.#indexes().flatMap((index) => this.#chunks.get(index) ?? []);
    const ground = this.layout.width > 0 ? { tiles: this.#tilesOf(all) } : { shape: new Shape(joinMeshes(all)) };
    this.joined = { window: this.#wanted, ground };
    return true;
  }

  /**
   * @param {Point} at
   * @param {number} reach
   */
  #want(at, reach) {
    if (covers(this.#wanted, this.#window(at, reach))) return;
    // A little more than is needed, so that pacing to and fro fetches nothing.
    [this.#wanted, this.#mustAsk] = [this.#window(at, reach + this.layout.side / 2), true];
    const kept = new Set(this.#indexes());
    this.#chunks = new Map([...this.#chunks].filter(([index]) => kept.has(index)));
  }

  /**
   * The chunks within `reach` of a point, or else the nearest.
   * @param {Point} at
   * @param {number} reach
   * @returns {Window}
   */
  #window(at, reach) {
    const { x, z, side, columns, rows } = this.layout;
    /** @type {(along: number, count: number) => number[]} */
    const span = (along, count) => [-reach, reach].map((by) => Math.min(Math.max(Math.floor((along + by) / side) || 0, 0), count - 1));
    const [[left, right], [top, bottom]] = [span(at.x - x, columns), span(at.z - z, rows)];
    return { left, right, top, bottom };
  }

  #indexes() {
    const [{ left, right, top, bottom }, indexes] = [this.#wanted, /** @type {number[]} */ ([])];
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) indexes.push(row * this.layout.columns + column);
    }
    return indexes;
  }

  #missing() {
    return this.#indexes().filter((index) => !this.#chunks.has(index));
  }

  /** @param {TerrainChunk[]} chunks Those of the wanted window, row by row. */
  #tilesOf(chunks) {
    const [{ side, width, height }, { left, right, top, bottom }] = [this.layout, this.#wanted];
    if (chunks.some(({ blocked }) => blocked.length !== Math.ceil((side * side) / 8))) {
      throw new WireError(`a chunk is not of ${side} x ${side} tiles`);
    }
    const [across, down] = [Math.min(width, (right + 1) * side) - left * side, Math.min(height, (bottom + 1) * side) - top * side];
    if (across < 1 || down < 1) throw new WireError("the terrain's chunks make no sense");
    const blocked = new Uint8Array(Math.ceil((across * down) / 8));
    for (let j = 0, index = 0; j < down; j++) {
      for (let i = 0; i < across; i++, index++) {
        const [chunk, bit] = [chunks[Math.floor(j / side) * (right - left + 1) + Math.floor(i / side)], (j % side) * side + (i % side)];
        blocked[index >> 3] |= ((chunk.blocked[bit >> 3] >> (bit & 7)) & 1) << (index & 7);
      }
    }
    return { width, height, blocked, known: { left: left * side, top: top * side, across, down } };
  }
}

/** @type {(outer: Window, inner: Window) => boolean} */
const covers = (outer, inner) =>
  outer.left <= inner.left && outer.top <= inner.top && inner.right <= outer.right && inner.bottom <= outer.bottom;
