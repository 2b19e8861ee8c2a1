import { findOrCreateCharacter, signIn } from "./account.js";
import { Client } from "./client.js";
import { Discovery, newAmong } from "./discovery.js";
import { Closed } from "./errors.js";
import { Login } from "./login.js";
import { Session } from "./session/session.js";
import { systemTime } from "./time.js";
import { Dialer } from "./transport/dialer.js";
import { Handshakes } from "./transport/handshakes.js";

/** @import { Environment } from "./session/session.js" */
/** @import { Account, Options } from "./types.js" */
/** @import { Gateway } from "./wire/protocol.js" */

/** A browser counts failed handshakes by the page, however many connectors that makes. */
const handshakes = new Handshakes(systemTime);

/** Knows where a server is and how to connect to it. It makes any number of clients. */
export class Connector {
  /** @type {Environment} */
  #environment;

  /**
   * @param {string | readonly string[]} urls The URL of `dev`, an appmgr, a login, or a proxy before
   *   them. Several, in an array or joined by commas, are tried in turn.
   * @param {Options} [options]
   */
  constructor(urls, { transport = "auto", resume = true, predict = true } = {}) {
    const time = systemTime;
    const discovery = new Discovery(urls, time, (isBack) => handshakes.handleDiscovery(isBack));
    const dialer = new Dialer(transport, time, discovery.isEncrypted, handshakes);
    this.#environment = { time, random: Math.random, discovery, dialer, resume, predict };
  }

  /**
   * Signs in, and resolves once the character is in a world. If a gateway dies or stops meanwhile,
   * it starts again once.
   * @param {Account} account
   * @param {string} [character] Created if it is missing. By default the one that is named as the
   *   account, or else the account's first.
   * @returns {Promise<Client>}
   */
  async play(account, character) {
    const attempt = async () => {
      const login = await this.logIn();
      try {
        account = await signIn(login, account);
        return await login.enter((await findOrCreateCharacter(login, account, character)).id);
      } finally {
        login.close();
      }
    };
    return attempt().catch((error) => {
      if (error instanceof Closed && ["lost", "shutting_down"].includes(error.reason)) return attempt();
      throw error;
    });
  }

  /**
   * Connects to a login gateway.
   * @returns {Promise<Login>}
   */
  async logIn() {
    const { time, discovery } = this.#environment;
    const { connection } = await this.#dial("login", await discovery.gateways("login"));
    return Login.greet(connection, time, async (token, games) => {
      const session = new Session(this.#environment, await this.#dial("game", games));
      await session.start(token);
      return new Client(session);
    });
  }

  /**
   * @param {"login" | "game"} role
   * @param {Gateway[]} named
   */
  async #dial(role, named) {
    const { dialer, discovery } = this.#environment;
    try {
      return await dialer.dial(named);
    } catch (error) {
      // They may have died or changed their certificates just as they were named.
      const fresh = newAmong(await discovery.gateways(role).catch(() => []), named);
      if (fresh.length === 0) throw error;
      return dialer.dial(fresh);
    }
  }
}
