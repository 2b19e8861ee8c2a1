// Getting a new connection with a ticket, at any game gateway: because the old one is lost, or
// because its gateway is draining.

import { MAIN_LANE, PROTOCOL_VERSION, ToGame } from "../wire/protocol.js";
import { keepDialling } from "./redial.js";

/** @import { Closed } from "../errors.js" */
/** @import { Inbound } from "../transport/connection.js" */
/** @import { Dialled } from "../transport/dialer.js" */
/** @import { Gateway, Welcome } from "../wire/protocol.js" */
/** @import { Viewer } from "../wire/viewer.js" */
/** @import { Environment } from "./session.js" */

/** How long a relocation waits for the old connection: for its calls' outcomes, and then for its last frames. */
const RELOCATION_TIMEOUT_MS = 3000;
const WORTH_RESUMING = ["unspecified", "timed_out", "too_slow", "try_again", "shutting_down", "lost"];

/**
 * When relocating, `settling` holds calls until those in flight have outcomes, and `answered` reads
 * the old connection to its end. Otherwise both pass at once.
 * @typedef {{ name: "idle" }
 *   | { name: "connecting", stop: () => void }
 *   | { name: "settling", dialled: Dialled, until: number }
 *   | { name: "greeting", dialled: Dialled }
 *   | { name: "answered", dialled: Dialled, first: Inbound, until: number }} ResumeState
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
  #environment;
  #viewer;
  #wake;
  /** That of the latest connection. */
  #gateway;
  /** @type {Uint8Array | undefined} */
  #ticket;
  /**
   * The gateway to dial first if the latest is lost.
   * @type {Gateway | undefined}
   */
  #standby;
  /**
   * A player's host and its successors.
   * @type {Gateway[]}
   */
  #hosts = [];
  #hostUrl = "";
  #graceMs = 0;
  #attempt = 0;
  #attemptInUse = 0;
  /**
   * When the character will have left. Set from the first trouble until the next view.
   * @type {number | undefined}
   */
  #deadline;
  /** @type {ResumeState} */
  #state = { name: "idle" };
  /** Whether the old connection still works, and is only being left. */
  #isRelocating = false;

  /**
   * @param {Environment} environment
   * @param {Viewer} viewer
   * @param {Gateway} gateway
   * @param {() => void} wake Asks for a `poll`.
   */
  constructor(environment, viewer, gateway, wake) {
    this.#environment = environment;
    this.#viewer = viewer;
    this.#gateway = gateway;
    this.#wake = wake;
  }

  get isPossible() {
    return this.#environment.resume && this.#ticket !== undefined;
  }

  get isTrying() {
    return this.#state.name !== "idle";
  }

  /** Whether the server may have heard of a later connection than the one in use. */
  get hasSuperseded() {
    return this.#attempt > this.#attemptInUse;
  }

  get isGraceOver() {
    return this.#now() >= (this.#deadline ?? Infinity);
  }

  /**
   * Returns whether the game has another host than at the last welcome.
   * @param {Welcome} welcome
   */
  handleWelcome({ ticket, grace_ms, standby, hosts, host_url }) {
    const hasMoved = this.#hostUrl !== "" && this.#hostUrl !== host_url;
    [this.#ticket, this.#graceMs, this.#standby] = [ticket, grace_ms, standby];
    [this.#hosts, this.#hostUrl] = [hosts, host_url];
    return hasMoved;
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
    const isNews = !this.isTrying || (this.#state.name === "connecting" && this.#isRelocating);
    this.#isRelocating = false;
    if (isNews) this.#connect({ standby: this.#standby, lost: [this.#gateway], isRepeat: this.#deadline !== undefined });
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
    if (this.#state.name !== "connecting" || this.#isRelocating) return false;
    this.stop();
    this.#deadline = undefined;
    return true;
  }

  stop() {
    const state = this.#state;
    this.#state = { name: "idle" };
    if (state.name === "connecting") state.stop();
    else if (state.name !== "idle") state.dialled.connection.close();
  }

  /**
   * A new connection and the first thing that it said, or a final refusal, once there is either.
   * @returns {{ dialled: Dialled, first: Inbound } | { refusal: Closed } | undefined}
   */
  poll() {
    const state = this.#state;
    const mayWait = this.#isRelocating && "until" in state && this.#now() < state.until;
    if (state.name === "settling" && !(mayWait && this.#viewer.hasCallsInFlight)) this.#greet(state.dialled);
    if (state.name !== "answered") return undefined;
    const { dialled, first } = state;
    if (first.closed) {
      if (!isWorthResuming(first.closed)) return { refusal: first.closed };
      this.#viewer.isHolding = false;
      this.#connect({ standby: this.#standby, lost: this.#isRelocating ? [] : [this.#gateway], isRepeat: true });
    }
    if (first.closed || mayWait) return undefined;
    this.#state = { name: "idle" };
    this.#isRelocating = this.#viewer.isHolding = false;
    [this.#gateway, this.#attemptInUse] = [dialled.gateway, this.#attempt];
    return { dialled, first };
  }

  /** @param {Parameters<typeof keepDialling>[1]} plan */
  #connect(plan) {
    this.stop();
    const stop = keepDialling(this.#environment, { ...plan, hosts: this.#hosts }, (dialled) => {
      this.#viewer.isHolding = this.#isRelocating;
      this.#state = { name: "settling", dialled, until: this.#now() + RELOCATION_TIMEOUT_MS };
      this.#wake();
    });
    this.#state = { name: "connecting", stop };
  }

  /** @param {Dialled} dialled */
  #greet(dialled) {
    const hello = { protocol_version: PROTOCOL_VERSION, ticket: this.#ticket, attempt: ++this.#attempt };
    this.#state = { name: "greeting", dialled };
    dialled.connection.send(MAIN_LANE, ToGame.encode({ hello }));
    dialled.connection.listen((first) => {
      dialled.connection.listen(undefined);
      this.#state = { name: "answered", dialled, first, until: this.#now() + RELOCATION_TIMEOUT_MS };
      this.#wake();
    });
  }

  #now() {
    return this.#environment.time.now();
  }
}
