/**
 * From 0 to 1, and always the same for these integers, so scenery needs no storing.
 * @param {number} a
 * @param {number} b
 */
export function noise(a, b, c = 0) {
  let bits = Math.imul(a, 0x27d4eb2d) ^ Math.imul(b + 0x9e37, 0x165667b1) ^ Math.imul(c + 1, 0x2c1b3c6d);
  bits = Math.imul(bits ^ (bits >>> 15), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}
