// Live charts of the last minute. The legend gives every value as text.

import { el, render, svg } from "./dom.js";
import { swatch } from "./parts.js";

const SPAN_MS = 60_000;
/** A longer silence is drawn as a gap. */
const GAP_MS = 8000;
const [WIDTH, HEIGHT] = [600, 100];

/** @typedef {{ at: number, values: Map<string, number> }} Sample */
/** @typedef {{ key: string, label: string, colour: string }} Series */

export class History {
  /** @type {Sample[]} */
  samples = [];

  /** @param {Record<string, number>} values */
  add(values) {
    const at = Date.now();
    this.samples = this.samples.filter((sample) => at - sample.at < SPAN_MS + GAP_MS);
    this.samples.push({ at, values: new Map(Object.entries(values)) });
  }
}

/**
 * @param {string} title
 * @param {object} options
 * @param {(value: number) => string} options.format
 * @param {number} options.floor the lowest that the top of the scale goes
 * @param {boolean} [options.stacked]
 */
export function chart(title, { format, floor, stacked = false }) {
  const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  const scale = el("div", { class: "scale", "aria-hidden": "true" });
  const legend = el("ul", { class: "legend" });
  const caption = el("figcaption", {}, el("h2", {}, title), el("span", {}, "last minute"));
  const drawing = el("div", { class: "plot" }, scale, plot);
  return {
    element: el("figure", { class: "panel chart", "aria-label": title }, caption, drawing, legend),

    /**
     * @param {History} history
     * @param {Series[]} series from the bottom up, if stacked
     */
    show({ samples }, series) {
      /** @type {(sample: Sample, index: number) => number} */
      const level = ({ values }, index) => {
        const below = series.slice(stacked ? 0 : index, index + 1);
        return below.reduce((sum, { key }) => sum + (values.get(key) ?? 0), 0);
      };
      const levels = samples.flatMap((sample) => series.map((_, index) => level(sample, index)));
      const [top, now] = [roundUp(Math.max(floor, ...levels)), Date.now()];
      /** @type {(sample: Sample, value: number) => string} */
      const point = ({ at }, value) =>
        `${(WIDTH * (1 - (now - at) / SPAN_MS)).toFixed(1)},${(HEIGHT * (1 - value / top)).toFixed(1)}`;

      const shapes = unbroken(samples).flatMap((run) =>
        series.flatMap(({ colour }, index) => {
          const line = run.map((sample) => point(sample, level(sample, index)));
          const base = run.map((sample) => point(sample, stacked ? level(sample, index - 1) : 0)).reverse();
          return [
            svg("polygon", { points: [...line, ...base].join(" "), fill: colour, opacity: stacked ? 0.7 : 0.13 }),
            !stacked && svg("polyline", { points: line.join(" "), stroke: colour }),
          ];
        }),
      );
      const rules = svg("path", { class: "rules", d: [0, 0.5, 1].map((y) => `M0 ${y * HEIGHT}H${WIDTH}`).join("") });
      render(plot, rules, ...shapes);
      render(scale, ...[top, top / 2, 0].map((value) => el("span", {}, format(value))));
      const latest = samples.at(-1)?.values;
      const entries = series.map(({ key, label, colour }) =>
        el("li", {}, swatch(colour), el("span", {}, label), " ", el("b", {}, format(latest?.get(key) ?? 0))),
      );
      render(legend, ...entries);
    },
  };
}

/**
 * To a number whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * ([1, 2, 4, 6, 8].find((step) => step * magnitude >= value * 1.05) ?? 10);
}

/** @param {Sample[]} samples */
function unbroken(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  samples.forEach((sample, index) => {
    if (index === 0 || sample.at - samples[index - 1].at > GAP_MS) runs.push([]);
    runs[runs.length - 1].push(sample);
  });
  return runs;
}
