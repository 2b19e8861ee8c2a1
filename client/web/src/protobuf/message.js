// Protobuf messages as plain objects, by a description that is known only at run time.

import { WireError } from "../errors.js";
import { Reader } from "./reader.js";
import { DELIMITED, FIXED32, FIXED64, GROUP_END, GROUP_START, SCALARS, VARINT } from "./scalars.js";
import { Writer } from "./writer.js";

/** @import { Value } from "../types.js" */
/** @import { Scalar } from "./scalars.js" */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {number} number
 * @property {string} type As in `FieldInfo`.
 * @property {Scalar | MessageType} codec A map's is that of its entries.
 * @property {boolean} [repeated]
 * @property {boolean} [optional] Whether it is absent unless set. A message always is.
 * @property {number | string} [oneof] Of the fields that share this, one at most is set.
 * @property {string[]} [values] An enum's names.
 */

const MAX_DEPTH = 100;

export class MessageType {
  /** @type {Map<number, Field>} */
  #byNumber = new Map();
  /**
   * By number.
   * @type {Field[]}
   */
  fields = [];
  wireType = DELIMITED;

  /** @param {Field} field */
  add(field) {
    this.#byNumber.set(field.number, field);
    this.fields.push(field);
    this.fields.sort((one, other) => one.number - other.number);
  }

  /** @returns {Value} */
  defaults() {
    /** @type {Value} */
    const value = {};
    for (const { name, type, codec, repeated, optional } of this.fields) {
      if (type === "map") value[name] = {};
      else if (repeated) value[name] = [];
      else if (!optional && !(codec instanceof MessageType)) value[name] = codec.zero;
    }
    return value;
  }

  /**
   * Fields of type `bytes` share the memory of `bytes`.
   * @param {Uint8Array} bytes
   * @returns {any}
   */
  decode(bytes) {
    return this.#merge(this.defaults(), new Reader(bytes), 0);
  }

  /**
   * Throws a `TypeError` that names the field, if the value does not fit.
   * @param {Value} value
   */
  encode(value) {
    return this.#encode(value, [], 0);
  }

  /**
   * @param {Value} value
   * @param {Reader} reader
   * @param {number} depth
   */
  #merge(value, reader, depth) {
    if (depth > MAX_DEPTH) throw new WireError("messages are nested too deeply");
    while (!reader.isDone) {
      const [number, wireType] = readKey(reader);
      const field = this.#byNumber.get(number);
      if (!field) {
        skip(reader, number, wireType, depth);
        continue;
      }
      const { name, codec, repeated } = field;
      if (wireType === codec.wireType) {
        const earlier = !repeated && Object.hasOwn(value, name) ? value[name] : undefined;
        const item =
          codec instanceof MessageType
            ? codec.#merge(earlier ?? codec.defaults(), new Reader(reader.delimited()), depth + 1)
            : codec.read(reader);
        this.#store(value, field, item);
      } else if (repeated && wireType === DELIMITED && !(codec instanceof MessageType)) {
        for (const run = new Reader(reader.delimited()); !run.isDone; ) value[name].push(codec.read(run));
      } else {
        throw new WireError(`the field ${name} has the wrong wire type`);
      }
    }
    return value;
  }

  /**
   * @param {Value} value
   * @param {Field} field
   * @param {any} item
   */
  #store(value, field, item) {
    if (field.type === "map") {
      const [key, entry] = /** @type {MessageType} */ (field.codec).fields.map(
        ({ name, codec }) => item[name] ?? (codec instanceof MessageType ? codec.defaults() : codec.zero),
      );
      // Not by assignment, since a player may have chosen the key, and it may be `__proto__`.
      const property = { value: entry, enumerable: true, writable: true, configurable: true };
      Object.defineProperty(value[field.name], key, property);
    } else if (field.repeated) {
      value[field.name].push(item);
    } else {
      if (field.oneof !== undefined) {
        for (const rival of this.fields) if (rival.oneof === field.oneof) delete value[rival.name];
      }
      value[field.name] = item;
    }
  }

  /**
   * @param {any} value
   * @param {string[]} path
   * @param {number} depth
   */
  #encode(value, path, depth) {
    if (!isObject(value)) throw misfit(path, "must be an object");
    if (depth > MAX_DEPTH) throw misfit(path.slice(0, 1), "is nested too deeply");
    const stranger = Object.keys(value).find((key) => !this.fields.some(({ name }) => name === key));
    if (stranger !== undefined) throw misfit([...path, stranger], "is not a field");

    const [writer, chosen] = [new Writer(), new Set()];
    for (const field of this.fields) {
      if (!Object.hasOwn(value, field.name) || value[field.name] == null) continue;
      const [{ number, codec }, here] = [field, [...path, field.name]];
      if (chosen.has(field.oneof)) throw misfit(here, "cannot be set along with another of its oneof");
      if (field.oneof !== undefined) chosen.add(field.oneof);
      const items = itemsOf(field, value[field.name], here);
      if (codec instanceof MessageType) {
        for (const item of items) {
          writer.key(number, DELIMITED);
          writer.delimited(codec.#encode(item, here, depth + 1));
        }
      } else {
        writeScalars(writer, field, codec, items, here);
      }
    }
    return writer.finish();
  }
}

