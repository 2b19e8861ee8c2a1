/** @import { Time } from "./time.js" */

/**
 * The first attempt to succeed. Each starts when one before it has failed, or `headStart` ms after
 * the last, so that one that hangs costs little. The others are then aborted.
 *
 * It rejects with an error that has each failure's message.
 * @template T
 * @param {((signal: AbortSignal) => Promise<T>)[]} attempts
 * @param {object} rules
 * @param {Time} rules.time
 * @param {number} rules.headStart
 * @param {number} [rules.timeout] How long they have in all.
 * @param {AbortSignal} [rules.signal]
 * @param {(late: T) => void} [rules.discard] Is given whatever succeeds too late.
 * @returns {Promise<T>}
 */
export function firstSuccess(attempts, { time, headStart, timeout, signal, discard }) {
  return new Promise((resolve, reject) => {
    const race = new AbortController();
    /** @type {string[]} */
    const failures = [];
    let started = 0;
    let cancelNext = () => {};
    const cancelTimeout = timeout === undefined ? undefined : time.after(timeout, giveUp);

    function end() {
      cancelNext();
      cancelTimeout?.();
      signal?.removeEventListener("abort", giveUp);
      race.abort();
    }

    function giveUp() {
      end();
      const unanswered = failures.length < started ? ["no answer came in time"] : [];
      reject(new Error([...failures, ...unanswered].join("; ")));
    }

    async function startNext() {
      cancelNext();
      if (started === attempts.length) {
        if (failures.length === started) giveUp();
        return;
      }
      const attempt = attempts[started++];
      if (started < attempts.length) cancelNext = time.after(headStart, startNext);
      try {
        const success = await attempt(race.signal);
        if (race.signal.aborted) return discard?.(success);
        end();
        resolve(success);
      } catch (error) {
        if (race.signal.aborted) return;
        failures.push(/** @type {Error} */ (error).message);
        startNext();
      }
    }

    if (signal?.aborted) return giveUp();
    signal?.addEventListener("abort", giveUp);
    startNext();
  });
}
