import { setImmediate as settle } from "node:timers/promises";

/** A `Time` that passes only when a test says so. */
export class VirtualTime {
  #now = 0;
  #timers = new Set();

  now() {
    return this.#now;
  }

  after(ms, run) {
    const timer = { at: this.#now + ms, run };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  get pendingTimers() {
    return this.#timers.size;
  }

  /** Runs each timer that falls due, and the promises that it settles. */
  async pass(ms) {
    const end = this.#now + ms;
    for (;;) {
      await settle();
      const [next] = [...this.#timers].filter(({ at }) => at <= end).sort((one, other) => one.at - other.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#now = Math.max(this.#now, next.at);
      next.run();
    }
    this.#now = end;
  }

  /** As when the page does not run: no timer fires. */
  freeze(ms) {
    this.#now += ms;
  }
}
