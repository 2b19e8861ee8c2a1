// Fetches a map's terrain, if the client lacks it: a whole mesh, or the chunks near its character. The view does
// not begin until that is there, so an application never sees one without it.

import { WireError } from "../errors.js";
import { toHex } from "../hex.js";
import { readMesh } from "../mesh/data.js";
import { Shape } from "../mesh/shape.js";
import { MAX_HELD_BYTES } from "./lanes.js";
import { NearTerrain } from "./near-terrain.js";
import { MAIN_LANE } from "./protocol.js";

/** @import { SizedFrame } from "./lanes.js" */
/** @import { ChunkLayout, Entered } from "./protocol.js" */
/** @import { Ground, View } from "./view.js" */

/** How many of the latest maps' meshes are kept. */
const KEPT_MESHES = 8;

export class Terrains {
  /**
   * By hash, with the one that was used last at the end.
   * @type {Map<string, Shape>}
   */
  #kept = new Map();
  /**
   * `held` has the main lane's frames. Those of the other lanes wait for these by themselves.
   * @type {{ hash: string, since: number, askIn?: number, held: SizedFrame[], heldBytes: number } | undefined}
   */
  #wanted;
  /**
   * Of the latest view, if its terrain comes in chunks.
   * @type {NearTerrain | undefined}
   */
  #near;
  /** Whether that has a terrain which the view lacks. */
  #hasChanged = false;

  /**
   * For a view that begins.
   * @param {Entered} entered
   * @returns {Ground}
   */
  of({ grid, mesh_hash: hash }) {
    this.#hasChanged = false;
    return this.#near?.joined?.ground ?? { tiles: grid, shape: this.#kept.get(toHex(hash)) };
  }

  /**
   * Returns the frames that need not wait any longer.
   * @param {SizedFrame} sized
   */
  admit(sized) {
    const { mesh, chunks, entered, view, lane } = sized.frame;
    if (mesh.length > 0) {
      if (!this.#wanted || view < this.#wanted.since) return [];
      this.#keep(this.#wanted.hash, new Shape(readMesh(mesh)));
      return this.#release();
    }
    if (chunks.length > 0) {
      if (this.#near?.view !== view || !this.#near.insert(chunks)) return [];
      this.#hasChanged = true;
      return this.#release();
    }
    if (entered) this.#enter(view, entered);
    if (!this.#wanted || lane !== MAIN_LANE) return [sized];
    this.#wanted.heldBytes += sized.size;
    if (this.#wanted.heldBytes > MAX_HELD_BYTES) throw new WireError("too many frames wait for the terrain");
    this.#wanted.held.push(sized);
    return [];
  }

  /** The terrain that has come for the character's new surroundings, once. */
  takeChange() {
    const ground = this.#hasChanged ? this.#near?.joined?.ground : undefined;
    this.#hasChanged = false;
    return ground;
  }

  /**
   * What to ask for, once.
   * @param {View | undefined} fed The view that is fed, if any is.
   */
  takeRequest(fed) {
    if (fed && !this.#wanted) this.#near?.follow(fed);
    if (this.#near) return this.#near.takeRequest();
    const view = this.#wanted?.askIn;
    delete this.#wanted?.askIn;
    return view === undefined ? undefined : { view, wants_mesh: true };
  }

  handleDisconnect() {
    this.#wanted = undefined;
    if (this.#near) this.#near.view = undefined;
  }

  /**
   * @param {number} view
   * @param {Entered} entered
   */
  #enter(view, { chunks: layout, mesh_hash: meshHash, x, z }) {
    const hash = toHex(layout?.hash ?? meshHash);
    // A view of another map that has ended before it could begin is skipped.
    if (this.#wanted?.hash !== hash) this.#wanted = undefined;
    if (keyOf(layout) !== keyOf(this.#near?.layout)) this.#near = layout && new NearTerrain(layout, { x, z });
    const known = this.#kept.get(hash);
    if (known) this.#keep(hash, known);
    const isThere = this.#near ? this.#near.enter(view, { x, z }) : known || !hash;
    if (!isThere) this.#wanted = { hash, since: view, held: [], heldBytes: 0, ...this.#wanted, askIn: view };
    else if (!this.#near) this.#wanted = undefined;
  }

  #release() {
    const held = this.#wanted?.held ?? [];
    this.#wanted = undefined;
    return held;
  }

  /**
   * @param {string} hash
   * @param {Shape} shape
   */
  #keep(hash, shape) {
    this.#kept.delete(hash);
    this.#kept.set(hash, shape);
    for (const old of [...this.#kept.keys()].slice(0, -KEPT_MESHES)) this.#kept.delete(old);
  }
}

/** @param {ChunkLayout | undefined} layout */
const keyOf = (layout) => layout && JSON.stringify({ ...layout, hash: toHex(layout.hash) });
