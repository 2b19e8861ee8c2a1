// Chromium counts each WebTransport handshake that fails or is cancelled against the page for five
// minutes. Each one doubles its delay before the page's next handshake, to whichever server, and a
// dozen make that longer than a grace period. So a page spends them sparingly:
//
// - A gateway whose handshake failed is left alone for a time that doubles with each failure too.
// - A handshake that is no longer wanted is not cancelled. The next attempt takes it over, and if
//   there is none it is closed once it is through.

import { keyOf } from "../discovery.js";
import { startWebTransport } from "./webtransport.js";

/** @import { Time } from "../time.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Connection } from "./connection.js" */

/** @typedef {{ resolve: (connection: Connection) => void, reject: (error: unknown) => void }} Waiter */
/** @typedef {{ key: string, waiter?: Waiter }} Handshake */

const FAILURE_MEMORY_MS = 5 * 60_000;
const FIRST_PAUSE_MS = 500;
const LONGEST_ONLINE_PAUSE_MS = 8000;
/** A transport's own retries get ever further apart, so a fresh handshake finds a mended link sooner. */
const HANDSHAKE_TIMEOUT_MS = 4000;
/** The most that Chromium holds a handshake back after one failure, and after any number. */
const [FIRST_THROTTLE_MS, LONGEST_THROTTLE_MS] = [15, 90_000];

/** The WebTransport handshakes of one page. */
export class Handshakes {
  #time;
  /**
   * The recent ones, oldest first. Each keeps its gateway from being dialled `until` then.
   * @type {{ at: number, until: number, key: string }[]}
   */
  #failures = [];
  /** @type {Set<Handshake>} */
  #underWay = new Set();

  /** @param {Time} time */
  constructor(time) {
    this.#time = time;
  }

  /**
   * @param {Gateway} gateway
   * @param {AbortSignal} signal Ends the wait, and does nothing after it.
   * @returns {Promise<Connection>}
   */
  async open(gateway, signal) {
    const key = keyOf(gateway);
    await this.#pause(key, signal);
    const handshake = [...this.#underWay].find((it) => it.key === key && !it.waiter) ?? this.#start(gateway);
    return new Promise((resolve, reject) => {
      handshake.waiter = { resolve, reject };
      const leave = () => {
        handshake.waiter = undefined;
        reject(signal.reason);
      };
      if (signal.aborted) leave();
      else signal.addEventListener("abort", leave);
    });
  }

  /**
   * Discovery has answered, so the network works, and a gateway that it names is alive.
   * @param {boolean} isBack Whether it had failed to, which explains the failures so far.
   */
  handleDiscovery(isBack) {
    const longest = isBack ? 0 : LONGEST_ONLINE_PAUSE_MS;
    for (const failure of this.#failures) failure.until = Math.min(failure.until, failure.at + longest);
  }

  /**
   * @param {string} key
   * @param {AbortSignal} signal
   * @returns {Promise<void> | undefined}
   */
  #pause(key, signal) {
    signal.throwIfAborted();
    const left = (this.#recentFailures().findLast((it) => it.key === key)?.until ?? 0) - this.#time.now();
    if (left <= 0) return undefined;
    return new Promise((resolve, reject) => {
      const cancel = this.#time.after(left, resolve);
      signal.addEventListener("abort", () => {
        cancel();
        reject(signal.reason);
      });
    });
  }

  /** @param {Gateway} gateway */
  #start(gateway) {
    const { connection, cancel } = startWebTransport(gateway);
    /** @type {Handshake} */
    const handshake = { key: keyOf(gateway) };
    const throttle = Math.min(FIRST_THROTTLE_MS * 2 ** this.#recentFailures().length, LONGEST_THROTTLE_MS);
    const stopTimer = this.#time.after(HANDSHAKE_TIMEOUT_MS + throttle, cancel);
    const end = () => {
      stopTimer();
      this.#underWay.delete(handshake);
      return handshake.waiter;
    };
    this.#underWay.add(handshake);
    connection.then(
      (connection) => {
        const waiter = end();
        if (waiter) waiter.resolve(connection);
        else connection.close();
      },
      (error) => {
        const [at, failures] = [this.#time.now(), this.#recentFailures()];
        const pause = Math.min(FIRST_PAUSE_MS * 2 ** failures.length, FAILURE_MEMORY_MS);
        failures.push({ at, until: at + pause, key: handshake.key });
        end()?.reject(error);
      },
    );
    return handshake;
  }

  #recentFailures() {
    return (this.#failures = this.#failures.filter(({ at }) => this.#time.now() - at < FAILURE_MEMORY_MS));
  }
}
