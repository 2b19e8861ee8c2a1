import { WireError } from "../errors.js";
import { LANES } from "./protocol.js";

/** @import { WorldFrame } from "./protocol.js" */

/** @typedef {{ frame: WorldFrame, size: number }} SizedFrame */

/** More than an honest world can have outstanding. */
export const MAX_HELD_BYTES = 64 << 20;

/** Frames overtake each other across lanes. This holds each until what it follows has come. */
export class Lanes {
  /** That of the last `entered` that was handed out. */
  view = 0;
  /**
   * How many of this view's frames each lane has handed out.
   * @type {number[]}
   */
  applied = Array(LANES).fill(0);
  /** @type {SizedFrame[][]} */
  #held = Array.from({ length: LANES }, () => []);
  #heldBytes = 0;

  /** @param {SizedFrame} sized */
  push({ frame, size }) {
    frame.tick = Number(frame.tick);
    this.#heldBytes += size;
    if (this.#heldBytes > MAX_HELD_BYTES) throw new WireError("too many frames wait for others");
    if (frame.lane >= LANES) throw new WireError(`there is no lane ${frame.lane}`);
    this.#held[frame.lane].push({ frame, size });
  }

  nextReady() {
    for (;;) {
      // Other lanes first, so that they finish with a view before lane 0 replaces it.
      const ready = this.#held.findLast(([head]) => head && !this.#mustWait(head.frame))?.shift();
      if (!ready) return undefined;
      const { frame, size } = ready;
      this.#heldBytes -= size;
      if (frame.view > this.view) {
        this.view = frame.view;
        this.applied.fill(0);
      }
      if (frame.view === this.view) {
        this.applied[frame.lane]++;
        return frame;
      }
    }
  }

  /** @param {WorldFrame} frame */
  #mustWait({ view, after, entered }) {
    if (view === this.view) return after.some((needed, lane) => needed > this.applied[lane]);
    return view > this.view && !entered;
  }
}
