// What the player is told: a notice for as long as play is held up, and toasts that pass.

import { show } from "../elements.js";
import { accepts, achievementsOf } from "../ships.js";

const TOAST_MS = 4000;
const ANNOUNCEMENT_MS = 15_000;

/** @type {Record<string, string>} */
const NOTICES = {
  resuming: "Connection lost. Reconnecting…",
  waiting: "Waiting for the world…",
};

const NO_MOVEMENT = "Engines are offline in this world.";
/** @type {Record<string, string | undefined>} What a call belongs to, for when its plugin is out. */
const SYSTEMS = { SetFiring: "Guns are", LayMine: "Mines are", Say: "Chat is", JoinTeam: "Teams are", Give: "Wallets are" };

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
    // The notice already says why the ship does not move.
    if (accepts(client, name) || SYSTEMS[name]) toast(refusal(client, name, message));
  });
  client.on("problem", ({ message }) => toast(sentence(message)));
  client.on("announcement", ({ text }) => toast(text, ANNOUNCEMENT_MS));
  client.on("rpc", ({ name, value }) => name === "Received" && toast(receipt(value)));
  onUnlock(client, (name) => toast(`Achievement unlocked: ${sentence(name)}`));
  onWreck(client, () => toast("Your ship was wrecked. Here is a new one."));
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    show("toast", "");
    show("notice", "");
  });
}

/** @param {Record<string, any>} received */
function receipt({ from, credits, returned }) {
  if (returned) return `Your ${credits} could not be delivered to ${from}, and came back.`;
  return from ? `${from} sent you ${credits} by mail.` : `You were granted ${credits}.`;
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

/**
 * The server replaces a wrecked ship within the tick, so all that shows is a hull that is whole again.
 * @param {import("/client/index.js").Client} client
 * @param {() => void} tell
 */
function onWreck(client, tell) {
  let hp = Infinity;
  for (const event of /** @type {const} */ (["entered", "schema"])) {
    client.on(event, () => (hp = client.view.entity(client.view.me)?.components.Hull?.hp ?? Infinity));
  }
  client.on("changed", ({ entity, name, value }) => {
    if (entity !== client.view.me || name !== "Hull") return;
    if (value.hp > hp) tell();
    hp = value.hp;
  });
}

/**
 * Why a call was refused, in a player's words.
 * @param {import("/client/index.js").Client} client
 * @param {string} name
 * @param {string} message
 */
export function refusal(client, name, message) {
  return accepts(client, name) ? sentence(message) : `${SYSTEMS[name]} offline in this world.`;
}

/**
 * The server's messages are clauses in lower case.
 * @param {string} clause
 */
export function sentence(clause) {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (/[.!?]$/.test(clause) ? "" : ".");
}
