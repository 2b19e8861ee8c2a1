// Parties, guilds, friends and the matchmaker, in a game that runs their plugins. A request resolves once its effect
// is saved, or rejects with `CallFailed`. A status follows a moment later, and is empty for a moment in each new world.

import { CallFailed } from "./errors.js";

/** @import { Session } from "./session/session.js" */
/** @import { FriendsStatus, GuildRoster, GuildStatus, PartyStatus, QueueStatus, Value } from "./types.js" */

const PACKAGE = "evershard.social";
/** An answer is lost if its world is reloaded, or the connection resumes, at the wrong moment. */
const ANSWER_TIMEOUT_MS = 15_000;

/** Makes one type of request, and reads one status component. */
class Service {
  #session;
  #request;

  /**
   * @param {Session} session
   * @param {string} request
   */
  constructor(session, request) {
    this.#session = session;
    this.#request = `${PACKAGE}.${request}`;
  }

  /**
   * @protected
   * @template Status
   * @param {string} component
   * @param {Status} empty
   * @returns {Status}
   */
  own(component, empty) {
    const { view } = this.#session;
    return /** @type {Status | undefined} */ (view.entity(view.me)?.components[component]) ?? empty;
  }

  /**
   * @protected
   * @param {Value} action
   * @returns {Promise<Value>} The `SocialAnswer`.
   */
  ask(action) {
    const { time, random } = this.#session.environment;
    const id = 1 + Math.floor(random() * 2 ** 31);
    return new Promise((resolve, reject) => {
      const end = (/** @type {Value | CallFailed} */ result) => {
        stops.forEach((stop) => stop());
        if (result instanceof CallFailed) reject(result);
        else resolve(result);
      };
      const giveUp = () => end(new CallFailed("unknown", "no answer came"));
      const stops = [
        time.after(ANSWER_TIMEOUT_MS, giveUp),
        this.#session.listeners.add("closed", giveUp),
        this.#session.listeners.add("rpc", ({ name, value }) => {
          if (name === "SocialAnswer" && value.id === id) end(value.error ? new CallFailed("refused", value.error) : value);
        }),
      ];
      void this.#session.call(this.#request, { id, ...action }).then((outcome) => {
        if (outcome.status === "refused") end(new CallFailed("refused", outcome.message));
      });
    });
  }
}

/** The character's party. */
export class Party extends Service {
  /** @param {Session} session */
  constructor(session) {
    super(session, "PartyRequest");
  }

  /** @returns {PartyStatus} */
  get status() {
    return this.own("PartyStatus", { members: [], leader: 0, invited_by: [] });
  }

  /**
   * If the character is in no party, this founds one.
   * @param {string} name
   */
  async invite(name) {
    await this.ask({ invite: name });
  }

  /** @param {string} inviter */
  async accept(inviter) {
    await this.ask({ accept: inviter });
  }

  /** @param {string} inviter */
  async decline(inviter) {
    await this.ask({ decline: inviter });
  }

  async leave() {
    await this.ask({ leave: true });
  }

  /** @param {string} name */
  async kick(name) {
    await this.ask({ kick: name });
  }

  /**
   * Makes a member the leader.
   * @param {string} name
   */
  async promote(name) {
    await this.ask({ promote: name });
  }

  /**
   * The members who are online get the RPC `ChatLine`.
   * @param {string} text
   */
  async say(text) {
    await this.ask({ say: text });
  }
}

/** The character's guild. */
export class Guild extends Service {
  /** @param {Session} session */
  constructor(session) {
    super(session, "GuildRequest");
  }

  /** @returns {GuildStatus} */
  get status() {
    return this.own("GuildStatus", { name: "", rank: "", officer: false, invitations: [] });
  }

  /** @returns {Promise<GuildRoster>} */
  async roster() {
    return (await this.ask({ show_roster: true })).roster;
  }

  /**
   * @param {string} name
   * @param {{ open?: boolean }} [options] Anyone may join an open guild.
   */
  async create(name, { open = false } = {}) {
    await this.ask({ create: { name, open } });
  }

  /** @param {string} guild One that is open, or has invited the character. */
  async join(guild) {
    await this.ask({ join: guild });
  }

  /** @param {string} guild */
  async decline(guild) {
    await this.ask({ decline: guild });
  }

  /** @param {string} name */
  async invite(name) {
    await this.ask({ invite: name });
  }

  async leave() {
    await this.ask({ leave: true });
  }

  /** @param {string} name */
  async kick(name) {
    await this.ask({ kick: name });
  }

  /**
   * @param {string} member
   * @param {string} rank The first one hands the guild over.
   */
  async setRank(member, rank) {
    await this.ask({ set_rank: { member, rank } });
  }

  /** @param {boolean} open */
  async setOpen(open) {
    await this.ask({ set_open: open });
  }

  /**
   * The members who are online get the RPC `ChatLine`.
   * @param {string} text
   */
  async say(text) {
    await this.ask({ say: text });
  }
}

/** The character's friends and blocks. */
export class Friends extends Service {
  /** @param {Session} session */
  constructor(session) {
    super(session, "FriendRequest");
  }

  /** @returns {FriendsStatus} */
  get status() {
    return this.own("FriendsStatus", { friends: [], incoming: [], outgoing: [], blocked: [] });
  }

  /**
   * Asks a character to be a friend, or accepts its request.
   * @param {string} name
   */
  async add(name) {
    await this.ask({ add: name });
  }

  /**
   * Ends a friendship, or declines or withdraws a request.
   * @param {string} name
   */
  async remove(name) {
    await this.ask({ remove: name });
  }

  /**
   * Ends a friendship, and stops a character's lines, invitations and requests.
   * @param {string} name
   */
  async block(name) {
    await this.ask({ block: name });
  }

  /** @param {string} name */
  async unblock(name) {
    await this.ask({ unblock: name });
  }

  /**
   * @param {string} name A character that is online, friend or not. It gets the RPC `ChatLine`.
   * @param {string} text
   */
  async whisper(name, text) {
    await this.ask({ whisper: { name, text } });
  }
}

/** The character's ticket. */
export class Matchmaker extends Service {
  /** @param {Session} session */
  constructor(session) {
    super(session, "QueueRequest");
  }

  /** @returns {QueueStatus} */
  get status() {
    return this.own("QueueStatus", /** @type {QueueStatus} */ ({ stage: "IDLE", queue: "", team: 0, problem: "" }));
  }

  /**
   * Enters a queue, with the character's party if it leads one. The server takes the players to their match.
   * @param {string} queue
   * @param {Record<string, string>} [properties] Only tickets with the same are matched.
   */
  async enter(queue, properties = {}) {
    await this.ask({ enter: { queue, properties } });
  }

  /** Gives the ticket up, for the whole party. */
  async cancel() {
    await this.ask({ cancel: true });
  }
}
