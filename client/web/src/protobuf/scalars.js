// How each of protobuf's scalar types is read, checked and written.

import { WireError } from "../errors.js";

/** @import { Reader } from "./reader.js" */
/** @import { Writer } from "./writer.js" */

export const [VARINT, FIXED64, DELIMITED, GROUP_START, GROUP_END, FIXED32] = [0, 1, 2, 3, 4, 5];

/**
 * @typedef {object} Scalar
 * @property {number} wireType
 * @property {unknown} zero
 * @property {string} expected What `accept` takes, in words.
 * @property {(given: unknown) => unknown} accept The value as `read` would give it, or undefined if it does not fit.
 * @property {(reader: Reader) => any} read
 * @property {(writer: Writer, value: any) => void} write
 */

const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const encoder = new TextEncoder();

/**
 * The number that prints as this 32-bit float does: 0.1, not 0.10000000149.
 * @param {number} float
 */
export function tidy(float) {
  if (float === 0 || !Number.isFinite(float)) return float;
  // A float holds six digits, so any shorter form is these with zeros after it.
  for (let digits = 6; digits <= 9; digits++) {
    const short = Number(float.toPrecision(digits));
    if (Math.fround(short) === float) return short;
  }
  return float;
}

/** @param {bigint} value */
function narrow(value) {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/**
 * How an integer lies on the wire, whatever its range.
 * @typedef {object} Layout
 * @property {number} wireType
 * @property {(reader: Reader, bits: number) => bigint} read
 * @property {(writer: Writer, value: bigint) => void} write
 */

/** @type {Record<"varint" | "zigzag" | "fixed32" | "fixed64", Layout>} */
const LAYOUTS = {
  varint: {
    wireType: VARINT,
    read: (reader) => reader.bigVarint(),
    write: (writer, value) => writer.varint(value),
  },
  zigzag: {
    wireType: VARINT,
    read(reader, bits) {
      const zigzag = BigInt.asUintN(bits, reader.bigVarint());
      return (zigzag >> 1n) ^ -(zigzag & 1n);
    },
    write: (writer, value) => writer.varint((value << 1n) ^ (value >> 63n)),
  },
  fixed32: {
    wireType: FIXED32,
    read: (reader) => BigInt(reader.fixed(4).getUint32(0, true)),
    write: (writer, value) => writer.fixed(4).setUint32(0, Number(value), true),
  },
  fixed64: {
    wireType: FIXED64,
    read: (reader) => reader.fixed(8).getBigUint64(0, true),
    write: (writer, value) => writer.fixed(8).setBigUint64(0, value, true),
  },
};

/**
 * @param {32 | 64} bits
 * @param {"unsigned" | "signed"} sign
 * @param {Layout} layout
 * @returns {Scalar}
 */
function integer(bits, sign, { wireType, read, write }) {
  /** @param {bigint} value */
  const wrap = (value) => (sign === "signed" ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value));
  return {
    wireType,
    zero: 0,
    expected: `${sign === "signed" ? "a signed" : "an unsigned"} integer of ${bits} bits`,
    accept(given) {
      const isWhole =
        typeof given === "bigint" || Number.isSafeInteger(given) || (typeof given === "string" && /^-?\d+$/.test(given));
      if (!isWhole) return undefined;
      const value = BigInt(/** @type {bigint | number | string} */ (given));
      return wrap(value) === value ? narrow(value) : undefined;
    },
    read: (reader) => narrow(wrap(read(reader, bits))),
    write: (writer, value) => write(writer, BigInt(value)),
  };
}

/** @param {string} type */
const only = (type) => (/** @type {unknown} */ given) => (typeof given === type ? given : undefined);

/** @param {unknown} given */
function acceptBytes(given) {
  if (typeof given !== "string") return given instanceof Uint8Array ? given : undefined;
  try {
    return Uint8Array.from(atob(given), (character) => character.charCodeAt(0));
  } catch {
    return undefined;
  }
}

/** @param {Reader} reader */
function readString(reader) {
  const bytes = reader.delimited();
  try {
    return decoder.decode(bytes);
  } catch {
    throw new WireError("a string is not UTF-8");
  }
}

/** @type {Record<string, Scalar>} */
export const SCALARS = {
  int32: integer(32, "signed", LAYOUTS.varint),
  int64: integer(64, "signed", LAYOUTS.varint),
  uint32: integer(32, "unsigned", LAYOUTS.varint),
  uint64: integer(64, "unsigned", LAYOUTS.varint),
  sint32: integer(32, "signed", LAYOUTS.zigzag),
  sint64: integer(64, "signed", LAYOUTS.zigzag),
  fixed32: integer(32, "unsigned", LAYOUTS.fixed32),
  fixed64: integer(64, "unsigned", LAYOUTS.fixed64),
  sfixed32: integer(32, "signed", LAYOUTS.fixed32),
  sfixed64: integer(64, "signed", LAYOUTS.fixed64),
  float: {
    wireType: FIXED32,
    zero: 0,
    expected: "a number",
    accept: only("number"),
    read: (reader) => tidy(reader.f32()),
    write: (writer, value) => writer.fixed(4).setFloat32(0, value, true),
  },
  double: {
    wireType: FIXED64,
    zero: 0,
    expected: "a number",
    accept: only("number"),
    read: (reader) => reader.fixed(8).getFloat64(0, true),
    write: (writer, value) => writer.fixed(8).setFloat64(0, value, true),
  },
  bool: {
    wireType: VARINT,
    zero: false,
    expected: "true or false",
    accept: only("boolean"),
    read: (reader) => reader.varint() !== 0,
    write: (writer, value) => writer.varint(Number(value)),
  },
  string: {
    wireType: DELIMITED,
    zero: "",
    expected: "a string",
    accept: only("string"),
    read: readString,
    write: (writer, value) => writer.delimited(encoder.encode(value)),
  },
  bytes: {
    wireType: DELIMITED,
    zero: new Uint8Array(),
    expected: "a Uint8Array or base64",
    accept: acceptBytes,
    read: (reader) => reader.delimited(),
    write: (writer, value) => writer.delimited(value),
  },
};

/**
 * An enum's values go by name, and those that it does not list by number.
 * @param {{ name: string, number: number }[]} values
 * @returns {Scalar}
 */
export function enumeration(values) {
  const { int32 } = SCALARS;
  /** @param {unknown} number */
  const nameOf = (number) => values.find((value) => value.number === number)?.name ?? number;
  /** @param {unknown} name */
  const numberOf = (name) => values.find((value) => value.name === name)?.number ?? name;
  return {
    wireType: VARINT,
    zero: nameOf(0),
    expected: `one of ${values.map(({ name }) => name).join(", ")}`,
    accept: (given) => nameOf(int32.accept(numberOf(given))),
    read: (reader) => nameOf(int32.read(reader)),
    write: (writer, value) => int32.write(writer, numberOf(value)),
  };
}
