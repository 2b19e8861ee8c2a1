import { Authority } from "./authority.js";
import { CallFailed, Closed } from "./errors.js";
import { Follower } from "./lockstep/follower.js";
import { Friends, Guild, Matchmaker, Party } from "./social.js";
import { point } from "./terrain/point.js";

/** @import { Session } from "./session/session.js" */
/** @import { Events, Outcome, Point, Pose, Simulation, Stats, Value, View } from "./types.js" */

const BUILTIN = "evershard.builtin";

/** One character in a world. It keeps its connection going by itself, also in a hidden tab. */
export class Client {
  #session;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    /**
     * For a game that delegates entities to its clients.
     * @readonly
     */
    this.authority = new Authority(session);
    /** @readonly */
    this.party = new Party(session);
    /** @readonly */
    this.guild = new Guild(session);
    /** @readonly */
    this.friends = new Friends(session);
    /** @readonly */
    this.matchmaker = new Matchmaker(session);
  }

  /**
   * What the character sees: a new object after each `entered`. Between two worlds, and after the
   * connection has ended, what it saw last.
   * @returns {View}
   */
  get view() {
    return this.#session.view;
  }

  /** @returns {"playing" | "waiting" | "resuming" | "closed"} */
  get status() {
    return this.#session.status;
  }

  /** @returns {Stats} */
  get stats() {
    return this.#session.stats;
  }

  /**
   * Resolves when the connection has ended for good.
   * @returns {Promise<Events["closed"]>}
   */
  get closed() {
    return this.#session.whenClosed.then(({ reason, message }) => ({ reason, message }));
  }

  /** The tick that the world is at now. Within one view it rises smoothly and never falls. */
  get serverTick() {
    return this.#session.smoother.ticks.server;
  }

  /** The tick that others are drawn at: a little in the past, and further on a link with more jitter. */
  get shownTick() {
    return this.#session.smoother.ticks.shown;
  }

  /**
   * Where to draw an entity now: the own character as predicted, and others at `shownTick`.
   * @param {string | number} id
   * @returns {Pose | null} Null if it is not in view, or has no position.
   */
  pose(id) {
    return this.#session.smoother.pose(String(id));
  }

  /**
   * Listens for an event, and returns a function that stops that.
   * @template {keyof Events} Name
   * @param {Name} name
   * @param {(event: Events[Name]) => void} listener
   * @returns {() => void}
   */
  on(name, listener) {
    return this.#session.listeners.add(name, listener);
  }

  /**
   * Calls an RPC by its short or full name. A reliable one is applied at most once and in order.
   * Between two worlds, it waits for the next. The promise never rejects.
   * @param {string} name
   * @param {Value} [value]
   * @returns {Promise<Outcome>}
   */
  call(name, value = {}) {
    return this.#session.call(name, value);
  }

  /**
   * Calls an RPC that has a typed reply. Resolves to that, or rejects with `CallFailed`.
   * @param {string} name
   * @param {Value} [value]
   * @returns {Promise<Value>}
   */
  async request(name, value) {
    const outcome = await this.call(name, value);
    if (outcome.status === "replied") return outcome.reply;
    if (outcome.status === "refused") throw new CallFailed("refused", outcome.message);
    if (outcome.status === "unknown") throw new CallFailed("unknown", "the world went before it answered");
    throw new CallFailed("no_reply", "the game did not reply");
  }

  /**
   * Walks there, by a route that the server finds: `moveTo(x, z)`, or `moveTo({ x, y, z })`. On a 3D map the
   * height tells the storeys apart, and is the character's own unless it is given.
   * @param {number | Point} destination
   * @param {number} [second]
   * @returns {Promise<Outcome>}
   */
  moveTo(destination, second = NaN) {
    const { x, y, z } = typeof destination === "object" ? destination : { x: destination, y: undefined, z: second };
    if (y !== undefined && this.view.mesh) {
      return this.#session.call(`${BUILTIN}.MoveTo3d`, { x, y, z }, { to: { ...point(x, z), y: Math.fround(y) } });
    }
    return this.#session.call(`${BUILTIN}.MoveTo`, { x, z }, { to: point(x, z) });
  }

  /**
   * Walks straight from one waypoint to the next. The server checks them.
   * @param {readonly Point[]} path
   * @returns {Promise<Outcome>}
   */
  walk(path) {
    const value = { waypoints: path.map(({ x, z }) => ({ x, z })) };
    return this.#session.call(`${BUILTIN}.WalkPath`, value, { waypoints: path.map(({ x, z }) => point(x, z)) });
  }

  /**
   * Moves in a direction, sliding along walls, until told otherwise.
   * @param {number} dx
   * @param {number} dz
   * @returns {Promise<Outcome>}
   */
  steer(dx, dz) {
    return this.#session.call(`${BUILTIN}.Steer`, { dx, dz }, { direction: point(dx, dz) });
  }

  /** @returns {Promise<Outcome>} */
  stop() {
    return this.#session.call(`${BUILTIN}.Stop`, {}, {});
  }

  /**
   * Asks to go to a map. Resolves once there, or rejects with `CallFailed` or `Closed`.
   * @param {string} map
   * @param {string} [party] Those who name the same one share a dungeon.
   * @returns {Promise<void>}
   */
  enter(map, party = "") {
    return this.#session.teleport(`${BUILTIN}.Enter`, { map, party });
  }

  /**
   * Follows the lockstep match of whichever world the character is in, until the result is closed.
   * @template {Simulation} S
   * @param {(state: Uint8Array) => S} load Reads what `save` wrote, or the bytes that the match was started with.
   * @returns {Follower<S>}
   */
  lockstep(load) {
    return new Follower(this.#session, load);
  }

  /**
   * Logs out once every call has its outcome, and resolves when the character is saved. It rejects
   * with `CallFailed` if the game vetoes it, and with `Closed` if the connection ends in another way.
   * @returns {Promise<void>}
   */
  logOut() {
    return this.#session.logOut();
  }

  /** Hangs up. The character stays in its world for the grace period. */
  close() {
    this.#session.close(new Closed("unspecified", "the client hung up"));
  }
}
