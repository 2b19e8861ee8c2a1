// A binary message is a lane's number and a frame, or 8 and a datagram. An empty one is a keep-alive.

import { Closed } from "../errors.js";
import { Silence, every } from "../time.js";
import { LANES } from "../wire/protocol.js";
import { Connection, closedBy } from "./connection.js";

/** @import { Time } from "../time.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Inbound } from "./connection.js" */

const DATAGRAM = LANES;
const FIRST_CLOSE_CODE = 4000;
const MAX_REASON_BYTES = 123;
/** Under a second, so that a hidden tab, whose timers are slow, answers each of the server's. */
const KEEP_ALIVE_MS = 800;
const IDLE_MS = 5000;
const CHECK_EVERY_MS = 250;
/** Behind this many unsent bytes, a datagram would come too late to be of use. */
const MAX_BACKLOG_BYTES = 64 << 10;

/**
 * @param {Gateway} gateway
 * @param {AbortSignal} signal Gives up a handshake, and does nothing after it.
 * @param {Time} time
 * @returns {Promise<Connection>}
 */
export function openWebSocket({ websocket: url }, signal, time) {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url);
    const giveUp = () => socket.close();
    signal.addEventListener("abort", giveUp);
    socket.binaryType = "arraybuffer";
    // A browser does not tell a page why.
    const doubt = /^wss:/i.test(url) ? " has a certificate that this browser does not trust," : "";
    socket.onclose = () => reject(new Error(`${url} is down,${doubt} or does not allow this page's origin`));
    socket.onopen = () => {
      signal.removeEventListener("abort", giveUp);
      resolve(connectionOver(socket, time));
    };
  });
}

/**
 * @param {WebSocket} socket
 * @param {Time} time
 */
function connectionOver(socket, time) {
  const silence = new Silence(time);
  let lastSent = time.now();

  /** @param {Uint8Array} message */
  const send = (message) => {
    lastSent = time.now();
    if (socket.readyState === socket.OPEN) socket.send(message);
  };
  const keepAlive = () => {
    if (time.now() - lastSent >= KEEP_ALIVE_MS) send(new Uint8Array());
  };
  const stopChecking = every(time, CHECK_EVERY_MS, () => {
    if (silence.check() < IDLE_MS) keepAlive();
    else connection.receive({ closed: new Closed("lost", "the server fell silent") });
  });
  const connection = new Connection("websocket", {
    sendFrame: (lane, frame) => send(tagged(lane, frame)),
    sendDatagram(datagram) {
      if (socket.bufferedAmount <= MAX_BACKLOG_BYTES) send(tagged(DATAGRAM, datagram));
    },
    close(code, message) {
      stopChecking();
      const { read } = new TextEncoder().encodeInto(message, new Uint8Array(MAX_REASON_BYTES));
      socket.close(FIRST_CLOSE_CODE + code, message.slice(0, read));
    },
  });

  socket.onmessage = ({ data }) => {
    silence.end();
    if (data.byteLength !== 0) connection.receive(inboundOf(data));
    keepAlive();
  };
  socket.onclose = ({ code, reason }) => {
    const closed =
      code >= FIRST_CLOSE_CODE ? closedBy(code - FIRST_CLOSE_CODE, reason) : new Closed("lost", "the link was lost");
    connection.receive({ closed });
  };
  return connection;
}

/**
 * @param {number} tag
 * @param {Uint8Array} bytes
 */
function tagged(tag, bytes) {
  const message = new Uint8Array(1 + bytes.length);
  message[0] = tag;
  message.set(bytes, 1);
  return message;
}

/**
 * @param {ArrayBuffer | string} data
 * @returns {Inbound}
 */
function inboundOf(data) {
  const message = typeof data === "string" ? undefined : new Uint8Array(data);
  if (!message || message[0] > DATAGRAM) {
    return { closed: new Closed("protocol_violation", "a message is neither a frame nor a datagram") };
  }
  return message[0] === DATAGRAM ? { datagram: message.subarray(1) } : { frame: message.subarray(1) };
}
