import { Closed, LoginRefused, messageOf } from "./errors.js";
import { fromHex, toHex } from "./hex.js";
import { MAIN_LANE, PROTOCOL_VERSION, REFUSALS, Reply, Request } from "./wire/protocol.js";

/** @import { Client } from "./client.js" */
/** @import { Time } from "./time.js" */
/** @import { Connection, Inbound } from "./transport/connection.js" */
/** @import { Character, Value } from "./types.js" */
/** @import { Gateway } from "./wire/protocol.js" */

/** @typedef {(token: Uint8Array, games: Gateway[]) => Promise<Client>} EnterGame */

/** How long the gateway may neither reply nor say that the request is still queued. */
const TIMEOUT_MS = 30_000;
const MAX_REQUEST_BYTES = 64 << 10;

/**
 * The number of the login that each client plays under.
 * @type {WeakMap<Client, number | bigint>}
 */
const loginNumbers = new WeakMap();

/**
 * A connection to a login gateway, for a game with its own account and character screens.
 * Its methods reject with `LoginRefused`, after which it can still be used, or with `Closed`.
 */
export class Login {
  /**
   * The id of the account that is signed in.
   * @type {string | null}
   */
  account = null;
  /**
   * That account's name.
   * @type {string | null}
   */
  accountName = null;
  #connection;
  #time;
  #enterGame;
  /**
   * A gateway takes one request at a time.
   * @type {Promise<unknown>}
   */
  #lastRequest = Promise.resolve();
  /** @type {((inbound: Inbound) => void) | undefined} */
  #awaitingReply;

