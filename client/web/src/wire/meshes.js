// Fetches a 3D map's mesh, if the client lacks it. The view does not begin until the mesh is there, so an
// application never sees one without it.

import { WireError } from "../errors.js";
import { toHex } from "../hex.js";
import { Shape } from "../mesh/shape.js";
import { MAX_HELD_BYTES } from "./lanes.js";
import { MAIN_LANE } from "./protocol.js";

/** @import { SizedFrame } from "./lanes.js" */

/** How many of the latest maps' meshes are kept. */
const KEPT_MESHES = 8;

export class Meshes {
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

  /** @param {Uint8Array} hash */
  get(hash) {
    return this.#kept.get(toHex(hash));
  }

  /**
   * Returns the frames that need not wait any longer.
   * @param {SizedFrame} sized
   */
  admit(sized) {
    const { mesh, entered, view, lane } = sized.frame;
    if (mesh.length > 0) {
      if (!this.#wanted || view < this.#wanted.since) return [];
      const { hash, held } = this.#wanted;
      this.#keep(hash, new Shape(mesh));
      this.#wanted = undefined;
      return held;
    }
    if (entered) {
      const [hash, known] = [toHex(entered.mesh_hash), this.get(entered.mesh_hash)];
      // A view of another map that has ended before it could begin is skipped.
      if (this.#wanted?.hash !== hash) this.#wanted = undefined;
      if (known) this.#keep(hash, known);
      else if (hash) this.#wanted = { hash, since: view, held: [], heldBytes: 0, ...this.#wanted, askIn: view };
    }
    if (!this.#wanted || lane !== MAIN_LANE) return [sized];
    this.#wanted.heldBytes += sized.size;
    if (this.#wanted.heldBytes > MAX_HELD_BYTES) throw new WireError("too many frames wait for the mesh");
    this.#wanted.held.push(sized);
    return [];
  }

  /** The view in which to ask for its mesh, once. */
  takeRequest() {
    const view = this.#wanted?.askIn;
    delete this.#wanted?.askIn;
    return view;
  }

  handleDisconnect() {
    this.#wanted = undefined;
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
