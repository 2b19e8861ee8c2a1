/** @import { CallFailure, CloseReason, Refusal } from "./types.js" */

/** No server named a gateway, or none could be connected to. */
export class Unreachable extends Error {
  /**
   * @param {"discovery" | "gateway"} reason
   * @param {string} message
   */
  constructor(reason, message) {
    super(message);
    this.name = "Unreachable";
    this.reason = reason;
  }
}

/** The login gateway said no. */
export class LoginRefused extends Error {
  /**
   * @param {Refusal} reason
   * @param {string} message
   */
  constructor(reason, message) {
    super(message);
    this.name = "LoginRefused";
    this.reason = reason;
  }
}

/** A connection has ended. */
export class Closed extends Error {
  /**
   * @param {CloseReason} reason
   * @param {string} message
   */
  constructor(reason, message) {
    super(message || `the connection was closed (${reason})`);
    this.name = "Closed";
    this.reason = reason;
  }
}

/** A request has no reply, or a teleport did not lead to its map. */
export class CallFailed extends Error {
  /**
   * @param {CallFailure} reason
   * @param {string} message
   */
  constructor(reason, message) {
    super(message);
    this.name = "CallFailed";
    this.reason = reason;
  }
}

/** The server sent something that no correct one would. */
export class WireError extends Error {
  /** @param {string} cause */
  constructor(cause) {
    super(`malformed data from the server: ${cause}`);
    this.name = "WireError";
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
