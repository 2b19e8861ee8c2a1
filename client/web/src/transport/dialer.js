import { isLoopback } from "../cleartext.js";
import { Unreachable, messageOf } from "../errors.js";
import { firstSuccess } from "../race.js";
import { Handshakes } from "./handshakes.js";
import { openWebSocket } from "./websocket.js";

/** @import { Time } from "../time.js" */
/** @import { Transport } from "../types.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Connection } from "./connection.js" */

/** @typedef {{ gateway: Gateway, connection: Connection }} Dialled */

const TIMEOUT_MS = 10_000;
/** A gateway is still named for a moment after it dies. */
const GATEWAY_HEAD_START_MS = 500;
/** Blocked UDP gives no error, so a WebSocket is opened as well when WebTransport has taken this long. */
const WEBTRANSPORT_HEAD_START_MS = 800;
/** The same, while the last connection had to be a WebSocket. */
const DOUBTED_HEAD_START_MS = 200;

/** @type {Transport[]} */
const TRANSPORTS = ["webtransport", "websocket"];

/** Connects to gateways, by the best transport that gets through. */
export class Dialer {
  /** @type {Transport[]} */
  #transports;
  #time;
  #mustEncrypt;
  #handshakes;
  #headStart = WEBTRANSPORT_HEAD_START_MS;

  /**
   * @param {Transport | "auto"} transport
   * @param {Time} time
   * @param {boolean} mustEncrypt Whether a plain WebSocket is refused on loopback too.
   * @param {Handshakes} [handshakes] Those of the whole page.
   */
  constructor(transport, time, mustEncrypt, handshakes = new Handshakes(time)) {
    if (transport !== "auto" && !TRANSPORTS.includes(transport)) {
      throw new TypeError(`the transport is "auto", "webtransport" or "websocket", not ${JSON.stringify(transport)}`);
    }
    this.#transports = transport === "auto" ? TRANSPORTS : [transport];
    this.#time = time;
    this.#mustEncrypt = mustEncrypt;
    this.#handshakes = handshakes;
  }

  /**
   * Connects to the first of `gateways` that answers.
   * @param {Gateway[]} gateways
   * @param {AbortSignal} [signal]
   * @returns {Promise<Dialled>}
   */
  async dial(gateways, signal) {
    const attempts = gateways.map((gateway) => async (/** @type {AbortSignal} */ signal) => ({
      gateway,
      connection: await this.#open(gateway, signal),
    }));
    const rules = { time: this.#time, headStart: GATEWAY_HEAD_START_MS, timeout: TIMEOUT_MS, signal };
    try {
      return await firstSuccess(attempts, { ...rules, discard: (late) => late.connection.close() });
    } catch (error) {
      const addresses = gateways.map(({ address }) => address).join(", ");
      throw new Unreachable("gateway", `no connection to ${addresses}: ${messageOf(error)}`);
    }
  }

  /**
   * @param {Gateway} gateway
   * @param {AbortSignal} signal
   */
  async #open(gateway, signal) {
    const time = this.#time;
    const attempts = this.#transports.map((transport) => async (/** @type {AbortSignal} */ signal) => {
      const opening =
        transport === "websocket" ? this.#openWebSocket(gateway, signal) : this.#handshakes.open(gateway, signal);
      return opening.catch((cause) => {
        throw new Error(`${transport}: ${messageOf(cause)}`, { cause });
      });
    });
    const rules = { time, headStart: this.#headStart, signal };
    const connection = await firstSuccess(attempts, { ...rules, discard: (late) => late.close() });
    this.#headStart = connection.transport === "websocket" ? DOUBTED_HEAD_START_MS : WEBTRANSPORT_HEAD_START_MS;
    return connection;
  }

  /**
   * Blocking UDP must not be a way to read a password.
   * @param {Gateway} gateway
   * @param {AbortSignal} signal
   */
  async #openWebSocket(gateway, signal) {
    if (!gateway.websocket) throw new Error("the gateway offers none");
    const url = new URL(gateway.websocket);
    if (url.protocol !== "wss:" && (this.#mustEncrypt || !isLoopback(url))) {
      throw new Error(`${url} is not encrypted, and would carry passwords and keys in clear`);
    }
    return openWebSocket(gateway, signal, this.#time);
  }
}
