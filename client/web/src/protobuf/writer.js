/** Writes what a `Reader` reads. */
export class Writer {
  #bytes = new Uint8Array(32);
  #length = 0;

  /** @param {number | bigint} value A negative one is written in two's complement. */
  varint(value) {
    let rest = BigInt.asUintN(64, BigInt(value));
    const bytes = [];
    for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
    this.raw([...bytes, Number(rest)]);
  }

  /**
   * @param {number} number
   * @param {number} wireType
   */
  key(number, wireType) {
    this.varint(number * 8 + wireType);
  }

  /** @param {ArrayLike<number>} bytes */
  raw(bytes) {
    const start = this.#grow(bytes.length);
    this.#bytes.set(bytes, start);
  }

  /** @param {Uint8Array} bytes */
  delimited(bytes) {
    this.varint(bytes.length);
    this.raw(bytes);
  }

  /**
   * Room for a number, to be filled at once.
   * @param {number} length
   */
  fixed(length) {
    const start = this.#grow(length);
    return new DataView(this.#bytes.buffer, start, length);
  }

  finish() {
    return this.#bytes.slice(0, this.#length);
  }

  /** @param {number} added */
  #grow(added) {
    const start = this.#length;
    this.#length += added;
    if (this.#length > this.#bytes.length) {
      const larger = new Uint8Array(2 * this.#length);
      larger.set(this.#bytes);
      this.#bytes = larger;
    }
    return start;
  }
}
