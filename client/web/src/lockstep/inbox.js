/** @import { Value } from "../types.js" */
/** @import { WorldEvent } from "../wire/viewer.js" */

/** @typedef {{ name: string, value: Value }} Incoming */

export const PACKAGE = "evershard.lockstep";
const NAMES = new Set(["Resync", "Sync", "Frames", "Backlog", "SnapshotWanted", "Desync"].map((it) => `Lockstep${it}`));
/** Past this, the follower has not been run for long, and starts anew from where it was. */
const MAX_MESSAGES = 4096;
/** @type {Incoming} */
const INTERRUPTED = { name: "LockstepResync", value: {} };

/** Keeps lockstep's messages apart from a client's other events. It does nothing until it is opened. */
export class Inbox {
  isOpen = false;
  /** It outlasts a follower, so that the next one does not take that one's messages. */
  lastFeed = 0;
  /** @type {Incoming[]} */
  messages = [];

  /**
   * Shows it an event. Returns whether that is lockstep's alone.
   * @param {WorldEvent} event
   */
  offer(event) {
    if (this.lastFeed === 0) return false;
    if (event[0] === "entered") this.#push(INTERRUPTED);
    if (event[0] === "outcome" && event[1].call.name.startsWith(`${PACKAGE}.`)) {
      const { call, outcome } = event[1];
      if (outcome.status === "refused" && call.name.endsWith("Follow")) this.#push({ name: "refused", value: outcome });
      return true;
    }
    if (event[0] !== "rpc" || !NAMES.has(event[1].name)) return false;
    this.#push(event[1]);
    return true;
  }

  /** @param {Incoming} message */
  #push(message) {
    if (this.isOpen && this.messages.push(message) > MAX_MESSAGES) this.messages = [INTERRUPTED];
  }
}
