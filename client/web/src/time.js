/**
 * Handed in, so that tests can own it.
 * @typedef {object} Time
 * @property {() => number} now Milliseconds since any moment.
 * @property {(ms: number, run: () => void) => () => void} after Returns a function that cancels it.
 */

/** @type {Time} */
export const systemTime = {
  now: () => performance.now(),
  after(ms, run) {
    let cancelled = false;
    const fire = () => void (cancelled || run());
    const timer = setTimeout(() => (globalThis.document?.hidden ? inFreshTask(fire) : fire()), ms);
    return () => {
      cancelled = true;
      clearTimeout(timer);
    };
  },
};

/**
 * A hidden tab runs timers once a second, but those that other timers set only once a minute.
 * @param {() => void} run
 */
function inFreshTask(run) {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    run();
  };
  port2.postMessage(null);
}

/**
 * Returns a function that stops it.
 * @param {Time} time
 * @param {number} ms
 * @param {() => void} run
 */
export function every(time, ms, run) {
  const repeat = () => {
    cancel = time.after(ms, repeat);
    run();
  };
  let cancel = time.after(ms, repeat);
  return () => cancel();
}

/** The most that one gap between two checks counts for. */
const LONGEST_GAP_MS = 500;

/**
 * How long a peer has said nothing. Time in which the page did not run counts for little, since
 * what the peer said meanwhile is still waiting to be read.
 */
export class Silence {
  #time;
  #checked;
  #ms = 0;

  /** @param {Time} time */
  constructor(time) {
    this.#time = time;
    this.#checked = time.now();
  }

  end() {
    this.#ms = 0;
    this.#checked = this.#time.now();
  }

  /** Its length in milliseconds. Check at least twice a second. */
  check() {
    const now = this.#time.now();
    this.#ms += Math.min(now - this.#checked, LONGEST_GAP_MS);
    this.#checked = now;
    return this.#ms;
  }
}
