import { Unreachable, messageOf } from "../errors.js";
import { firstSuccess } from "../race.js";
import { openWebSocket } from "./websocket.js";
import { openWebTransport } from "./webtransport.js";

/** @import { Time } from "../time.js" */
/** @import { Transport } from "../types.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Connection } from "./connection.js" */

/** @typedef {{ gateway: Gateway, connection: Connection }} Link */

const PATIENCE_MS = 10_000;
/** A gateway is still named for a moment after it dies. */
const GATEWAY_HEAD_START_MS = 500;
/** Blocked UDP gives no error, so a WebSocket is opened as well when WebTransport has taken this long. */
const WEBTRANSPORT_HEAD_START_MS = 800;
/** The same, while the last connection had to be a WebSocket. */
const DOUBTED_HEAD_START_MS = 200;

const OPENERS = { webtransport: openWebTransport, websocket: openWebSocket };

/** Connects to gateways, by the best transport that gets through. */
export class Dialer {
  /** @type {Transport[]} */
  #transports;
  #time;
  #mustEncrypt;
  #headStart = WEBTRANSPORT_HEAD_START_MS;

  /**
   * @param {Transport | "auto"} transport
   * @param {Time} time
   * @param {boolean} mustEncrypt So that blocking UDP is not a way to read a password.
   */
  constructor(transport, time, mustEncrypt) {
    if (transport !== "auto" && !Object.hasOwn(OPENERS, transport)) {
      throw new TypeError(`the transport is "auto", "webtransport" or "websocket", not ${JSON.stringify(transport)}`);
    }
    this.#transports = transport === "auto" ? ["webtransport", "websocket"] : [transport];
    this.#time = time;
    this.#mustEncrypt = mustEncrypt;
  }

  /**
   * Connects to the first of `gateways` that answers.
   * @param {Gateway[]} gateways
   * @param {AbortSignal} [signal]
   * @returns {Promise<Link>}
   */
  async dial(gateways, signal) {
    const attempts = gateways.map((gateway) => async (/** @type {AbortSignal} */ signal) => ({
      gateway,
      connection: await this.#open(gateway, signal),
    }));
    const rules = { time: this.#time, headStart: GATEWAY_HEAD_START_MS, patience: PATIENCE_MS, signal };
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
      if (transport === "websocket" && this.#mustEncrypt && !/^(wss:|$)/i.test(gateway.websocket)) {
        throw new Error(`websocket: ${gateway.websocket} is not encrypted, although the server's URL is`);
      }
      return OPENERS[transport](gateway, signal, time).catch((cause) => {
        throw new Error(`${transport}: ${messageOf(cause)}`, { cause });
      });
    });
    const rules = { time, headStart: this.#headStart, signal };
    const connection = await firstSuccess(attempts, { ...rules, discard: (late) => late.close() });
    this.#headStart = connection.transport === "websocket" ? DOUBTED_HEAD_START_MS : WEBTRANSPORT_HEAD_START_MS;
    return connection;
  }
}
