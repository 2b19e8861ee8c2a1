/** @import { Session } from "./session/session.js" */
/** @import { Grant, Outcome, Update, Value } from "./types.js" */

const PACKAGE = "evershard.authority";
/** The most that an unreliable call holds. */
const MAX_CALL_BYTES = 1000;
/** The most that protobuf adds to an update, and to each of its values. */
const [UPDATE_BYTES, VALUE_BYTES] = [17, 8];

/** Being the primary of an entity, in a game that runs the `authority` plugin. */
export class Authority {
  #session;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
  }

  /** What the client is the primary of, as far as it has heard, of the entities that it sees. */
  get grants() {
    return this.#listed(false);
  }

  /** What the client is offered, of the entities that it sees. */
  get offers() {
    return this.#listed(true);
  }

  /**
   * Takes an offer. A second time is refused, and does no harm.
   * @param {Grant} offer
   * @returns {Promise<Outcome>}
   */
  accept({ entity, term }) {
    return this.#session.call(`${PACKAGE}.AcceptAuthority`, { entity, term });
  }

  /**
   * Asks to be an entity's primary.
   * @param {string | number} entity
   * @returns {Promise<Outcome>}
   */
  request(entity) {
    return this.#session.call(`${PACKAGE}.RequestAuthority`, { entity });
  }

  /**
   * Declines an offer, or gives a grant up with its last values.
   * @param {Grant} grant
   * @param {Record<string, Value>} [values]
   * @returns {Promise<Outcome>}
   */
  release(grant, values = {}) {
    return this.#session.call(`${PACKAGE}.ReleaseAuthority`, { last: this.#encode({ grant, values }) });
  }

  /**
   * Sends updates in as few datagrams as will hold them. They can be lost, so send the present
   * values every tick. It throws, and sends nothing, if one does not fit the schema or a datagram.
   * @param {readonly Update[]} updates
   */
  write(updates) {
    if (!this.#session.liveView) return;
    /** @type {Value[][]} */
    const calls = [];
    let room = 0;
    for (const update of updates.map((update) => this.#encode(update))) {
      const sizes = update.values.map(({ component, data }) => VALUE_BYTES + component.length + data.length);
      const size = sizes.reduce((sum, each) => sum + each, UPDATE_BYTES);
      if (size > MAX_CALL_BYTES) {
        throw new RangeError(`the update of entity ${update.entity} has ${size} bytes; the limit is ${MAX_CALL_BYTES}`);
      }
      if (size > room) {
        calls.push([]);
        room = MAX_CALL_BYTES;
      }
      room -= size;
      calls[calls.length - 1].push(update);
    }
    for (const updates of calls) void this.#session.call(`${PACKAGE}.WriteDelegated`, { updates });
  }

  /** @param {Update} update */
  #encode({ grant: { entity, term }, values }) {
    const { schema } = this.#session.view;
    const named = Object.entries(values);
    return {
      entity,
      term,
      values: named.map(([component, value]) => ({ component, data: schema.encodeDelegated(component, value) })),
    };
  }

  /**
   * @param {boolean} wanted
   * @returns {Grant[]}
   */
  #listed(wanted) {
    const view = this.#session.liveView;
    /** @type {Value[]} */
    const all = view?.entity(view.me)?.components.Authorities?.grants ?? [];
    return all
      .filter(({ entity, offered }) => offered === wanted && view?.entity(String(entity)))
      .map(({ entity, term, components }) => ({ entity: String(entity), term, components }));
  }
}
