/** @import { Value } from "../types.js" */

/** The hashes of this many of the newest frames are compared. */
const COMPARED_FRAMES = 1200;
/** These two and a report's other fields fit an unreliable call. */
const [REPORTED_INPUT_BYTES, REPORTED_HASHES] = [600, 40];
/** The most that protobuf adds to an input. */
const INPUT_BYTES = 15;

/** A client's inputs and hashes, which it repeats until the server has acknowledged them. */
export class Outbox {
  /** @type {{ frame: number, data: Uint8Array }[]} */
  inputs = [];
  /**
   * Without gaps. Those that were taken stay, since a server that takes over needs them again.
   * @type {{ frame: number, hash: bigint }[]}
   */
  hashes = [];
  /** The number of the input before the first of `inputs`. */
  #inputsSealed = 0;
  #hashesTaken = 0;

  /**
   * @param {number} frame
   * @param {bigint} hash
   */
  addHash(frame, hash) {
    if (this.hashes.push({ frame, hash }) > COMPARED_FRAMES) this.hashes.shift();
  }

  /** Their numbers stay used, since the server may have some of them. */
  dropInputs() {
    this.#inputsSealed += this.inputs.splice(0).length;
  }

  /** @param {Value} by A `LockstepFrames`. */
  acknowledge(by) {
    const sealed = Math.max(Number(by.inputs_sealed) - this.#inputsSealed, 0);
    this.inputs.splice(0, sealed);
    this.#inputsSealed += sealed;
    this.#hashesTaken = Number(by.hashes_taken);
  }

  /** Its part of a `LockstepReport`. */
  report() {
    let bytes = 0;
    const hashes = this.hashes.filter(({ frame }) => frame > this.#hashesTaken).slice(0, REPORTED_HASHES);
    return {
      first_input: this.#inputsSealed + 1,
      inputs: this.inputs.filter(({ data }) => (bytes += data.length + INPUT_BYTES) <= REPORTED_INPUT_BYTES),
      first_hash: hashes[0]?.frame ?? 0,
      hashes: hashes.map(({ hash }) => hash),
    };
  }
}
