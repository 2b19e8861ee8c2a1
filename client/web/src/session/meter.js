/** @import { Time } from "../time.js" */
/** @import { Transport } from "../types.js" */

const PING_EVERY_MS = 1000;
/** The round trip is the median of this many, so that one long frame of the page does not move it. */
const KEPT_ROUND_TRIPS = 5;
const KEPT_PINGS = 16;
const RATE_WINDOW_MS = 1000;

/** Measures a client's connection. */
export class Meter {
  /** What `Stats` has. */
  figures;
  #time;
  /**
   * When each unanswered ping was sent.
   * @type {Map<number, number>}
   */
  #pings = new Map();
  #lastPing = { number: 0, at: -Infinity };
  /** @type {number[]} */
  #roundTrips = [];
  #window;

  /**
   * @param {Time} time
   * @param {Transport} transport
   */
  constructor(time, transport) {
    this.#time = time;
    this.#window = { since: time.now(), bytesSent: 0, bytesReceived: 0 };
    this.figures = {
      transport,
      roundTripMs: 0,
      bytesSent: 0,
      bytesReceived: 0,
      bytesSentPerSecond: 0,
      bytesReceivedPerSecond: 0,
      statePackets: 0,
      resumes: 0,
    };
  }

  /** @param {Transport} transport */
  handleResume(transport) {
    this.figures.transport = transport;
    this.figures.resumes++;
    this.#roundTrips = [];
    this.#lastPing.at = -Infinity;
  }

  /** The number of a ping to send, if one is due. */
  pollPing() {
    const at = this.#time.now();
    if (at - this.#lastPing.at < PING_EVERY_MS) return undefined;
    const number = this.#lastPing.number + 1;
    this.#lastPing = { number, at };
    this.#pings.set(number, at).delete(number - KEPT_PINGS);
    return number;
  }

  /** @param {number} number */
  handlePong(number) {
    const sent = this.#pings.get(number);
    if (sent === undefined) return;
    this.#roundTrips = [...this.#roundTrips, this.#time.now() - sent].slice(-KEPT_ROUND_TRIPS);
    const sorted = [...this.#roundTrips].sort((one, other) => one - other);
    this.figures.roundTripMs = sorted[(sorted.length - 1) >> 1];
  }

  updateRates() {
    const [now, { figures }, window] = [this.#time.now(), this, this.#window];
    if (now - window.since < RATE_WINDOW_MS) return;
    const seconds = (now - window.since) / 1000;
    figures.bytesSentPerSecond = Math.round((figures.bytesSent - window.bytesSent) / seconds);
    figures.bytesReceivedPerSecond = Math.round((figures.bytesReceived - window.bytesReceived) / seconds);
    this.#window = { since: now, bytesSent: figures.bytesSent, bytesReceived: figures.bytesReceived };
  }
}
