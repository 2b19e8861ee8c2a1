// What the player is told: a notice for as long as play is held up, and toasts that pass.

import { show } from "../elements.js";
import { accepts } from "../ships.js";

const TOAST_MS = 4000;
const ANNOUNCEMENT_MS = 15_000;

/** @type {Record<string, string>} */
const NOTICES = {
  resuming: "Connection lost. Reconnecting…",
  waiting: "Waiting for the world…",
};

const MOVES = ["MoveTo", "Steer", "Stop"];
const NO_MOVEMENT = "Engines are offline in this world.";

/**
 * @param {import("/client/index.js").Client} client
 * @param {AbortSignal} signal
 */
export function runNotices(client, signal) {
  let timer = 0;

  /** @param {string} text */
  function toast(text, milliseconds = TOAST_MS) {
    show("toast", text);
    clearTimeout(timer);
    timer = setTimeout(() => show("toast", ""), milliseconds);
  }

  const showStatus = () => show("notice", NOTICES[client.status] ?? (accepts(client, "Steer") ? "" : NO_MOVEMENT));
  for (const event of /** @type {const} */ (["resuming", "resumed", "waiting", "entered", "schema"])) {
    client.on(event, showStatus);
  }
  client.on("refused", ({ name, message }) => {
    const isInNotice = MOVES.includes(name) && !accepts(client, name);
    if (!isInNotice) toast(sentence(message));
  });
  client.on("problem", ({ message }) => toast(sentence(message)));
  client.on("announcement", ({ text }) => toast(text, ANNOUNCEMENT_MS));
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    show("toast", "");
    show("notice", "");
  });
}

/**
 * The server's messages are clauses in lower case.
 * @param {string} clause
 */
export function sentence(clause) {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (/[.!?]$/.test(clause) ? "" : ".");
}
