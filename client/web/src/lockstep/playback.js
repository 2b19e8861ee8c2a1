import { messageOf } from "../errors.js";
import { digest } from "./digest.js";

/** @import { Operation, Simulation, Step, Value } from "../types.js" */

const MAX_SNAPSHOT_BYTES = 1 << 20;
/** The server asks for the newest that most players have reached. */
const KEPT_CHECKPOINTS = 8;

/**
 * A client's copy of one match: its state, and the frames that it has yet to run.
 * @template {Simulation} S
 */
export class Playback {
  /** @type {S | null} */
  state = null;
  /** The frame that `state` comes after. */
  frame = 0;
  /** The newest frame that has arrived. */
  received = 0;
  /** @type {Value[]} */
  ready = [];
  /** @type {{ frame: number, saved: Uint8Array }[]} */
  checkpoints = [];
  #load;
  /**
   * The `LockstepSync` whose snapshot a step is to load, so that the state changes only when the application is told.
   * @type {Value | undefined}
   */
  #unloaded;
  #snapshotEvery = 0;
  /** @type {string | undefined} */
  #end;

  /** @param {(state: Uint8Array) => S} load */
  constructor(load) {
    this.#load = load;
  }

  /** @param {Value} sync A `LockstepSync` that has a snapshot. */
  restart(sync) {
    [this.ready, this.checkpoints, this.#end] = [[], [], undefined];
    [this.received, this.#snapshotEvery, this.#unloaded] = [Number(sync.snapshot.frame), sync.snapshot_every, sync];
  }

  /** @param {Value} frame The one after `received`. */
  push(frame) {
    this.received++;
    this.ready.push(frame);
  }

  /** @returns {Step | null} */
  step() {
    const [sync, end] = [this.#unloaded, this.#end];
    [this.#unloaded, this.#end] = [undefined, undefined];
    if (sync) return this.#resync(sync);
    if (end !== undefined) return { kind: "ended", frame: this.frame, cause: causeOf(end) };
    const next = this.state && this.ready.shift();
    return this.state && next ? this.#run(this.state, next) : null;
  }

  /**
   * @param {Value} sync
   * @returns {Step}
   */
  #resync({ snapshot, cause }) {
    try {
      this.state = this.#load(snapshot.state.slice());
    } catch (error) {
      return { kind: "failed", reason: messageOf(error) };
    }
    [this.frame, this.#end] = [Number(snapshot.frame), snapshot.end];
    return { kind: "resynced", frame: this.frame, cause: causeOf(cause) };
  }

  /**
   * @param {S} state
   * @param {Value} next
   * @returns {Step}
   */
  #run(state, { operations, end }) {
    const frame = ++this.frame;
    this.#end = end;
    state.step(frame, operations.flatMap(operationOf));
    if (end === undefined && frame % this.#snapshotEvery !== 0) {
      return { kind: "ran", frame, hash: BigInt.asUintN(64, BigInt(state.hash?.() ?? digest(state.save()))) };
    }
    // A copy, since a simulation may hand out the memory that it goes on to change.
    const saved = state.save().slice();
    if (saved.length <= MAX_SNAPSHOT_BYTES && this.checkpoints.push({ frame, saved }) > KEPT_CHECKPOINTS) {
      this.checkpoints.shift();
    }
    return { kind: "ran", frame, hash: digest(saved) };
  }
}

/**
 * @param {Value} operation
 * @returns {Operation[]}
 */
function operationOf({ seat, input, join, leave }) {
  if (input) return [{ kind: "input", seat, data: input }];
  if (join) return [{ kind: "join", seat, character: String(join.character), data: join.data }];
  return leave ? [{ kind: "leave", seat }] : [];
}

/** @param {string | number} name Of an `EndCause` or a `ResyncCause`. */
function causeOf(name) {
  return String(name).replace(/^.*_CAUSE_/, "").toLowerCase();
}
