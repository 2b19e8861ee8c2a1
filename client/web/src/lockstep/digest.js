// SHA-256, since the browser's own is asynchronous and a frame is hashed as it is run.

const PRIMES = Array.from({ length: 310 }, (_, index) => index + 2).filter(isPrime);
const INITIAL = PRIMES.slice(0, 8).map((prime) => fractionOfRoot(prime, 2n));
const ROUNDS = Int32Array.from(PRIMES, (prime) => fractionOfRoot(prime, 3n));

/** @type {(word: number, by: number) => number} */
const rotate = (word, by) => (word >>> by) | (word << (32 - by));

/**
 * The first 8 bytes of the SHA-256 of `bytes`, as a little-endian number.
 * @param {Uint8Array} bytes
 */
export function digest(bytes) {
  const padded = new Uint8Array(Math.ceil((bytes.length + 9) / 64) * 64);
  const [view, words, state] = [new DataView(padded.buffer), new Int32Array(64), Int32Array.from(INITIAL)];
  padded.set(bytes);
  padded[bytes.length] = 0x80;
  view.setBigUint64(padded.length - 8, BigInt(bytes.length) * 8n);
  for (let block = 0; block < padded.length; block += 64) {
    for (let at = 0; at < 16; at++) words[at] = view.getInt32(block + at * 4);
    compress(state, words);
  }
  view.setInt32(0, state[0]);
  view.setInt32(4, state[1]);
  return view.getBigUint64(0, true);
}

/**
 * @param {Int32Array} state
 * @param {Int32Array} words The first 16 are the block.
 */
function compress(state, words) {
  for (let at = 16; at < 64; at++) {
    const [x, y] = [words[at - 15], words[at - 2]];
    const mixed = (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
    words[at] = words[at - 16] + words[at - 7] + mixed;
  }
  let [a, b, c, d, e, f, g, h] = state;
  for (let at = 0; at < 64; at++) {
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUNDS[at] + words[at];
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    [h, g, f, e, d, c, b, a] = [g, f, e, (d + first) | 0, c, b, a, (first + second) | 0];
  }
  [a, b, c, d, e, f, g, h].forEach((word, at) => (state[at] += word));
}

/** @param {number} number */
function isPrime(number) {
  for (let factor = 2; factor * factor <= number; factor++) if (number % factor === 0) return false;
  return true;
}

/**
 * The first 32 bits after the point. In whole numbers, since engines round `Math.cbrt` differently.
 * @param {number} number
 * @param {bigint} degree
 */
function fractionOfRoot(number, degree) {
  const scaled = BigInt(number) << (32n * degree);
  let root = 0n;
  for (let bit = 1n << 36n; bit > 0n; bit >>= 1n) if ((root | bit) ** degree <= scaled) root |= bit;
  return Number(BigInt.asIntN(32, root));
}
