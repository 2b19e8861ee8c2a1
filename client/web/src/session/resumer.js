// Getting a new connection with a ticket, at any game gateway: because the old one is lost, or
// because its gateway is draining.

import { MAIN_LANE, PROTOCOL_VERSION, ToGame } from "../wire/protocol.js";
import { keepDialling } from "./redial.js";

/** @import { Closed } from "../errors.js" */
/** @import { Inbound } from "../transport/connection.js" */
/** @import { Link } from "../transport/dialer.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Viewer } from "../wire/viewer.js" */
/** @import { Surroundings } from "./session.js" */

/** How long a relocation waits for the old connection: for its calls' outcomes, and then for its last frames. */
const HANDOVER_TIMEOUT_MS = 3000;
const WORTH_RESUMING = ["unspecified", "timed_out", "too_slow", "try_again", "shutting_down", "lost"];

/**
 * When relocating, `settling` holds calls until those in flight have outcomes, and `answered` reads
 * the old connection to its end. Otherwise both pass at once.
 * @typedef {{ name: "idle" }
 *   | { name: "connecting", stop: () => void }
 *   | { name: "settling", link: Link, until: number }
 *   | { name: "greeting", link: Link }
 *   | { name: "answered", link: Link, first: Inbound, until: number }} Stage
 */

/**
 * Whether another connection may fare better than one that ended so.
 * @param {Closed} closed
 */
export function isWorthResuming({ reason }) {
  return WORTH_RESUMING.includes(reason);
}

/** The attempts of one login. */
export class Resumer {
  #surroundings;
  #viewer;
  #wake;
  /** That of the latest connection. */
  #gateway;
  /** @type {Uint8Array | undefined} */
  #ticket;
  #graceMs = 0;
  #attempt = 0;
  #attemptInUse = 0;
  /**
   * When the character will have left. Set from the first trouble until the next view.
   * @type {number | undefined}
   */
  #deadline;
  /** @type {Stage} */
  #stage = { name: "idle" };
  /** Whether the old connection still works, and is only being left. */
  #isRelocating = false;

  /**
   * @param {Surroundings} surroundings
   * @param {Viewer} viewer
   * @param {Gateway} gateway
   * @param {() => void} wake Asks for a `poll`.
   */
  constructor(surroundings, viewer, gateway, wake) {
    this.#surroundings = surroundings;
    this.#viewer = viewer;
    this.#gateway = gateway;
    this.#wake = wake;
  }

  get isPossible() {
    return this.#surroundings.resume && this.#ticket !== undefined;
  }

  get isTrying() {
    return this.#stage.name !== "idle";
  }

  /** Whether the server may have heard of a later connection than the one in use. */
  get hasSuperseded() {
    return this.#attempt > this.#attemptInUse;
  }

  get isGraceOver() {
    return this.#now() >= (this.#deadline ?? Infinity);
  }

  /**
   * @param {Uint8Array} ticket
   * @param {number} graceMs
   */
  handleWelcome(ticket, graceMs) {
    [this.#ticket, this.#graceMs] = [ticket, graceMs];
  }

  /** The character is known to be in a world, so its grace period has not begun. */
  handleEntered() {
    if (!this.isTrying) this.#deadline = undefined;
  }

  /** The server times out when the client does, and only then begins the grace period. */
  handleTimeout() {
    if (this.#deadline !== undefined) this.#deadline = this.#now() + this.#graceMs;
  }

  /** The old connection is lost or silent. Returns whether that is news to the player. */
  start() {
    const isNews = !this.isTrying || (this.#stage.name === "connecting" && this.#isRelocating);
    this.#isRelocating = false;
    if (isNews) this.#connect({ lost: [this.#gateway], isRepeat: this.#deadline !== undefined });
    this.#deadline ??= this.#now() + this.#graceMs;
    return isNews;
  }

  /**
   * Moves to one of `games`, and keeps the old connection working meanwhile.
   * @param {Gateway[]} games
   */
  relocate(games) {
    if (!this.isPossible || this.isTrying) return;
    this.#isRelocating = true;
    this.#connect({ offered: games, isRepeat: false });
  }

  /**
   * The old connection has spoken. Stops trying, unless it is being left or a hello is out, which
   * will displace it anyway. Returns whether it stopped.
   */
  callOff() {
    if (this.#stage.name !== "connecting" || this.#isRelocating) return false;
    this.stop();
    this.#deadline = undefined;
    return true;
  }

  stop() {
    const stage = this.#stage;
    this.#stage = { name: "idle" };
    if (stage.name === "connecting") stage.stop();
    else if (stage.name !== "idle") stage.link.connection.close();
  }

  /**
   * A new connection and the first thing that it said, or a final refusal, once there is either.
   * @returns {{ link: Link, first: Inbound } | { refusal: Closed } | undefined}
   */
  poll() {
    const stage = this.#stage;
    const isPatient = this.#isRelocating && "until" in stage && this.#now() < stage.until;
    if (stage.name === "settling" && !(isPatient && this.#viewer.hasCallsInFlight)) this.#greet(stage.link);
    if (stage.name !== "answered") return undefined;
    const { link, first } = stage;
    if (first.closed) {
      if (!isWorthResuming(first.closed)) return { refusal: first.closed };
      this.#viewer.isHolding = false;
      this.#connect({ lost: this.#isRelocating ? [] : [this.#gateway], isRepeat: true });
    }
    if (first.closed || isPatient) return undefined;
    this.#stage = { name: "idle" };
    this.#isRelocating = this.#viewer.isHolding = false;
    [this.#gateway, this.#attemptInUse] = [link.gateway, this.#attempt];
    return { link, first };
  }

  /** @param {Parameters<typeof keepDialling>[1]} plan */
  #connect(plan) {
    this.stop();
    const stop = keepDialling(this.#surroundings, plan, (link) => {
      this.#viewer.isHolding = this.#isRelocating;
      this.#stage = { name: "settling", link, until: this.#now() + HANDOVER_TIMEOUT_MS };
      this.#wake();
    });
    this.#stage = { name: "connecting", stop };
  }

  /** @param {Link} link */
  #greet(link) {
    const hello = { protocol_version: PROTOCOL_VERSION, ticket: this.#ticket, attempt: ++this.#attempt };
    this.#stage = { name: "greeting", link };
    link.connection.send(MAIN_LANE, ToGame.encode({ hello }));
    link.connection.listen((first) => {
      link.connection.listen(undefined);
      this.#stage = { name: "answered", link, first, until: this.#now() + HANDOVER_TIMEOUT_MS };
      this.#wake();
    });
  }

  #now() {
    return this.#surroundings.time.now();
  }
}
