import { newAmong } from "../discovery.js";
import { firstSuccess } from "../race.js";

/** @import { Link } from "../transport/dialer.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Surroundings } from "./session.js" */

const FIRST_BACKOFF_MS = 200;
const LONGEST_BACKOFF_MS = 2000;
/** A transport's own retries get ever further apart, so a fresh handshake finds a mended link sooner. */
const HANDSHAKE_PATIENCE_MS = 3000;

/**
 * Dials `known`, and after `headStart` ms what discovery names too, until one answers.
 * Returns a function that stops it.
 * @param {Surroundings} surroundings
 * @param {{ known: Gateway[], headStart: number, isRepeat: boolean }} plan
 * @param {(link: Link) => void} onConnected
 */
export function keepDialling({ time, random, dialer, discovery }, { known, headStart, isRepeat }, onConnected) {
  const stopped = new AbortController();
  const { signal } = stopped;
  /** @type {((signal: AbortSignal) => Promise<Link>)[]} */
  const attempts = [
    (signal) => dialer.dial(known, signal),
    async (signal) => dialer.dial(newAmong(await discovery.gateways("game", signal), known), signal),
  ];
  /** @param {Link} late */
  const discard = (late) => late.connection.close();
  let cancelWait = () => {};

  /** @param {number} backoff */
  function tryAfter(backoff) {
    // Jittered, so that a gateway's clients do not all return together.
    cancelWait = time.after((backoff * (1 + random())) / 2, () => {
      firstSuccess(attempts, { time, headStart, patience: HANDSHAKE_PATIENCE_MS, signal, discard }).then(
        (link) => (signal.aborted ? discard(link) : onConnected(link)),
        () => signal.aborted || tryAfter(Math.min(2 * backoff, LONGEST_BACKOFF_MS)),
      );
    });
  }

  tryAfter(FIRST_BACKOFF_MS * (isRepeat ? 4 : 1));
  return () => {
    cancelWait();
    stopped.abort();
  };
}
