// A ship in flight, with the account that it belongs to. A password is kept in memory only.

import { Connector } from "/client/index.js";

/** @import { Account, Client, Login } from "/client/index.js" */

/**
 * @typedef {object} Pilot
 * @property {Client} client
 * @property {Account} account Signs in to the same account again.
 * @property {() => void} [forget] Has the browser forget a guest whose key no longer counts.
 * @property {Promise<string>} [farewell] Shown when the flight ends, in place of why it did.
 */

/**
 * Resolves once the account's first ship is in a world.
 * @param {Account} account
 * @returns {Promise<Pilot>}
 */
export async function joinAs(account) {
  return { client: await new Connector(location.origin).play(account), account };
}

/**
 * Does something at a login gateway, signed in to `account` if there is one.
 * @template T
 * @param {Account | null} account
 * @param {(login: Login) => Promise<T>} act
 */
export async function atLogin(account, act) {
  const login = await new Connector(location.origin).logIn();
  try {
    if (account && "guest" in account) await login.guest(account.key);
    else if (account && "token" in account) await login.signInWithToken(account.token);
    else if (account) await login.signIn(account.account, account.password);
    return await act(login);
  } finally {
    login.close();
  }
}
