/** @type {Record<string, [number, number] | undefined>} */
const DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
  KeyA: [-1, 0],
  KeyD: [1, 0],
  KeyW: [0, -1],
  KeyS: [0, 1],
};

/**
 * Steers the character while `target` has the focus.
 * @param {import("/client/index.js").Client} client
 * @param {HTMLElement} target
 * @param {AbortSignal} signal
 */
export function steerByKeys(client, target, signal) {
  /** @type {Map<string, [number, number]>} */
  const held = new Map();

  function send() {
    const [dx, dz] = [...held.values()].reduce(([x, z], [dx, dz]) => [x + dx, z + dz], [0, 0]);
    if (dx || dz) client.steer(dx, dz);
    else client.stop();
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    const direction = DIRECTIONS[event.code];
    if (!direction || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (held.has(event.code)) return;
    held.set(event.code, direction);
    send();
  }

  function releaseAll() {
    if (held.size === 0) return;
    held.clear();
    send();
  }

  target.addEventListener("keydown", press, { signal });
  target.addEventListener("keyup", ({ code }) => held.delete(code) && send(), { signal });
  target.addEventListener("blur", releaseAll, { signal });
}
