import { WireError, messageOf } from "../errors.js";
import { readDescriptors } from "../protobuf/descriptors.js";

/** @import { FieldInfo, Value } from "../types.js" */
/** @import { WorldEvent } from "./viewer.js" */
/** @import { ListedSchema } from "./protocol.js" */

/**
 * A protobuf name without its package.
 * @param {string} fullName
 */
export function shortName(fullName) {
  return fullName.slice(fullName.lastIndexOf(".") + 1);
}

/** The components and RPCs that a world's plugins have declared. */
export class Schema {
  #listed;
  #types;

  /** @param {ListedSchema} listed */
  constructor(listed = { descriptors: new Uint8Array(), components: [], rpcs: [] }) {
    this.#listed = listed;
    this.#types = readDescriptors(listed.descriptors);
    this.components = listed.components.map(({ name }) => this.#describe(name));
    this.rpcs = listed.rpcs.map(({ name, accepted, unreliable, channel, reply }) => ({
      ...this.#describe(name),
      accepted,
      unreliable,
      channel,
      reply: reply ? shortName(reply) : null,
    }));
  }

  /** @param {string} name */
  template(name) {
    const listed = [...this.#listed.rpcs, ...this.#listed.components].find(isNamed(name));
    if (!listed) throw new RangeError(`this world has no component or RPC named ${JSON.stringify(name)}`);
    return this.#type(listed.name).defaults();
  }

  /** @param {number} id */
  component(id) {
    return this.#listed.components.find((component) => component.id === id);
  }

  /** @param {string} fullName */
  componentId(fullName) {
    return this.#listed.components.find(({ name }) => name === fullName)?.id;
  }

  /** @param {Schema} other */
  isSameAs(other) {
    return JSON.stringify([this.components, this.rpcs]) === JSON.stringify([other.components, other.rpcs]);
  }

  /** @param {ListedSchema} next */
  componentsMissingFrom(next) {
    return this.#listed.components.filter(({ id }) => !next.components.some((kept) => kept.id === id));
  }

  /** @param {number} id */
  rpc(id) {
    return this.#listed.rpcs.find((rpc) => rpc.id === id);
  }

  /**
   * The RPC of this full or short name, if clients may call it.
   * @param {string} name
   */
  callable(name) {
    return this.#listed.rpcs.filter((rpc) => rpc.accepted).find(isNamed(name));
  }

  /** @param {string} name */
  noSuchRpc(name) {
    const known = this.rpcs.filter((rpc) => rpc.accepted).map((rpc) => rpc.name);
    return `this world accepts no RPC named ${JSON.stringify(name)}; it accepts: ${known.join(", ")}`;
  }

  /**
   * A message that does not fit is reported and left out, and does not end the connection: another
   * player may have written it.
   * @param {string} fullName
   * @param {Uint8Array} bytes
   * @param {WorldEvent[]} events
   * @returns {Value | undefined}
   */
  decode(fullName, bytes, events) {
    try {
      return this.#type(fullName).decode(bytes);
    } catch (error) {
      if (!(error instanceof WireError)) throw error;
      events.push(["problem", { kind: "schema", message: `a ${shortName(fullName)} does not fit the world's schema` }]);
      return undefined;
    }
  }

  /**
   * The payload of a call. What it throws is for the person who made it.
   * @param {string} name
   * @param {Value} value
   */
  encodeCall(name, value) {
    const rpc = this.callable(name);
    if (!rpc) throw new RangeError(this.noSuchRpc(name));
    return this.#encode(rpc.name, value);
  }

  /**
   * The bytes of a component that the client is the primary of.
   * @param {string} name
   * @param {Value} value
   */
  encodeDelegated(name, value) {
    const component = this.#listed.components.find(isNamed(name));
    if (!component && ["Position", "Facing", "Orientation"].includes(name)) return this.#encode(`evershard.authority.${name}`, value);
    if (!component) throw new RangeError(`this world has no component named ${JSON.stringify(name)}`);
    return this.#encode(component.name, value);
  }

  /**
   * @param {string} fullName
   * @param {Value} value
   */
  #encode(fullName, value) {
    try {
      return this.#type(fullName).encode(value);
    } catch (cause) {
      throw new TypeError(`that is not a valid ${shortName(fullName)}: ${messageOf(cause)}`, { cause });
    }
  }

  /** @param {string} fullName */
  #type(fullName) {
    const type = this.#types.get(fullName);
    if (!type) throw new WireError(`the schema does not describe ${fullName}`);
    return type;
  }

  /** @param {string} fullName */
  #describe(fullName) {
    /** @type {FieldInfo[]} */
    const fields = (this.#types.get(fullName)?.fields ?? []).map(({ name, type, repeated, values }) => ({
      name,
      type,
      repeated: Boolean(repeated) && type !== "map",
      ...(values && { values }),
    }));
    return { name: shortName(fullName), fields };
  }
}

/** @param {string} wanted */
function isNamed(wanted) {
  return (/** @type {{ name: string }} */ { name }) => name === wanted || shortName(name) === wanted;
}
