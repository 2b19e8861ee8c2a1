import { el } from "./dom.js";

const LIFETIME_MS = 6000;
const notices = /** @type {HTMLElement} */ (document.getElementById("notices"));

/** @param {string} text what was done */
export function notify(text) {
  const notice = notices.appendChild(el("p", { class: "notice" }, text));
  setTimeout(() => notice.remove(), LIFETIME_MS);
}

/**
 * It stays until it is dismissed.
 * @param {string} text
 */
export function notifyFailure(text) {
  const dismiss = el("button", { type: "button", class: "small", click: () => notice.remove() }, "Dismiss");
  /** @type {HTMLElement} */
  const notice = notices.appendChild(el("p", { class: "notice bad" }, el("span", {}, text), dismiss));
}
