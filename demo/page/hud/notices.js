// What the player is told: a notice for as long as play is held up, and toasts that pass.

import { show } from "../elements.js";

const TOAST_MS = 4000;
const ANNOUNCEMENT_MS = 15_000;

/** @type {Record<string, string>} */
const NOTICES = {
  resuming: "Connection lost. Reconnecting…",
  waiting: "Waiting for the world…",
};

const MOVES = ["MoveTo", "Steer", "Stop"];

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

  const showStatus = () => show("notice", NOTICES[client.status] ?? "");
  client.on("resuming", showStatus);
  client.on("resumed", showStatus);
  client.on("waiting", showStatus);
  client.on("entered", showStatus);
  client.on("refused", ({ name, message }) => {
    const isOff = MOVES.includes(name) && !client.view.schema.rpcs.some((rpc) => rpc.name === name);
    toast(isOff ? "Engines are offline in this world." : sentence(message));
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
