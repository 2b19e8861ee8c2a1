import { element, withText } from "../elements.js";

const TOAST_MS = 5000;
const MAX_SHOWN = 3;
const MAX_WAITING = 50;

/**
 * Gives a function that shows a message for a while. A few show at once, and the rest wait their turn.
 * @param {AbortSignal} signal
 */
export function startToasts(signal) {
  const list = element("toast", HTMLElement);
  /** @type {{ text: string, milliseconds: number }[]} */
  const waiting = [];

  function showNext() {
    const next = list.children.length < MAX_SHOWN && !signal.aborted && waiting.shift();
    if (!next) return;
    const toast = list.appendChild(withText("p", next.text));
    setTimeout(() => {
      toast.remove();
      showNext();
    }, next.milliseconds);
  }

  signal.addEventListener("abort", () => list.replaceChildren());
  /**
   * @param {string} text Nothing shows if it is empty.
   * @param {{ milliseconds?: number, once?: boolean }} [options] With `once`, it is not repeated while it shows or waits.
   */
  return (text, { milliseconds = TOAST_MS, once = false } = {}) => {
    const isRepeat = [...list.children].some((it) => it.textContent === text) || waiting.some((it) => it.text === text);
    if (!text || (once && isRepeat) || waiting.length === MAX_WAITING) return;
    waiting.push({ text, milliseconds });
    showNext();
  };
}
