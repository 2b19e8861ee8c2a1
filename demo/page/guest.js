// Who this browser plays as. Each call sign is a guest account of its own, so two tabs can fly two ships.

import { Connector, LoginRefused } from "/client/index.js";

const FIRST_WORDS = "Amber Bold Brisk Cobalt Dusk Ember Frost Iron Jade Lunar Nova Onyx Polar Solar Swift Wild";
const SECOND_WORDS = "Comet Crane Falcon Finch Fox Hawk Heron Kite Lynx Manta Moth Orca Otter Raven Viper Wren";

/**
 * Resolves once the ship is in a world.
 * @param {string} callSign
 * @returns {Promise<import("/client/index.js").Client>}
 */
export async function joinAsGuest(callSign) {
  const name = callSign.trim();
  const slot = `guest:${name.toLowerCase()}`;
  const key = recall("localStorage", slot);
  const onKey = (/** @type {string} */ fresh) => keep("localStorage", slot, fresh);
  try {
    const client = await new Connector(location.origin).play({ guest: true, key, onKey }, name);
    keep("localStorage", "last", name);
    keep("sessionStorage", "flying", name);
    return client;
  } catch (error) {
    // The server has started afresh since, as `dev` does with a new data folder.
    if (key && error instanceof LoginRefused && error.reason === "wrong_credentials") {
      keep("localStorage", slot, "");
      return joinAsGuest(name);
    }
    throw error;
  }
}

/** The call sign that this browser flew last, or a new one. */
export function lastCallSign() {
  const below = (/** @type {number} */ count) => Math.floor(Math.random() * count);
  const words = [FIRST_WORDS, SECOND_WORDS].map((list) => list.split(" ")).map((list) => list[below(list.length)]);
  return recall("localStorage", "last") ?? `${words.join(" ")} ${100 + below(900)}`;
}

/** Who was flying in this tab when it was reloaded. */
export function reloadedCallSign() {
  return recall("sessionStorage", "flying");
}

export function stayLoggedOut() {
  keep("sessionStorage", "flying", "");
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 */
function recall(storage, name) {
  try {
    return window[storage].getItem(`ships:${name}`) || undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 * @param {string} value
 */
function keep(storage, name, value) {
  try {
    window[storage].setItem(`ships:${name}`, value);
  } catch {
    // A browser that blocks storage can play, but is not remembered.
  }
}
