/** How many milliseconds of arrivals the averages mostly reflect. */
const MEMORY_MS = 1000;
/** The most that one arrival counts for, however long after the last it comes. */
const GREATEST_WEIGHT = 0.25;
/** Others are drawn this many ticks in the past on a perfect link: the next packet, and slack. */
const LEAST_DELAY = 1.5;
/** A view keeps eight motions of an entity. */
const GREATEST_DELAY = 7;
/** How long a hand takes to make up an error. */
const CATCH_UP_MS = 500;
/** The most that a hand slows down. Below 1, so that it never turns back. */
const GREATEST_BRAKING = 0.9;

/**
 * The world's tick, as far as one view's packets tell. Its three hands move smoothly, and never
 * backwards. Times are in milliseconds.
 */
export class Clock {
  #ticksPerMs;
  #lastTick;
  #lastArrival;
  #arrivals = 1;
  /** The mean of a packet's tick less the local time of its arrival, in ticks. */
  #offset;
  /** The mean distance from that mean. */
  #jitter = 0;
  /** Offsets from local time, each of which glides to its next value. */
  #hands;

  /**
   * Starts at the view's first frame.
   * @param {number} now
   * @param {number} tick
   * @param {number} tickHz
   * @param {number} roundTrip
   */
  constructor(now, tick, tickHz, roundTrip) {
    this.#ticksPerMs = Math.max(tickHz, 1) / 1000;
    this.#lastTick = tick;
    this.#lastArrival = now;
    this.#offset = tick - now * this.#ticksPerMs;
    this.#hands = this.#aims(roundTrip).map((aim) => ({ from: aim, to: aim, since: now, ms: CATCH_UP_MS }));
  }

  /**
   * Takes the latest tick heard of, straight after a packet.
   * @param {number} now
   * @param {number} tick
   * @param {number} roundTrip
   */
  handleTick(now, tick, roundTrip) {
    if (tick <= this.#lastTick) return;
    const weight = Math.max(Math.min((now - this.#lastArrival) / MEMORY_MS, GREATEST_WEIGHT), 1 / ++this.#arrivals);
    const error = tick - now * this.#ticksPerMs - this.#offset;
    this.#offset += error * weight;
    this.#jitter += (Math.abs(error) - this.#jitter) * weight;
    [this.#lastTick, this.#lastArrival] = [tick, now];
    this.#hands = this.#aims(roundTrip).map((to, hand) => {
      const from = this.#offsetOf(hand, now);
      return { from, to, since: now, ms: Math.max(CATCH_UP_MS, (from - to) / (GREATEST_BRAKING * this.#ticksPerMs)) };
    });
  }

  /**
   * `server` is the tick that the world is at. `shown` is late enough that its packet has nearly
   * always arrived. A move that is made now takes effect from `acting`.
   * @param {number} now
   */
  read(now) {
    /** @param {number} hand */
    const tickOf = (hand) => Math.max(now * this.#ticksPerMs + this.#offsetOf(hand, now), 0);
    return { server: tickOf(0), shown: tickOf(1), acting: tickOf(2) };
  }

  /** @param {number} roundTrip */
  #aims(roundTrip) {
    const [offset, trip] = [this.#offset, roundTrip * this.#ticksPerMs];
    const delay = Math.min(LEAST_DELAY + 3 * this.#jitter, GREATEST_DELAY);
    // A move waits half a tick on average, and is then given that whole tick's step.
    return [offset + trip / 2, offset - delay, offset + trip - 0.5];
  }

  /**
   * @param {number} hand
   * @param {number} now
   */
  #offsetOf(hand, now) {
    const { from, to, since, ms } = this.#hands[hand];
    return from + (to - from) * Math.min((now - since) / ms, 1);
  }
}
