import { Closed, WireError, messageOf } from "../errors.js";
import { Connection, closedBy } from "./connection.js";
import { FrameSplitter, withLength } from "./frames.js";

/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Outlet } from "./connection.js" */

/** How many datagrams may wait, each way. A browser's own default drops all but one during a long frame. */
const QUEUED_DATAGRAMS = 128;

/** When a stream fails, so has the session, and `closed` tells why. */
const leaveToSession = () => {};

/**
 * Begins a handshake. `cancel` makes `connection` reject.
 * @param {Gateway} gateway
 */
export function startWebTransport({ address, certificate_hashes: hashes }) {
  if (typeof WebTransport === "undefined") {
    const isPlainPage = globalThis.isSecureContext === false;
    throw new Error(isPlainPage ? "this page must be opened by https://" : "this browser or page does not have it");
  }
  const serverCertificateHashes = hashes.map((hash) => ({ algorithm: "sha-256", value: hash.slice() }));
  const session = new WebTransport(`https://${address}/`, hashes.length > 0 ? { serverCertificateHashes } : {});
  return { connection: connectionOver(session), cancel: () => session.close() };
}

/** @param {WebTransport} session */
async function connectionOver(session) {
  const closed = session.closed.then(
    ({ closeCode, reason }) => closedBy(closeCode ?? 0, reason ?? ""),
    (error) => new Closed("lost", messageOf(error)),
  );
  await session.ready;

  const connection = new Connection("webtransport", outletOf(session));
  const { datagrams } = session;
  // The standard has renamed the limit.
  Object.assign(datagrams, { incomingHighWaterMark: QUEUED_DATAGRAMS, incomingMaxBufferedDatagrams: QUEUED_DATAGRAMS });
  readEach(datagrams.readable, (datagram) => connection.receive({ datagram }));
  readEach(session.incomingUnidirectionalStreams, (stream) => readLane(stream, connection));
  closed.then((closed) => connection.receive({ closed }));
  return connection;
}

/**
 * @param {WebTransport} session
 * @returns {Outlet}
 */
function outletOf(session) {
  /** @type {Promise<WritableStreamDefaultWriter>[]} */
  const lanes = [];
  /** @type {WebTransportDatagramDuplexStream & { createWritable?: () => WritableStream }} */
  const datagrams = session.datagrams;
  const datagramWriter = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
  let unwritten = 0;
  return {
    sendFrame(lane, frame) {
      lanes[lane] ??= session.createUnidirectionalStream().then((stream) => stream.getWriter());
      lanes[lane].then((writer) => writer.write(withLength(frame))).catch(leaveToSession);
    },
    sendDatagram(datagram) {
      if (unwritten === QUEUED_DATAGRAMS) return;
      unwritten++;
      datagramWriter.write(datagram).then(() => unwritten--, leaveToSession);
    },
    close(closeCode, reason) {
      try {
        session.close({ closeCode, reason });
      } catch {
        // Some browsers throw if it has ended already.
      }
    },
  };
}

/**
 * @param {ReadableStream<Uint8Array>} stream
 * @param {Connection} connection
 */
function readLane(stream, connection) {
  const splitter = new FrameSplitter();
  readEach(stream, (chunk) => {
    try {
      for (const frame of splitter.split(chunk)) connection.receive({ frame });
    } catch (error) {
      if (!(error instanceof WireError)) throw error;
      connection.receive({ closed: new Closed("protocol_violation", error.message) });
    }
  });
}

/**
 * @template T
 * @param {ReadableStream<T>} stream
 * @param {(item: T) => void} handle
 */
async function readEach(stream, handle) {
  const reader = stream.getReader();
  for (;;) {
    const next = await reader.read().catch(leaveToSession);
    if (!next || next.done) return;
    handle(next.value);
  }
}
