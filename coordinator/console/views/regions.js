// A whole map in regions, twice: coloured by space, and by load.

import { poll } from "../api/polling.js";
import { LiveMap } from "../map/live-map.js";
import { el, render } from "../widgets/dom.js";
import { counted, percent } from "../widgets/format.js";
import { AMBER, BLUE, GREEN, Palette, RED } from "../widgets/palette.js";
import { identifier, pageHeader, panel, problemLine, swatch } from "../widgets/parts.js";

/** @import { World } from "../api/rows.js" */
/** @import { Child } from "../widgets/dom.js" */
/** @import { Context } from "./shell.js" */

/** By the share of its tick that a region takes. */
const LOADS = [
  { below: 0.1, colour: BLUE, label: "under 10%" },
  { below: 0.4, colour: GREEN, label: "under 40%" },
  { below: 0.8, colour: AMBER, label: "under 80%" },
  { below: Infinity, colour: RED, label: "more" },
];

/**
 * @param {Context} context
 * @param {string} name
 */
export function regionsView({ api, cluster, signal }, name) {
  const [summary, problem, palette] = [el("span"), problemLine(), new Palette()];
  const open = (/** @type {string} */ world) => (location.hash = `#/worlds/${world}`);
  const [bySpace, byLoad] = [new LiveMap(signal, open), new LiveMap(signal, open)];
  const spaceKey = el("ul", { class: "legend" });
  const loadKey = el("ul", { class: "legend" }, ...LOADS.map(({ colour, label }) => entry(colour, label)));
  const regions = () => cluster.worlds.filter((world) => world.map === name && world.region);

  let hasGround = false;
  const fetchGround = poll({ signal, pause: 2000, report: problem.report, isPaused: () => hasGround || !regions()[0] }, async () => {
    const layout = await api.layout(regions()[0].id);
    [bySpace, byLoad].forEach((map) => map.setLayout(layout));
    hasGround = true;
  });

  cluster.watch(signal, () => {
    const running = regions();
    const spaces = [...new Set(running.map((world) => world.space))].sort();
    const players = running.reduce((sum, world) => sum + world.players, 0);
    const facts = `${counted(running.length, "region")} on ${counted(spaces.length, "space")}, with ${counted(players, "player")}.`;
    render(summary, running.length > 0 ? `${facts} Any others are closed. Click one to open it.` : "No region of this map is running.");
    const onSpace = (/** @type {string} */ space) => counted(running.filter((world) => world.space === space).length, "region");
    spaceKey.replaceChildren(...spaces.map((space) => entry(palette.of(space), identifier(space), ` ${onSpace(space)}`)));
    bySpace.setSquares(running.map((world) => square(world, palette.of(world.space), counted(world.players, "player"))));
    byLoad.setSquares(running.map((world) => square(world, loadColour(load(world)), percent(load(world)))));
    if (!hasGround) fetchGround();
  });

  const drawn = (/** @type {LiveMap} */ map) => el("div", { class: "map regions" }, map.canvas);
  const maps = [panel("By space", [], drawn(bySpace), spaceKey), panel("By load", [], drawn(byLoad), loadKey)];
  return [pageHeader(name, summary), problem.element, el("div", { class: "halves" }, ...maps)];
}

export const wholeMapLink = (/** @type {string} */ map) => el("a", { href: `#/maps/${encodeURIComponent(map)}` }, `All of ${map}`);

const load = (/** @type {World} */ world) => (world.micros_per_tick * world.tick_hz) / 1e6;

const loadColour = (/** @type {number} */ share) => LOADS.find(({ below }) => share < below)?.colour ?? RED;

/** @type {(colour: string, ...text: Child[]) => HTMLElement} */
const entry = (colour, ...text) => el("li", {}, swatch(colour), ...text);

/**
 * @param {World} world
 * @param {string} colour
 * @param {string} figure
 */
function square({ id, region, region_size }, colour, figure) {
  const size = region_size ?? 0;
  const [left, top] = String(region).split(",").map((index) => Number(index) * size);
  return { id, colour, bounds: { left, top, right: left + size, bottom: top + size }, lines: [String(region), figure] };
}