/**
 * A message of the protocol itself. Each field is `[number, type]`, and then its rule if it has one.
 * @param {Record<string, [number, string | MessageType, ("repeated" | "optional" | "oneof")?]>} fields
 */
export function message(fields) {
  const described = new MessageType();
  for (const [name, [number, type, rule]] of Object.entries(fields)) {
    described.add({
      name,
      number,
      ...(typeof type === "string" ? { type, codec: SCALARS[type] } : { type: "message", codec: type }),
      repeated: rule === "repeated",
      optional: rule === "optional" || rule === "oneof",
      oneof: rule === "oneof" ? rule : undefined,
    });
  }
  return described;
}

/**
 * @param {Field} field
 * @param {any} given
 * @param {string[]} path
 * @returns {unknown[]}
 */
function itemsOf({ type, codec, repeated }, given, path) {
  if (type === "map") {
    if (!isObject(given)) throw misfit(path, "must be an object");
    const hasBoolKeys = /** @type {MessageType} */ (codec).fields[0].type === "bool";
    /** @param {string} key */
    const typed = (key) => (hasBoolKeys && /^(true|false)$/.test(key) ? key === "true" : key);
    return Object.entries(given).map(([key, value]) => ({ key: typed(key), value }));
  }
  if (repeated && !Array.isArray(given)) throw misfit(path, "must be an array");
  return repeated ? given : [given];
}

/**
 * @param {Writer} writer
 * @param {Field} field
 * @param {Scalar} scalar
 * @param {unknown[]} given
 * @param {string[]} path
 */
function writeScalars(writer, { number, repeated, optional }, scalar, given, path) {
  const items = Array.from(given, (item) => scalar.accept(item));
  if (items.includes(undefined)) throw misfit(path, `must be ${scalar.expected}`);
  if (repeated && scalar.wireType !== DELIMITED && items.length > 0) {
    const run = new Writer();
    for (const item of items) scalar.write(run, item);
    writer.key(number, DELIMITED);
    writer.delimited(run.finish());
    return;
  }
  for (const item of items) {
    const isZero = item === scalar.zero || (item instanceof Uint8Array && item.length === 0);
    if (isZero && !repeated && !optional) continue;
    writer.key(number, scalar.wireType);
    scalar.write(writer, item);
  }
}

/** @param {unknown} value */
function isObject(value) {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/**
 * @param {string[]} path
 * @param {string} fault
 */
function misfit(path, fault) {
  return new TypeError(`${path.join(".") || "it"} ${fault}`);
}

/** @param {Reader} reader */
function readKey(reader) {
  const key = reader.u32Varint();
  if (key < 8) throw new WireError("a field has the number 0");
  return [key >>> 3, key & 7];
}

/**
 * @param {Reader} reader
 * @param {number} number
 * @param {number} wireType
 * @param {number} depth
 */
function skip(reader, number, wireType, depth) {
  if (wireType === VARINT) reader.varint();
  else if (wireType === FIXED64) reader.take(8);
  else if (wireType === DELIMITED) reader.delimited();
  else if (wireType === FIXED32) reader.take(4);
  else if (wireType === GROUP_START && depth < MAX_DEPTH) {
    for (;;) {
      const [inner, innerType] = readKey(reader);
      if (innerType === GROUP_END && inner === number) return;
      skip(reader, inner, innerType, depth + 1);
    }
  } else throw new WireError(`field ${number} cannot be read`);
}
