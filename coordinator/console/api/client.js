// Every request that the console makes.

/** @import { Account, Actor, ActorState, AuditEntry, Ban, CatalogPlugin, Choice, ClusterNode, Components, DeadLetter, Entity, Layout, LetterSchema, Move, Operator, Player, Plugin, Scope, Script, StoredCharacter, Trace, World } from "./rows.js" */

export const ENTITIES_A_PAGE = 2000;
export const AUDIT_ENTRIES_A_PAGE = 100;
const LOOK_TIMEOUT_MS = 15_000;
/** Longer than the server waits for a drain, so that its own answer is what is shown. */
const CHANGE_TIMEOUT_MS = 120_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export const isNotFound = (/** @type {unknown} */ error) => error instanceof ApiError && error.status === 404;

export class Api {
  #authorization;
  #onRefused;

  /**
   * @param {string} token
   * @param {() => void} onRefused called when the server turns the token down
   */
  constructor(token, onRefused) {
    // A header is bytes, and the server compares them with the token's UTF-8.
    this.#authorization = String.fromCharCode(...new TextEncoder().encode(`Bearer ${token}`));
    this.#onRefused = onRefused;
  }

  /** By a route that needs no other node, so that one can sign in during an outage. */
  async checkToken() {
    await this.maps();
  }

  /** @type {() => Promise<{ name: string, kind: "public" | "dungeon" }[]>} */
  maps = () => this.#ask("GET", ["maps"]);

  /** @type {() => Promise<ClusterNode[]>} */
  nodes = () => this.#ask("GET", ["nodes"]);

  /** @type {(node: string) => Promise<unknown>} */
  drain = (node) => this.#ask("POST", ["nodes", node, "drain"]);

  /** @type {() => Promise<World[]>} */
  worlds = () => this.#ask("GET", ["worlds"]);

  /** @type {(world: string, space: string) => Promise<unknown>} */
  migrate = (world, space) => this.#ask("POST", ["worlds", world, "migrate"], { body: { space } });

  /** @type {() => Promise<Move[]>} */
  moves = () => this.#ask("GET", ["moves"]);

  /** @type {() => Promise<Actor[]>} */
  actors = () => this.#ask("GET", ["actors"]);

