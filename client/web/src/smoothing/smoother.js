import { Clock } from "./clock.js";
import { Prediction } from "./prediction.js";

/** @import { Time } from "../time.js" */
/** @import { Call } from "../wire/calls.js" */
/** @import { View } from "../wire/view.js" */
/** @import { Move } from "./prediction.js" */

/** Where to draw the entities of one view. */
export class Smoother {
  #view;
  #time;
  #clock;
  /** @type {Prediction | undefined} */
  #prediction;

  /**
   * @param {View} view
   * @param {Time} time
   * @param {number} roundTrip
   */
  constructor(view, time, roundTrip) {
    this.#view = view;
    this.#time = time;
    this.#clock = new Clock(time.now(), view.tick, view.tickHz, roundTrip);
  }

  get ticks() {
    return this.#clock.read(this.#time.now());
  }

  /** @param {string} id */
  pose(id) {
    const { shown, acting } = this.ticks;
    if (id === this.#view.me && this.#prediction) return this.#prediction.pose(this.#time.now(), acting);
    return this.#view.entity(id)?.poseAt(shown) ?? null;
  }

  /** @param {number} roundTrip */
  handlePacket(roundTrip) {
    this.#clock.handleTick(this.#time.now(), this.#view.tick, roundTrip);
  }

  /**
   * Call it after anything has arrived.
   * @param {(call: Call) => boolean} isAheadOfView
   */
  followView(isAheadOfView) {
    const { terrain, speed, tickHz, me } = this.#view;
    const motion = this.#view.entity(me)?.motion;
    this.#prediction = motion && (this.#prediction ?? new Prediction(terrain, speed / Math.max(tickHz, 1), motion));
    this.#prediction?.handleTerrain(this.#time.now(), this.ticks.acting, terrain);
    if (motion) this.#prediction?.handleMotion(this.#time.now(), this.ticks.acting, motion, isAheadOfView);
  }

  /**
   * @param {Call} call
   * @param {Move} move
   */
  handleMove(call, move) {
    this.#prediction?.handleMove(this.ticks.acting, call, move);
  }

  /** @param {Call} call */
  handleRefusal(call) {
    this.#prediction?.handleRefusal(this.#time.now(), this.ticks.acting, call);
  }
}
