// On a stream, a frame is a 4-byte big-endian length and that many bytes.

import { WireError } from "../errors.js";
import { MAX_FRAME_BYTES } from "./connection.js";

const LENGTH_BYTES = 4;

/** @param {Uint8Array} frame */
export function withLength(frame) {
  const framed = new Uint8Array(LENGTH_BYTES + frame.length);
  new DataView(framed.buffer).setUint32(0, frame.length);
  framed.set(frame, LENGTH_BYTES);
  return framed;
}

/** Cuts a stream's chunks into frames. */
export class FrameSplitter {
  #length = new Uint8Array(LENGTH_BYTES);
  /** The length, or the frame that follows it. */
  #filling = this.#length;
  #filled = 0;

  /**
   * The frames that this chunk completes.
   * @param {Uint8Array} chunk
   */
  *split(chunk) {
    for (;;) {
      const part = chunk.subarray(0, this.#filling.length - this.#filled);
      this.#filling.set(part, this.#filled);
      this.#filled += part.length;
      if (this.#filled < this.#filling.length) return;
      chunk = chunk.subarray(part.length);
      this.#filled = 0;
      if (this.#filling === this.#length) {
        const length = new DataView(this.#length.buffer).getUint32(0);
        if (length > MAX_FRAME_BYTES) throw new WireError(`a frame has ${length} bytes`);
        this.#filling = new Uint8Array(length);
      } else {
        yield this.#filling;
        this.#filling = this.#length;
      }
    }
  }
}
