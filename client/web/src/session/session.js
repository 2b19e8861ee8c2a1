import { CallFailed, messageOf } from "../errors.js";
import { Inbox } from "../lockstep/inbox.js";
import { Smoother } from "../smoothing/smoother.js";
import { shortName } from "../wire/schema.js";
import { Viewer } from "../wire/viewer.js";
import { Answers } from "./answers.js";
import { Driver } from "./driver.js";
import { Listeners } from "./listeners.js";

/** @import { Discovery } from "../discovery.js" */
/** @import { Closed } from "../errors.js" */
/** @import { Move } from "../smoothing/prediction.js" */
/** @import { Time } from "../time.js" */
/** @import { Dialer, Dialled } from "../transport/dialer.js" */
/** @import { Outcome, Value } from "../types.js" */
/** @import { View } from "../wire/view.js" */

/**
 * @typedef {object} Environment
 * @property {Time} time
 * @property {() => number} random
 * @property {Pick<Discovery, "gateways">} discovery
 * @property {Pick<Dialer, "dial">} dialer
 * @property {boolean} resume
 * @property {boolean} predict
 */

/** How long a fresh view may be without the own character: a world need not replicate at all. */
const APPEARANCE_TIMEOUT_MS = 2000;

/** All that a client knows. It passes what the viewer hears on to the application, and its calls back. */
export class Session {
  listeners;
  lockstep = new Inbox();
  #environment;
  #viewer = new Viewer();
  #answers = new Answers();
  #driver;
  /** @type {Smoother | undefined} */
  #smoother;
  /** @type {Closed | undefined} */
  #closed;
  /**
   * Each is tried after every change, and dropped once it holds.
   * @type {Set<() => boolean>}
   */
  #conditions = new Set();

  /**
   * @param {Environment} environment
   * @param {Dialled} dialled
   */
  constructor(environment, dialled) {
    this.listeners = new Listeners(environment.time);
    this.#environment = environment;
    this.#driver = new Driver(environment, dialled, this.#viewer, {
      tell: (event) => this.listeners.queue(event),
      follow: (wasPacket) => this.#follow(wasPacket),
      close: (closed) => this.close(closed),
    });
    this.whenClosed = this.until(() => false).then(() => /** @type {Closed} */ (this.#closed));
  }

  /**
   * Resolves once the character is in a world. Only then is there a view.
   * @param {Uint8Array} token
   */
  async start(token) {
    this.#driver.start(token);
    await this.until(() => Boolean(this.#viewer.view));
    if (!this.#viewer.view) throw this.#closed;
    await this.#ownCharacter();
    this.listeners.release();
  }

  /** @returns {Pick<Environment, "time" | "random">} */
  get environment() {
    return this.#environment;
  }

  get view() {
    return /** @type {View} */ (this.#viewer.view);
  }

  /** The view, unless the client is between two worlds or connections. */
  get liveView() {
    return this.#viewer.isAttached ? this.#viewer.view : undefined;
  }

  get smoother() {
    return /** @type {Smoother} */ (this.#smoother);
  }

  get stats() {
    return { ...this.#driver.meter.figures };
  }

  get status() {
    if (this.#closed) return "closed";
    if (this.#driver.isResuming) return "resuming";
    return this.#driver.isWaiting ? "waiting" : "playing";
  }

  /**
   * @param {string} name
   * @param {Value} value
   * @param {Move} [move] What to predict.
   * @returns {Promise<Outcome>}
   */
  call(name, value, move) {
    const call = this.#queue(name, value);
    if (typeof call === "string") return Promise.resolve({ status: "refused", message: call });
    if (move && this.#environment.predict && this.#viewer.isAttached) this.smoother.handleMove(call, move);
    const outcome = this.#answers.outcomeOf(call);
    this.#follow();
    return outcome;
  }

  /**
   * @param {string} name
   * @param {{ map: string, party: string }} value
   */
  async teleport(name, value) {
    const call = this.#queue(name, value);
    if (typeof call === "string") throw this.#closed ?? new CallFailed("refused", call);
    const arrival = this.#answers.arrivalBy(call, value.map);
    this.#follow();
    await arrival;
    await this.#ownCharacter();
  }

  async logOut() {
    this.#viewer.logOut();
    this.#follow();
    await this.until(() => this.#viewer.logoutVeto !== null);
    if (!this.#closed) throw new CallFailed("refused", this.#viewer.logoutVeto ?? "");
    if (this.#closed.reason !== "logged_out") throw this.#closed;
  }

  /**
   * Ends the connection for good, unless it has ended already.
   * @param {Closed} closed
   */
  close(closed) {
    if (this.#closed) return;
    this.#closed = closed;
    this.#driver.stop(closed);
    this.#answers.failTeleport(closed);
    this.#viewer.handleClose();
    this.#takeEvents();
    this.listeners.queue(["closed", { reason: closed.reason, message: closed.message }]);
    this.#follow();
  }

  /**
   * The queued call, or the reason why there is none.
   * @param {string} name
   * @param {Value} value
   */
  #queue(name, value) {
    if (this.#closed) return `the connection has ended: ${this.#closed.message}`;
    // A call that has to wait for the next view must not name a tick of this one.
    const seenTick = this.#viewer.isAttached ? Math.min(Math.round(this.smoother.ticks.shown), this.view.tick) : 0;
    try {
      return this.#viewer.call(name, value, seenTick);
    } catch (error) {
      const message = messageOf(error);
      this.listeners.queue(["refused", { name: shortName(name), message }]);
      return message;
    }
  }

  #follow(wasPacket = false) {
    this.#driver.flush();
    this.#takeEvents();
    if (wasPacket) this.#smoother?.handlePacket(this.#driver.meter.figures.roundTripMs);
    this.#smoother?.followView((call) => this.#viewer.isAheadOfView(call));
    for (const holds of this.#conditions) if (holds()) this.#conditions.delete(holds);
    this.listeners.tell();
  }

  #takeEvents() {
    for (const event of this.#viewer.takeEvents()) {
      if (event[0] === "entered") {
        this.#smoother = new Smoother(this.view, this.#environment.time, this.#driver.meter.figures.roundTripMs);
        this.#driver.handleEntered();
      }
      this.#answers.handle(event, this.view);
      if (this.lockstep.offer(event)) continue;
      if (event[0] !== "outcome") {
        this.listeners.queue(event);
      } else if (event[1].outcome.status === "refused") {
        const [{ call }, { message }] = [event[1], event[1].outcome];
        this.#smoother?.handleRefusal(call);
        this.listeners.queue(["refused", { name: shortName(call.name), message }]);
      }
    }
  }

  #ownCharacter() {
    const { time } = this.#environment;
    const deadline = time.now() + APPEARANCE_TIMEOUT_MS;
    return this.until(() => Boolean(this.view.entity(this.view.me)?.motion) || time.now() >= deadline);
  }

  /**
   * Resolves once `condition` holds, or the connection has ended.
   * @param {() => boolean} condition
   * @returns {Promise<void>}
   */
  until(condition) {
    return new Promise((resolve) => {
      const holds = () => {
        const isOver = Boolean(this.#closed) || condition();
        if (isOver) resolve();
        return isOver;
      };
      if (!holds()) this.#conditions.add(holds);
    });
  }
}