  /** @type {(kind: string, key: string) => Promise<ActorState>} */
  actor = async (kind, key) => (await this.#ask("GET", ["actor"], { query: { kind, key }, reviver: keepEveryDigit }))[0];

  /** @type {() => Promise<DeadLetter[]>} */
  deadLetters = () => this.#ask("GET", ["dead-letters"]);

  /** @type {(id: string, action: string) => Promise<unknown>} */
  resolveDeadLetter = (id, action) => this.#ask("POST", ["dead-letters", id], { body: { action } });

  /** @type {(world: string) => Promise<Layout>} */
  layout = async (world) => (await this.#ask("GET", ["worlds", world, "map"]))[0];

  /** @type {(world: string, after: string) => Promise<Entity[]>} */
  entities = (world, after) =>
    this.#ask("GET", ["worlds", world, "entities"], { query: { after, limit: String(ENTITIES_A_PAGE) } });

  /** @type {(world: string, entity: string) => Promise<Components>} */
  entity = async (world, entity) =>
    (await this.#ask("GET", ["worlds", world, "entities", entity], { reviver: keepEveryDigit }))[0];

  /** @type {() => Promise<Player[]>} */
  players = () => this.#ask("GET", ["players"]);

  /** @type {(name: string, kind: "character" | "account") => Promise<Trace>} */
  player = async (name, kind) => (await this.#ask("GET", ["player"], { query: { name, kind } }))[0];

  /** @type {(account: string, reason: string) => Promise<unknown>} */
  kick = (account, reason) => this.#ask("POST", ["kick"], { body: { name: account, kind: "id", reason } });

  /** @type {(account: string, reason: string) => Promise<unknown>} */
  ban = (account, reason) => this.#ask("POST", ["ban"], { body: { name: account, kind: "id", reason } });

  /** @type {(account: string) => Promise<unknown>} */
  unban = (account) => this.#ask("POST", ["unban"], { body: { name: account, kind: "id" } });

  /** @type {(name: string) => Promise<StoredCharacter>} */
  character = async (name) => (await this.#ask("GET", ["character"], { query: { name }, reviver: keepEveryDigit }))[0];

  /** @type {(name: string, newName: string) => Promise<Trace>} */
  rename = async (name, newName) => (await this.#ask("POST", ["character", "rename"], { body: { name, new_name: newName } }))[0];

  /** @type {(name: string, map: string | null) => Promise<{ map: string }>} */
  moveToSpawn = async (name, map) => (await this.#ask("POST", ["character", "move"], { body: { name, map } }))[0];

  /** @type {() => Promise<LetterSchema[]>} */
  letters = () => this.#ask("GET", ["letters"]);

  /** @type {(grant: { key: string, name: string, letter: string, value: object }) => Promise<{ repeated: boolean }>} */
  grant = async (grant) => (await this.#ask("POST", ["grant"], { body: grant }))[0];

  /** @type {(account: string) => Promise<Account>} */
  account = async (account) => (await this.#ask("GET", ["account"], { query: { name: account, kind: "id" } }))[0];

  /** @type {(account: string) => Promise<object>} */
  exportAccount = async (account) =>
    (await this.#ask("GET", ["account", "export"], { query: { name: account, kind: "id" }, reviver: keepEveryDigit }))[0];

  /** @type {(account: string) => Promise<unknown>} */
  eraseAccount = (account) => this.#ask("POST", ["account", "erase"], { body: { name: account, kind: "id" } });

  /** @type {(account: string) => Promise<{ code: string, expires_in_seconds: number }>} */
  resetPassword = async (account) => (await this.#ask("POST", ["account", "reset"], { body: { name: account, kind: "id" } }))[0];

  /** @type {(account: string, role: string, enabled: boolean) => Promise<unknown>} */
  setRole = (account, role, enabled) => this.#ask("POST", ["account", "role"], { body: { name: account, kind: "id", role, enabled } });

  /** @type {() => Promise<Operator>} */
  ownOperator = async () => (await this.#ask("GET", ["operator"]))[0];

  /** @type {() => Promise<Operator[]>} */
  operators = () => this.#ask("GET", ["operators"]);

  /** @type {(name: string, readOnly: boolean) => Promise<{ token: string }>} */
  addOperator = async (name, readOnly) => (await this.#ask("POST", ["operators"], { body: { name, read_only: readOnly } }))[0];

  /** @type {(name: string) => Promise<unknown>} */
  removeOperator = (name) => this.#ask("DELETE", ["operators", name]);

  /** @type {(before?: string) => Promise<AuditEntry[]>} */
  audit = (before) =>
    this.#ask("GET", ["audit"], { query: { limit: String(AUDIT_ENTRIES_A_PAGE), ...(before && { before }) }, reviver: keepEveryDigit });

  /** @type {() => Promise<Ban[]>} */
  bans = () => this.#ask("GET", ["bans"]);

  /** @type {(text: string) => Promise<unknown>} */
  announce = (text) => this.#ask("POST", ["announce"], { body: { text } });

  /** @type {() => Promise<CatalogPlugin[]>} */
  catalog = () => this.#ask("GET", ["catalog"]);

  /** @type {(scope: Scope) => Promise<Plugin[]>} */
  plugins = (scope) => this.#ask("GET", ["plugins"], { query: scope });

  /** @type {(name: string, scope: Scope, script?: { source: string } | { version: number }) => Promise<unknown>} */
  addPlugin = (name, scope, script) => this.#ask("PUT", ["plugins", name], { query: scope, body: script });

  /** @type {(name: string, scope: Scope, force: boolean) => Promise<unknown>} */
  removePlugin = (name, scope, force) =>
    this.#ask("DELETE", ["plugins", name], { query: { ...scope, force: String(force) } });

  /** @type {(scope: Scope) => Promise<Choice[]>} */
  choices = (scope) => this.#ask("GET", ["choices"], { query: scope });

  /** @type {(name: string, scope: Scope) => Promise<Script[]>} */
  scriptVersions = (name, scope) => this.#ask("GET", ["scripts", name], { query: scope });

  /**
   * @param {string} method
   * @param {string[]} path
   * @param {{ query?: Record<string, string>, body?: object, reviver?: typeof keepEveryDigit }} options
   * @returns {Promise<any>}
   */
  async #ask(method, path, { query, body, reviver } = {}) {
    // Only pages from HTTPS and loopback are secure contexts.
    if (!isSecureContext) throw new ApiError(0, "the token would cross the network in clear; open the console by https://");
    const url = new URL(`../admin/${path.map(encodeURIComponent).join("/")}`, location.href);
    url.search = new URLSearchParams(query).toString();
    let response, answer;
    try {
      response = await fetch(url, {
        method,
        headers: { authorization: this.#authorization, ...(body && { "content-type": "application/json" }) },
        body: body && JSON.stringify(body),
        redirect: "error",
        signal: AbortSignal.timeout(method === "GET" ? LOOK_TIMEOUT_MS : CHANGE_TIMEOUT_MS),
      });
      answer = JSON.parse(await response.text(), reviver);
    } catch {
      const cause = response ? `the server answered ${response.status}, and not with JSON` : "the server does not answer";
      throw new ApiError(0, method === "GET" ? cause : `${cause}; the change may have been made`);
    }
    if (response.status === 401) this.#onRefused();
    if (!response.ok) throw new ApiError(response.status, answer.error ?? response.statusText);
    return answer;
  }
}

/**
 * A component's 64-bit integers would otherwise be rounded.
 * @param {string} _key
 * @param {unknown} value
 * @param {{ source?: string }} [context]
 */
function keepEveryDigit(_key, value, context) {
  const source = context?.source ?? "";
  return /^-?\d{16,}$/.test(source) ? BigInt(source) : value;
}
