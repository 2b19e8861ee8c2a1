// State packets: the datagrams that a world sends. docs/reference/protocol.md has their layout.

import { WireError } from "../errors.js";
import { Reader } from "../protobuf/reader.js";
import { Motion } from "./motion.js";
import { Rpc } from "./protocol.js";

/** @import { WorldRpc } from "./protocol.js" */

const GROUP_SLOTS = 8;

/** @typedef {ReturnType<typeof readPacket>} Packet */

/** @param {Uint8Array} bytes */
export function readPacket(bytes) {
  const reader = new Reader(bytes);
  const header = {
    view: reader.byte(),
    number: reader.varint(),
    tick: reader.varint(),
    frames: reader.varint(),
    settled: reader.varint(),
  };
  /** @type {WorldRpc[]} */
  const rpcs = [];
  for (let left = reader.varint(); left > 0; left--) rpcs.push(Rpc.decode(reader.delimited()));
  return { ...header, rpcs, body: reader.rest() };
}

/**
 * Hands on each entry of a body of `tick`. Null stands for no position, and for a removal.
 * @param {Uint8Array} body
 * @param {number} tick
 * @param {(slot: number, motion: Motion | null) => void} onMotion
 * @param {(slot: number, component: number, value: Uint8Array | null) => void} onComponent
 */
export function readBody(body, tick, onMotion, onComponent) {
  const reader = new Reader(body);
  for (let groups = reader.u16(); groups > 0; groups--) {
    const first = reader.u32Varint() * GROUP_SLOTS;
    if (first > 0xffffffff) throw new WireError("a slot is too large");
    for (let [slot, mask] = [first, reader.byte()]; mask > 0; slot++, mask >>= 1) {
      if (mask & 1) onMotion(slot, Motion.read(reader, tick));
    }
  }
  while (!reader.isDone) {
    const [slot, kind] = [reader.u32Varint(), reader.u32Varint()];
    onComponent(slot, kind >>> 1, kind & 1 ? null : reader.delimited());
  }
}
