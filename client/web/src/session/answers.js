import { CallFailed } from "../errors.js";

/** @import { Outcome } from "../types.js" */
/** @import { Call } from "../wire/calls.js" */
/** @import { View } from "../wire/view.js" */
/** @import { WorldEvent } from "../wire/viewer.js" */

/**
 * @typedef {object} Teleport
 * @property {Call | null} call Null once it has its outcome. Until then a fresh view is not its doing.
 * @property {string} map
 * @property {() => void} resolve
 * @property {(error: Error) => void} reject
 */

/** Settles the promises of calls and teleports. */
export class Answers {
  /** @type {Map<Call, (outcome: Outcome) => void>} */
  #calls = new Map();
  /** @type {Teleport | undefined} */
  #teleport;
  /** That of the last view. */
  #world = "";

  /**
   * @param {Call} call
   * @returns {Promise<Outcome>}
   */
  outcomeOf(call) {
    return new Promise((resolve) => this.#calls.set(call, resolve));
  }

  /**
   * @param {Call} call
   * @param {string} map
   * @returns {Promise<void>}
   */
  arrivalBy(call, map) {
    this.failTeleport(new CallFailed("superseded", "another map was asked for meanwhile"));
    return new Promise((resolve, reject) => (this.#teleport = { call, map, resolve, reject }));
  }

  /**
   * @param {WorldEvent} event
   * @param {View | null | undefined} view
   */
  handle([name, event], view) {
    const [teleport, lastWorld] = [this.#teleport, this.#world];
    if (name === "entered") this.#world = event.world;
    if (name === "outcome") {
      const { call, outcome } = event;
      this.#calls.get(call)?.(outcome);
      this.#calls.delete(call);
      if (teleport?.call !== call) return;
      teleport.call = null;
      if (outcome.status === "refused") this.failTeleport(new CallFailed("refused", outcome.message));
    } else if (name === "problem" && event.kind === "teleport") {
      this.failTeleport(new CallFailed("refused", event.message));
    } else if (name === "entered" && teleport?.call === null) {
      this.#teleport = undefined;
      // A reload of the world that it is leaving gives a fresh view too.
      const hasLeft = event.world !== lastWorld || view?.followsTeleport;
      if (hasLeft && !view?.teleportFailure && event.map === teleport.map) teleport.resolve();
      else teleport.reject(new CallFailed("elsewhere", `the map was full or gone, and the character is in ${event.map}`));
    }
  }

  /** @param {Error} error */
  failTeleport(error) {
    this.#teleport?.reject(error);
    this.#teleport = undefined;
  }
}