  /**
   * @param {Connection} connection
   * @param {Time} time
   * @param {EnterGame} enterGame
   */
  constructor(connection, time, enterGame) {
    this.#connection = connection;
    this.#time = time;
    this.#enterGame = enterGame;
    connection.listen((inbound) => this.#awaitingReply?.(inbound));
  }

  /**
   * @param {Connection} connection
   * @param {Time} time
   * @param {EnterGame} enterGame
   */
  static async greet(connection, time, enterGame) {
    const login = new Login(connection, time, enterGame);
    await login.#ask({ hello: { protocol_version: PROTOCOL_VERSION } }, "done").catch((error) => {
      login.close();
      throw error;
    });
    return login;
  }

  /**
   * Creates an account and signs in to it. It is safe to repeat: given the name and password of an
   * account that exists, it signs in.
   * @param {string} account
   * @param {string} password
   */
  async register(account, password) {
    await this.#authenticate({ register: { account, password } });
  }

  /**
   * @param {string} account
   * @param {string} password
   */
  async signIn(account, password) {
    await this.#authenticate({ sign_in: { account, password } });
  }

  /**
   * Signs in as a new guest, or as an earlier one. Resolves to its key, which is a secret.
   * @param {string | null} [key]
   */
  async guest(key) {
    if (key && !/^([0-9a-f]{2})+$/.test(key)) throw new LoginRefused("wrong_credentials", "that is not a guest's key");
    const issued = await this.#authenticate({ guest: { key: fromHex(key ?? "", "the key") } });
    return key || toHex(issued);
  }

  /** @param {string} jwt From the studio's identity provider. */
  async signInWithToken(jwt) {
    await this.#authenticate({ token: { jwt } });
  }

  /**
   * Gives the account of a reset code a new password, ends its logins, and signs in to it.
   * @param {string} code
   * @param {string} password
   */
  async resetPassword(code, password) {
    await this.#authenticate({ reset_password: { code, password } });
  }

  /**
   * Changes the account's password, and ends its other logins.
   * @param {string} current
   * @param {string} password
   * @param {Client} [playing] It stays in its world, unless the account has chosen a character again since.
   */
  async changePassword(current, password, playing) {
    await this.#ask({ change_password: { current, password, keep_login: playing && loginNumbers.get(playing) } }, "done");
  }

  /**
   * Gives the guest that is signed in a name and a password, in place of its key. It keeps its characters.
   * @param {string} account
   * @param {string} password
   */
  async upgrade(account, password) {
    await this.#authenticate({ upgrade: { credentials: { account, password } } });
  }

  /**
   * The same with a JWT from the studio's identity provider, whose subject has no account yet.
   * @param {string} jwt
   */
  async upgradeWithToken(jwt) {
    await this.#authenticate({ upgrade: { token: { jwt } } });
  }

  /**
   * All that the server stores of the account, as JSON text.
   * @returns {Promise<string>}
   */
  async exportAccount() {
    return (await this.#ask({ export: {} }, "exported")).json;
  }

  /**
   * Deletes the account and all that is its own, for good.
   * @param {string} [password] Needed if the account has one.
   */
  async eraseAccount(password) {
    await this.#ask({ erase: { password } }, "done");
  }

  /** @returns {Promise<Character[]>} */
  async characters() {
    return (await this.#ask({ list: {} }, "characters")).characters.map(characterOf);
  }

  /**
   * Until the character first enters, this is safe to repeat, and gives the same character.
   * @param {string} name
   * @param {Uint8Array} [creation] The game's own choices, such as a class, which it checks at first entry.
   */
  async createCharacter(name, creation) {
    return characterOf(await this.#ask({ create: { name, creation } }, "created"));
  }

  /**
   * Deletes a character that is not in a world.
   * @param {string} id
   */
  async deleteCharacter(id) {
    await this.#ask({ delete: { character: id } }, "done");
  }

  /**
   * Resolves once the character is in a world. Unless it is refused, this closes the login.
   * @param {string} id
   */
  async enter(id) {
    const { token, game, alternatives, login } = await this.#ask({ select: { character: id } }, "selected");
    this.close();
    const client = await this.#enterGame(token, [game, ...alternatives].filter(Boolean));
    loginNumbers.set(client, login);
    return client;
  }

  close() {
    this.#hangUp(new Closed("unspecified", "the login was closed"));
  }

  /**
   * @param {Value} request
   * @returns {Promise<Uint8Array>} A guest's key.
   */
  async #authenticate(request) {
    const { account, name, guest_key: key } = await this.#ask(request, "signed_in");
    this.account = String(account);
    this.accountName = name;
    return key;
  }

  /**
   * @param {Value} request
   * @param {string} expected The field of the reply.
   */
  async #ask(request, expected) {
    const bytes = Request.encode(request);
    if (bytes.length > MAX_REQUEST_BYTES) throw new RangeError(`${bytes.length} bytes are too many for a gateway`);
    const exchange = this.#lastRequest.then(() => this.#exchange(bytes));
    this.#lastRequest = exchange.catch(() => {});
    const frame = await exchange;
    let reply;
    try {
      reply = Reply.decode(frame);
    } catch (error) {
      throw this.#hangUp(new Closed("protocol_violation", messageOf(error)));
    }
    if (reply[expected]) return reply[expected];
    if (reply.refused) throw new LoginRefused(REFUSALS[reply.refused.reason] ?? "unspecified", reply.refused.message);
    throw this.#hangUp(new Closed("protocol_violation", "the login gateway's reply does not fit the request"));
  }

  /**
   * @param {Uint8Array} request
   * @returns {Promise<Uint8Array>}
   */
  #exchange(request) {
    return new Promise((resolve, reject) => {
      if (this.#connection.closed) throw this.#connection.closed;
      const giveUp = () => this.#hangUp(new Closed("timed_out", "the login gateway did not answer"));
      let cancel = this.#time.after(TIMEOUT_MS, giveUp);
      this.#awaitingReply = ({ frame, datagram, closed }) => {
        cancel();
        // A datagram says that the reply will still come.
        if (datagram) cancel = this.#time.after(TIMEOUT_MS, giveUp);
        else this.#awaitingReply = undefined;
        if (frame) resolve(frame);
        if (closed) reject(closed);
      };
      this.#connection.send(MAIN_LANE, request);
    });
  }

  /** @param {Closed} closed */
  #hangUp(closed) {
    this.#connection.close(closed);
    this.#awaitingReply?.({ closed });
    return closed;
  }
}

/**
 * @param {{ id: number | bigint, name: string, summary: Uint8Array }} listed
 * @returns {Character}
 */
function characterOf({ id, name, summary }) {
  return { id: String(id), name, summary };
}
