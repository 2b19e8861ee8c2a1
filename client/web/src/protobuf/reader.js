import { WireError } from "../errors.js";

/** Reads varints and little-endian numbers. Running out of bytes is a `WireError`. */
export class Reader {
  #bytes;
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get isDone() {
    return this.#at === this.#bytes.length;
  }

  byte() {
    if (this.isDone) throw new WireError("it ends too early");
    return this.#bytes[this.#at++];
  }

  u16() {
    return this.byte() | (this.byte() << 8);
  }

  f32() {
    return this.fixed(4).getFloat32(0, true);
  }

  /** Exact below 2^53. */
  varint() {
    let value = 0;
    for (let index = 0, scale = 1; ; index++, scale *= 128) {
      const byte = this.byte();
      if (index === 9 && byte > 1) throw new WireError("a varint is too long");
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  bigVarint() {
    const start = this.#at;
    const rounded = this.varint();
    if (Number.isSafeInteger(rounded)) return BigInt(rounded);
    return this.#bytes.subarray(start, this.#at).reduceRight((value, byte) => (value << 7n) | BigInt(byte & 127), 0n);
  }

  u32Varint() {
    const value = this.varint();
    if (value > 0xffffffff) throw new WireError("a number is too large");
    return value;
  }

  signedVarint() {
    const zigzag = this.u32Varint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  /** @param {number} length */
  take(length) {
    if (length > this.#bytes.length - this.#at) throw new WireError("it ends too early");
    return this.#bytes.subarray(this.#at, (this.#at += length));
  }

  /** @param {number} length */
  fixed(length) {
    const { buffer, byteOffset } = this.take(length);
    return new DataView(buffer, byteOffset, length);
  }

  /** A length, and then that many bytes. */
  delimited() {
    return this.take(this.varint());
  }

  rest() {
    return this.take(this.#bytes.length - this.#at);
  }
}
