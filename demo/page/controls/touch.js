import { element } from "../elements.js";

/** Few enough that a trembling thumb does not flood the server with orders. */
const DIRECTIONS = 16;
const DEAD_ZONE_PIXELS = 10;
const THROW_PIXELS = 36;

/**
 * @param {import("./helm.js").Helm} helm
 * @param {AbortSignal} signal
 */
export function listenToTouch(helm, signal) {
  const stick = element("stick", HTMLElement);
  const knob = element("knob", HTMLElement);

  /** @param {PointerEvent | null} finger */
  function tilt(finger) {
    const { left, top, width, height } = stick.getBoundingClientRect();
    const x = finger ? finger.clientX - left - width / 2 : 0;
    const y = finger ? finger.clientY - top - height / 2 : 0;
    const reach = Math.min(Math.hypot(x, y), THROW_PIXELS);
    const step = (2 * Math.PI) / DIRECTIONS;
    const angle = Math.round(Math.atan2(y, x) / step) * step;
    knob.style.translate = `${Math.cos(angle) * reach}px ${Math.sin(angle) * reach}px`;
    if (reach < DEAD_ZONE_PIXELS) helm.steer(0, 0);
    else helm.steer(Math.cos(angle), Math.sin(angle));
  }

  helm.onArrival(whileHeld(stick, tilt, signal), signal);
  whileHeld(element("fire", HTMLElement), (finger) => helm.fire(finger !== null), signal);
  // Not `click`, which a second finger does not give.
  element("drone", HTMLElement).addEventListener("pointerdown", () => helm.toggleDrone(), { signal });
  element("mine", HTMLElement).addEventListener("pointerdown", () => helm.layMine(), { signal });
}

/**
 * Tells `follow` where the finger on `control` is, and null when it lifts.
 * @param {HTMLElement} control
 * @param {(finger: PointerEvent | null) => void} follow
 * @param {AbortSignal} signal
 * @returns {() => void} Ignores the finger that is down now, as if it had lifted.
 */
function whileHeld(control, follow, signal) {
  /** @type {number | null} */
  let finger = null;
  const letGo = () => {
    finger = null;
    follow(null);
  };
  const grab = (/** @type {PointerEvent} */ event) => {
    finger = event.pointerId;
    control.setPointerCapture(event.pointerId);
    follow(event);
  };
  const drag = (/** @type {PointerEvent} */ event) => event.pointerId === finger && follow(event);
  control.addEventListener("pointerdown", grab, { signal });
  control.addEventListener("pointermove", drag, { signal });
  control.addEventListener("lostpointercapture", letGo, { signal });
  control.addEventListener("contextmenu", (event) => event.preventDefault(), { signal });
  return letGo;
}
