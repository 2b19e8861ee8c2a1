// Components whose float fields travel in fewer bits than protobuf's 32.

import { WireError } from "../errors.js";
import { Reader } from "../protobuf/reader.js";
import { FIXED32 } from "../protobuf/scalars.js";
import { Writer } from "../protobuf/writer.js";

/** @import { PackedField } from "./protocol.js" */

const MAX_BITS = 24;
const MAX_FIELD_NUMBER = 2 ** 29 - 1;

/**
 * Turns a packed value into protobuf bytes, in memory of their own.
 * @param {PackedField[]} fields
 * @param {Uint8Array} packed
 */
export function unpack(fields, packed) {
  const [reader, writer] = [new Reader(packed), new Writer()];
  for (const field of fields) {
    if (field.bits > MAX_BITS || field.number < 1 || field.number > MAX_FIELD_NUMBER) {
      throw new WireError("the schema has an impossible packed field");
    }
    writer.key(field.number, FIXED32);
    writer.fixed(4).setFloat32(0, field.bits === 0 ? halfFloat(reader.u16()) : readQuantised(reader, field), true);
  }
  writer.raw(reader.rest());
  return writer.finish();
}

/**
 * @param {Reader} reader
 * @param {PackedField} field
 */
function readQuantised(reader, { bits, min, max }) {
  const code = reader.take(Math.ceil(bits / 8)).reduceRight((high, byte) => high * 256 + byte, 0);
  const low = Math.fround(min);
  return low + (Math.fround(Math.fround(max) - low) * code) / (2 ** bits - 1);
}

/** @param {number} bits */
function halfFloat(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25));
}
