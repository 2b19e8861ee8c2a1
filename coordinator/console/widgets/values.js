// A game's messages, as names and values.

import { el } from "./dom.js";
import { count } from "./format.js";
import { playersText } from "./parts.js";

/** @import { Child } from "./dom.js" */

const MAX_ITEMS = 100;

/** @type {(name: Child, ...content: Child[]) => HTMLElement} A row of a `dl`. */
export const entry = (name, ...content) => el("div", {}, el("dt", {}, name), el("dd", {}, ...content));

/** @param {unknown} value a message, to be shown in a table's cell */
export const message = (value) => el("div", { class: "fields" }, ...fields(value));

/**
 * @param {unknown} value a message or a list
 * @returns {Child[]}
 */
export function fields(value) {
  const entries = Object.entries(value ?? {});
  const shown = entries.slice(0, MAX_ITEMS).map(([key, item]) => {
    const isNested = typeof item === "object" && item !== null;
    const label = el("span", { class: "key" }, key);
    return el("div", { class: isNested ? "nested" : "pair" }, label, " ", ...(isNested ? fields(item) : [scalar(item)]));
  });
  return [...shown, entries.length > MAX_ITEMS && el("i", {}, `and ${count(entries.length - MAX_ITEMS)} more`)];
}

/** @param {unknown} value */
function scalar(value) {
  if (typeof value === "string") return el("q", {}, playersText(value));
  const isLong = typeof value === "number" && !Number.isInteger(value) && Math.abs(value) >= 0.1;
  return el("span", { class: "value" }, String(isLong ? Number(value.toFixed(3)) : value));
}
