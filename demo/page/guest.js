// Who this browser plays as. Each call sign is a guest account of its own, so two tabs can fly two ships.

import { Connector, LoginRefused } from "/client/index.js";

const FIRST_WORDS = "Amber Bold Brisk Cobalt Dusk Ember Frost Iron Jade Lunar Nova Onyx Polar Solar Swift Wild";
const SECOND_WORDS = "Comet Crane Falcon Finch Fox Hawk Heron Kite Lynx Manta Moth Orca Otter Raven Viper Wren";

/**
 * Resolves once the ship is in a world.
 * @param {string} callSign
 * @returns {Promise<import("./pilot.js").Pilot>}
 */
export async function joinAsGuest(callSign) {
  const name = callSign.trim();
  const slot = `guest:${name.toLowerCase()}`;
  // One address can lead to several servers in turn, as `dev` does with another data folder. Each
  // knows only its own key, so a key that is turned down is kept: it is the only way to its ship.
  const keys = () => recall("localStorage", slot)?.split(" ") ?? [];
  const putFirst = (/** @type {string} */ key) => keep("localStorage", slot, [...new Set([key, ...keys()])].join(" "));

  /**
   * @param {string} [key] Without one, it is a new guest.
   * @returns {Promise<import("./pilot.js").Pilot>}
   */
  async function play(key) {
    let issued = "";
    const client = await new Connector(location.origin).play({ guest: true, key, onKey: (key) => putFirst((issued = key)) }, name);
    if (key) putFirst(key);
    keep("localStorage", "last", name);
    keep("sessionStorage", "flying", name);
    const own = key ?? issued;
    const forget = () => {
      keep("localStorage", slot, keys().filter((other) => other !== own).join(" "));
      keep("localStorage", "last", "");
      stayLoggedOut();
    };
    return { client, account: { guest: true, key: own }, forget };
  }

  for (const key of keys()) {
    try {
      return await play(key);
    } catch (error) {
      if (!(error instanceof LoginRefused && error.reason === "wrong_credentials")) throw error;
    }
  }
  return play();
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
