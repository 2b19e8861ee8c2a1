import { element } from "../elements.js";

// By place on the keyboard, so that they suit every layout.
const LEFT = ["KeyA", "ArrowLeft"];
const RIGHT = ["KeyD", "ArrowRight"];
const UP = ["KeyW", "ArrowUp"];
const DOWN = ["KeyS", "ArrowDown"];
const HELD_KEYS = [...LEFT, ...RIGHT, ...UP, ...DOWN, "Space"];

/**
 * @param {import("./helm.js").Helm} helm
 * @param {AbortSignal} signal
 */
export function listenToKeys(helm, signal) {
  /** @type {Set<string>} */
  const held = new Set();
  const pushes = (/** @type {string[]} */ keys) => Number(keys.some((key) => held.has(key)));

  function obey() {
    helm.steer(pushes(RIGHT) - pushes(LEFT), pushes(DOWN) - pushes(UP));
    helm.fire(held.has("Space"));
  }

  /** @param {string} code */
  function hold(code) {
    held.add(code);
    obey();
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || isForControl(event)) return;
    if (HELD_KEYS.includes(event.code)) {
      if (!event.repeat) hold(event.code);
    } else if (event.key.toLowerCase() === "m") {
      if (!event.repeat) helm.layMine();
    } else if (event.key.toLowerCase() === "f") {
      if (!event.repeat) helm.toggleDrone();
    } else if (event.key === "Enter") {
      element("chat-line", HTMLInputElement).focus();
    } else {
      return;
    }
    event.preventDefault();
  }

  function releaseAll() {
    held.clear();
    obey();
  }

  addEventListener("keydown", press, { signal });
  addEventListener("keyup", ({ code }) => held.delete(code) && obey(), { signal });
  // A key that comes up in another window is never heard of.
  addEventListener("blur", releaseAll, { signal });
  helm.onArrival(releaseAll, signal);
}

/** @param {KeyboardEvent} event */
function isForControl({ target, code }) {
  if (!(target instanceof Element)) return false;
  return target.matches("input, dialog[open] *") || (target.matches("#hud button") && ["Space", "Enter"].includes(code));
}
