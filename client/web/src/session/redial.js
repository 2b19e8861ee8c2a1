import { newAmong } from "../discovery.js";
import { firstSuccess } from "../race.js";

/** @import { Dialled } from "../transport/dialer.js" */
/** @import { Gateway } from "../wire/protocol.js" */
/** @import { Environment } from "./session.js" */

const FIRST_BACKOFF_MS = 100;
/** The same after a gateway has turned the client away, or lost it again before its next view. */
const REPEAT_BACKOFF_MS = 800;
const LONGEST_BACKOFF_MS = 2000;
const ATTEMPT_TIMEOUT_MS = 3000;
/** How long the likelier gateways have before the others are dialled as well. */
const HEAD_START_MS = 1000;
/** The same for a player's host and each of its successors, so that an attempt gets to the last. */
const HOST_HEAD_START_MS = 300;

/**
 * Dials until a gateway answers, and returns a function that stops it.
 *
 * Those that a draining gateway has `offered` come first, or the `standby` unless it may just have
 * turned the client away. Then come those that discovery names. The one that was `lost` comes last,
 * for when discovery fails: it may well be dead, and a browser makes a page pay for each handshake
 * that fails.
 *
 * If there are `hosts`, a player's host and its successors, only they are dialled.
 * @param {Environment} environment
 * @param {{ offered?: Gateway[], standby?: Gateway, lost?: Gateway[], hosts?: Gateway[], isRepeat: boolean }} plan
 * @param {(dialled: Dialled) => void} onConnected
 */
export function keepDialling({ time, random, dialer, discovery }, plan, onConnected) {
  const { offered = [], standby, lost = [], hosts = [], isRepeat } = plan;
  const standbys = standby ? [standby] : [];
  const stopped = new AbortController();
  const { signal } = stopped;
  /** @param {Dialled} late */
  const discard = (late) => late.connection.close();
  let cancelWait = () => {};

  function attempt() {
    /** @type {Gateway[]} */
    const dialled = [];
    /** @type {(gateways: Gateway[], signal: AbortSignal) => Promise<Dialled>} */
    const dial = (gateways, signal) => {
      const fresh = newAmong(gateways, dialled);
      dialled.push(...fresh);
      return dialer.dial(fresh, signal);
    };
    /** @type {((signal: AbortSignal) => Promise<Dialled>)[]} */
    const steps = [
      (signal) => dial(isRepeat ? offered : [...offered, ...standbys], signal),
      async (signal) => {
        const named = await discovery.gateways("game", signal);
        const others = newAmong(named, lost);
        return dial([...others, ...newAmong(named, others)], signal);
      },
      (signal) => dial([...standbys, ...lost], signal),
    ];
    const rules = { time, headStart: HEAD_START_MS, timeout: ATTEMPT_TIMEOUT_MS, signal, discard };
    if (hosts.length === 0) return firstSuccess(steps, rules);
    const eachHost = hosts.map((host) => (/** @type {AbortSignal} */ signal) => dialer.dial([host], signal));
    return firstSuccess(eachHost, { ...rules, headStart: HOST_HEAD_START_MS });
  }

  /** @param {number} backoff */
  function tryAfter(backoff) {
    // Jittered, so that a gateway's clients do not all return together.
    cancelWait = time.after((backoff * (1 + random())) / 2, () => {
      attempt().then(
        (dialled) => (signal.aborted ? discard(dialled) : onConnected(dialled)),
        () => signal.aborted || tryAfter(Math.min(2 * backoff, LONGEST_BACKOFF_MS)),
      );
    });
  }

  tryAfter(isRepeat ? REPEAT_BACKOFF_MS : FIRST_BACKOFF_MS);
  return () => {
    cancelWait();
    stopped.abort();
  };
}
