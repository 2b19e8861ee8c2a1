// Deltas: how one version of a large value is made from the one before. docs/reference/protocol.md has their layout.

import { WireError } from "../errors.js";
import { Reader } from "../protobuf/reader.js";
import { Writer } from "../protobuf/writer.js";

const MAX_DELTAS = 64;
const MAX_VALUE_BYTES = 2 << 20;

/**
 * @param {Uint8Array} base
 * @param {Uint8Array[]} deltas
 */
export function applyDeltas(base, deltas) {
  if (deltas.length > MAX_DELTAS) throw new WireError("a patch has too many deltas");
  return deltas.reduce(applyDelta, base);
}

/**
 * @param {Uint8Array} old
 * @param {Uint8Array} delta
 * @returns {Uint8Array}
 */
function applyDelta(old, delta) {
  const [reader, writer] = [new Reader(delta), new Writer()];
  for (let size = 0; !reader.isDone; ) {
    const head = reader.u32Varint();
    const length = head >>> 1;
    if ((size += length) > MAX_VALUE_BYTES) throw new WireError("a delta makes too large a value");
    if (head & 1) {
      const offset = reader.u32Varint();
      if (offset + length > old.length) throw new WireError("a delta reads past the end");
      writer.raw(old.subarray(offset, offset + length));
    } else {
      writer.raw(reader.take(length));
    }
  }
  return writer.finish();
}
