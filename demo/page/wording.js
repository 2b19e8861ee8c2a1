// What the server says is written for a game's developers. This says it to a player.

import { LoginRefused, Unreachable } from "/client/index.js";

import { accepts } from "./ships.js";

const TRY_AGAIN = "The game cannot let you in just now. Try again in a moment.";
const LOST = "The connection was lost.";
const OUTDATED = "The game has been updated. Reload this page.";

/** @type {Record<string, string | undefined>} By why a connection ended. */
const FAREWELLS = {
  logged_out: "Your ship is saved.",
  displaced: "This pilot is now flying in another window. Choose another call sign to fly both.",
  protocol_version: OUTDATED,
  shutting_down: "The game has closed for now. Try again later.",
  try_again: TRY_AGAIN,
  character_refused: "This pilot cannot be loaded just now. Nothing is lost: try again later.",
};

/** @type {Record<string, string | undefined>} By why a login was refused. */
const LOGIN_REFUSALS = {
  protocol_version: OUTDATED,
  character_name_taken: "Another pilot has that name. Choose another call sign.",
  no_guests: "This game takes no guests.",
};
/** The server's own words say what to do about these. */
const EXPLAINED_REFUSALS = ["bad_character_name", "bad_identity_token", "banned", "too_many_attempts", "too_many_accounts"];

/** @type {Record<string, string | undefined>} What a call belongs to, for when its plugin is out. */
const SYSTEMS = {
  Bid: "The market is",
  Buy: "The shop is",
  CallDrone: "Drones are",
  Give: "Wallets are",
  JoinTeam: "Teams are",
  LayMine: "Mines are",
  ParkDrone: "Drones are",
  Say: "Chat is",
  SellLot: "The market is",
  SetFiring: "Guns are",
};

/** @param {{ reason: string, message: string }} closed */
export function farewell({ reason, message }) {
  return reason === "kicked" ? `You were removed from the game: ${message}` : (FAREWELLS[reason] ?? LOST);
}

/** @param {any} error */
export function joinFailure(error) {
  if (error instanceof Unreachable) return "The game cannot be reached. Try again in a moment.";
  if (!(error instanceof LoginRefused)) return FAREWELLS[error?.reason] ?? TRY_AGAIN;
  if (EXPLAINED_REFUSALS.includes(error.reason)) return sentence(error.message);
  return LOGIN_REFUSALS[error.reason] ?? TRY_AGAIN;
}

/**
 * The server's refusals about accounts are written for players.
 * @param {any} error
 */
export function accountFailure(error) {
  return error instanceof LoginRefused ? sentence(error.message) : joinFailure(error);
}

/**
 * Why a call was refused. It is empty if a player need not know.
 * @param {import("./ships.js").Client} client
 * @param {string} name
 * @param {string} message
 */
export function refusal(client, name, message) {
  const system = SYSTEMS[name];
  if (!system) return name.startsWith("MoveTo") && accepts(client, name) ? problem({ kind: "movement" }) : "";
  if (!accepts(client, name)) return `${system} offline in this sector.`;
  // The rate limit is Evershard's. The game's own refusals are written for players.
  return message.startsWith(`too many ${name} calls`) ? "Not so fast. Try again in a moment." : sentence(message);
}

/**
 * It is empty if a player need not know.
 * @param {{ kind: string }} problem
 */
export function problem({ kind }) {
  if (kind === "movement") return "There is no way there.";
  return kind === "teleport" ? "The portal cannot take you just now. The other side may be full." : "";
}

/** @param {number | bigint} count */
export function credits(count) {
  return `${count.toLocaleString()} ${count === 1 ? "credit" : "credits"}`;
}

/**
 * The server's messages are clauses in lower case.
 * @param {string} clause
 */
export function sentence(clause) {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (/[.!?]$/.test(clause) ? "" : ".");
}
