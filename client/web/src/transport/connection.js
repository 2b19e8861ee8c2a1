import { Closed } from "../errors.js";
import { CLOSE_REASONS } from "../wire/protocol.js";

/** @import { Transport } from "../types.js" */

export const MAX_FRAME_BYTES = 4 << 20;

/** @typedef {{ frame?: Uint8Array, datagram?: Uint8Array, closed?: Closed }} Inbound */

/**
 * The sending half of a transport. None of its methods throws.
 * @typedef {object} Outlet
 * @property {(lane: number, frame: Uint8Array) => void} sendFrame
 * @property {(datagram: Uint8Array) => void} sendDatagram
 * @property {(code: number, message: string) => void} close
 */

/** Lanes of frames, and datagrams, over either transport. */
export class Connection {
  /** @type {Closed | undefined} */
  closed;
  #outlet;
  /** @type {Inbound[]} */
  #unread = [];
  /** @type {((inbound: Inbound) => void) | undefined} */
  #listener;

  /**
   * @param {Transport} transport
   * @param {Outlet} outlet
   */
  constructor(transport, outlet) {
    this.transport = transport;
    this.#outlet = outlet;
  }

  /**
   * @param {number | null} lane Null for a datagram.
   * @param {Uint8Array} bytes
   */
  send(lane, bytes) {
    if (this.closed) return;
    if (lane === null) this.#outlet.sendDatagram(bytes);
    else this.#outlet.sendFrame(lane, bytes);
  }

  /**
   * Hands `listener` what has come and what will. Without one, it is kept.
   * @param {((inbound: Inbound) => void) | undefined} listener
   */
  listen(listener) {
    this.#listener = listener;
    for (let inbound; this.#listener && (inbound = this.#unread.shift()); ) this.#listener(inbound);
  }

  /**
   * Hangs up. The listener hears nothing more.
   * @param {Closed} closed
   */
  close(closed = new Closed("unspecified", "the client hung up")) {
    this.#listener = undefined;
    this.#end(closed);
    this.#unread = [];
  }

  /**
   * For the transport.
   * @param {Inbound} inbound
   */
  receive(inbound) {
    if (this.closed) return;
    if (inbound.closed) this.#end(inbound.closed);
    this.#unread.push(inbound);
    this.listen(this.#listener);
  }

  /** @param {Closed} closed */
  #end(closed) {
    if (this.closed) return;
    this.closed = closed;
    // `lost` is never sent.
    this.#outlet.close(closed.reason === "lost" ? 0 : CLOSE_REASONS.indexOf(closed.reason), closed.message);
  }
}

/**
 * @param {number} code A `game.CloseReason`.
 * @param {string} message
 */
export function closedBy(code, message) {
  return new Closed(CLOSE_REASONS[code] ?? "unspecified", message);
}
