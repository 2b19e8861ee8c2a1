// The small pieces that views are made of.

import { el, render, svg } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @typedef {"good" | "warning" | "bad" | "quiet"} Tone */

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => el("span", { class: `badge ${tone}` }, text);

export const identifier = (/** @type {string | null} */ id) => el("span", { class: "identifier" }, id ?? "–");

/** Isolated, so that a player's right-to-left text cannot reorder what is round it. */
export const playersText = (/** @type {string} */ text) => el("bdi", {}, text);

/**
 * @param {string} text
 * @param {string} subject completes the name that assistive tools read: "Kick" and "ada"
 * @param {() => unknown} click
 * @param {string} [style]
 */
export function rowButton(text, subject, click, style = "") {
  return el("button", { type: "button", class: `small ${style}`, "aria-label": `${text} ${subject}`, click }, text);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  control.id ||= `field-${++fields}`;
  return el("div", { class: "field" }, el("label", { for: control.id }, label), control);
}
let fields = 0;

/**
 * @param {string} label
 * @param {() => void} input
 */
export function searchBox(label, input) {
  return el("input", { type: "search", "aria-label": label, placeholder: label, spellcheck: "false", input });
}

/**
 * @param {string} title
 * @param {Child[]} tools
 * @param {Child[]} content
 */
export function panel(title, tools, ...content) {
  const header = el("header", {}, el("h2", {}, title), el("div", { class: "tools" }, ...tools));
  return el("section", { class: "panel", "aria-label": title }, header, ...content);
}

/**
 * @param {Child} title
 * @param {Child} summary
 * @param {Child[]} tools
 */
export function pageHeader(title, summary, ...tools) {
  const text = el("div", {}, el("h1", { tabindex: -1 }, title), el("p", { class: "summary" }, summary));
  return el("header", { class: "page" }, text, el("div", { class: "tools" }, ...tools));
}

/** A line that is out of sight until it is given a problem. */
export function problemLine() {
  const element = el("p", { class: "problem", role: "alert" });
  return { element, report: (/** @type {string} */ problem) => render(element, problem) };
}

/** @param {number} share of the whole, which it may exceed */
export function meter(share) {
  const tone = share >= 0.9 ? "bad" : share >= 0.6 ? "warning" : "good";
  const width = Math.min(100, Math.max(2, Math.round(share * 100)));
  const attributes = { class: `meter ${tone}`, viewBox: "0 0 100 6", preserveAspectRatio: "none", "aria-hidden": "true" };
  return svg("svg", attributes, svg("rect", { width, height: 6 }));
}

/** @param {string} colour */
export function swatch(colour) {
  const attributes = { class: "swatch", viewBox: "0 0 8 8", "aria-hidden": "true" };
  return svg("svg", attributes, svg("circle", { cx: 4, cy: 4, r: 4, fill: colour }));
}
