// What the player is told: a notice for as long as play is held up, and toasts that pass.

import { show } from "../elements.js";
import { accepts, achievementsOf } from "../ships.js";
import { problem, refusal, sentence } from "../wording.js";
import { marketNews } from "./market.js";
import { startToasts } from "./toasts.js";
import { describeMail } from "./wallet.js";

const ANNOUNCEMENT_MS = 15_000;

/** @type {Record<string, string>} */
const NOTICES = {
  resuming: "Connection lost. Reconnecting…",
  waiting: "One moment. This sector is loading…",
};

const NO_MOVEMENT = "Engines are offline in this sector.";

/**
 * @param {import("/client/index.js").Client} client
 * @param {AbortSignal} signal
 */
export function runNotices(client, signal) {
  const toast = startToasts(signal);
  const showStatus = () => show("notice", NOTICES[client.status] ?? (accepts(client, "Steer") ? "" : NO_MOVEMENT));
  for (const event of /** @type {const} */ (["resuming", "resumed", "waiting", "entered", "schema"])) {
    client.on(event, showStatus);
  }
  client.on("refused", ({ name, message }) => toast(refusal(client, name, message), { once: true }));
  client.on("problem", (failure) => toast(problem(failure), { once: true }));
  client.on("announcement", ({ text }) => toast(text, { milliseconds: ANNOUNCEMENT_MS }));
  client.on("rpc", ({ name, value }) => {
    if (name === "Received") toast(describeMail(value));
    if (name === "MarketNews") toast(marketNews(value));
    if (name === "Wrecked") toast("Your ship was wrecked. Here is a new one.", { once: true });
  });
  onUnlock(client, (name) => toast(`Achievement unlocked: ${sentence(name)}`));
  signal.addEventListener("abort", () => show("notice", ""));
}

/**
 * @param {import("/client/index.js").Client} client
 * @param {(name: string) => void} tell
 */
function onUnlock(client, tell) {
  /** @type {Set<string>} */
  const locked = new Set();
  function look() {
    for (const { name, unlocked } of achievementsOf(client)) {
      if (!unlocked) locked.add(name);
      else if (locked.delete(name)) tell(name);
    }
  }
  look();
  client.on("changed", ({ name }) => name === "Achievements" && look());
}
