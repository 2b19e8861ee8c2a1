// The usual way from an account to a character.

import { LoginRefused } from "./errors.js";

/** @import { Login } from "./login.js" */
/** @import { Account, GuestAccount } from "./types.js" */

/** Refusals to register after which the account may well exist. */
const MAY_EXIST = ["account_taken", "no_registration", "too_many_attempts"];

/**
 * Resolves to the account in a form that signs in to the same one again.
 * @param {Login} login
 * @param {Account} account
 * @returns {Promise<Account>}
 */
export async function signIn(login, account) {
  if (isGuest(account)) {
    const key = await login.guest(account.key);
    if (!account.key) account.onKey?.(key);
    return { ...account, key };
  }
  if ("token" in account) {
    await login.signInWithToken(account.token);
    return account;
  }
  // Registering comes first, since a failed sign-in counts against the player.
  if (account.register) {
    await login.register(account.account, account.password).catch((error) => {
      if (!(error instanceof LoginRefused && MAY_EXIST.includes(error.reason))) throw error;
    });
  }
  if (login.account === null) await login.signIn(account.account, account.password);
  return account;
}

/**
 * @param {Login} login
 * @param {Account} account
 * @param {string | undefined} wanted
 */
export async function findOrCreateCharacter(login, account, wanted) {
  const id = BigInt(login.account ?? 0).toString(36);
  const name = wanted ?? (isGuest(account) ? `guest${id}` : "token" in account ? `player${id}` : account.account);
  const characters = await login.characters();
  const named = characters.find((character) => folded(character.name) === folded(name));
  return named ?? (wanted === undefined ? characters[0] : undefined) ?? login.createCharacter(name, account.creation);
}

/**
 * @param {Account} account
 * @returns {account is GuestAccount}
 */
function isGuest(account) {
  return "guest" in account && account.guest;
}

/**
 * A server tells names apart by neither letter case, Unicode form nor joiners.
 * @param {string} name
 */
function folded(name) {
  return name.trim().replace(/\u200c|\u200d/g, "").normalize("NFKC").toLowerCase().toUpperCase();
}
