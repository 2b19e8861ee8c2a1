// Numbers as the console shows them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = (/** @type {number} */ number) => WHOLE.format(number);

export const percent = (/** @type {number} */ share) => `${count(share * 100)}%`;

/**
 * @param {number} number
 * @param {string} noun in the singular
 */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} time */
export function micros(time) {
  if (time === 0) return "0";
  if (time < 999.5) return `${WHOLE.format(time)} µs`;
  return time < 999_500 ? `${THREE_DIGITS.format(time / 1e3)} ms` : `${THREE_DIGITS.format(time / 1e6)} s`;
}

export const millis = (/** @type {number} */ time) => micros(time * 1e3);

/** @param {number} time in milliseconds of Unix time, which is shown in the operator's time zone */
export const moment = (time) => new Date(time).toLocaleString("sv");
