/** @import { Time } from "../time.js" */
/** @import { Events } from "../types.js" */
/** @import { PublicEvent } from "../wire/viewer.js" */

/** @type {(keyof Events)[]} */
const NAMES = [
  "entered",
  "left",
  "schema",
  "table",
  "terrain",
  "spawned",
  "despawned",
  "moved",
  "changed",
  "removed",
  "rpc",
  "refused",
  "problem",
  "waiting",
  "resuming",
  "resumed",
  "announcement",
  "host_changed",
  "closed",
];

/** Tells the application of events, in order, whatever its listeners do meanwhile. */
export class Listeners {
  /** @type {Map<keyof Events, Set<(event: any) => void>>} */
  #byName = new Map(NAMES.map((name) => [name, new Set()]));
  /** @type {PublicEvent[]} */
  #queue = [];
  /** @type {"held" | "idle" | "telling"} */
  #state = "held";
  #time;

  /** @param {Time} time */
  constructor(time) {
    this.#time = time;
  }

  /**
   * @param {keyof Events} name
   * @param {(event: any) => void} listener
   */
  add(name, listener) {
    const listeners = this.#byName.get(name);
    if (!listeners) throw new TypeError(`there is no event ${JSON.stringify(name)}; there are: ${NAMES.join(", ")}`);
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  /** @param {PublicEvent} event */
  queue(event) {
    this.#queue.push(event);
  }

  /** Events are held until the task after this one, when the application has had its turn to listen. */
  release() {
    this.#time.after(0, () => {
      this.#state = "idle";
      this.tell();
    });
  }

  tell() {
    if (this.#state !== "idle") return;
    this.#state = "telling";
    for (const [name, event] of this.#queue.splice(0)) {
      for (const listener of [...(this.#byName.get(name) ?? [])]) {
        try {
          listener(event);
        } catch (error) {
          (globalThis.reportError ?? console.error)(error);
        }
      }
    }
    this.#state = "idle";
    // In a later task, so that a listener that causes its own event cannot hang the page.
    if (this.#queue.length > 0) this.#time.after(0, () => this.tell());
  }
}
