import { messageOf } from "./client.js";

/**
 * Runs `look` again and again, one at a time, until `signal` aborts. A hidden tab asks nothing,
 * and a slow server is asked less often.
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {number} options.pause milliseconds between two looks
 * @param {(problem: string) => void} options.report is told why a look failed, or "" after one that worked
 * @param {() => boolean} [options.isPaused] while there is nothing to look at
 * @param {() => Promise<void>} look
 * @returns {() => void} has it look again at once
 */
export function poll({ signal, pause, report, isPaused }, look) {
  let wake = () => {};
  let wanted = false;
  const refresh = () => {
    wanted = true;
    wake();
  };
  document.addEventListener("visibilitychange", refresh, { signal });

  async function run() {
    while (!signal.aborted) {
      const start = performance.now();
      wanted = false;
      if (!document.hidden && !isPaused?.()) report(await look().then(() => "", messageOf));
      if (wanted) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(resolve, Math.max(pause, Math.min(performance.now() - start, 5000)));
      });
    }
  }
  queueMicrotask(run);
  return refresh;
}
