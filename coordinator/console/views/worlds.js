// Every running world, under charts of them all.

import { migrate } from "../actions/deploys.js";
import { chart } from "../widgets/chart.js";
import { el, render } from "../widgets/dom.js";
import { count, counted, micros, millis } from "../widgets/format.js";
import { VIOLET } from "../widgets/palette.js";
import { badge, identifier, meter, pageHeader, panel, rowButton, searchBox } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { wholeMapLink } from "./regions.js";
import { COMMIT_SERIES, PLAYER_SERIES, commitChart, playersChart } from "./vitals.js";

/** @import { World } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */

/** A world commits every second, so one that waits longer is falling behind. */
const LATE_COMMIT_MS = 1000;

/** @param {Context} context */
export function worldsView(context) {
  const { cluster, signal } = context;
  const [summary, wholeMaps] = [el("span"), el("span", { class: "tools" })];
  const [players, commits] = [playersChart(), commitChart()];
  const ticks = chart("Tick time", { format: micros, floor: 900 });
  const search = searchBox("Find a map, world or space", show);
  const worlds = table("Worlds", (/** @type {World} */ world) => world.id, [
    {
      title: "Map",
      cell: ({ id, map, region }) => [
        el("a", { href: `#/worlds/${id}`, "aria-label": `${map}, world ${id}` }, map),
        region && el("span", { class: "qualifier" }, ` ${region}`),
      ],
    },
    { title: "World", cell: ({ id }) => identifier(id) },
    { title: "Space", cell: ({ space }) => identifier(space) },
    { title: "Epoch", kind: "number", cell: ({ epoch }) => count(epoch) },
    { title: "Players", kind: "number", cell: ({ players }) => count(players) },
    {
      title: "Tick time",
      kind: "number",
      cell: (world) => [micros(world.micros_per_tick), meter((world.micros_per_tick * world.tick_hz) / 1e6)],
    },
    { title: "Overruns", kind: "number", cell: ({ overruns }) => count(overruns) },
    {
      title: "Commit age",
      kind: "number",
      cell: ({ commit_age_ms: age }) => (age > LATE_COMMIT_MS ? badge("bad", millis(age)) : millis(age)),
    },
    { title: "Actions", kind: "actions", cell: ({ id }) => rowButton("Migrate", `world ${id}`, () => migrate(context, id)) },
  ]);

  function show() {
    if (!cluster.knowsWorlds) return;
    const wanted = search.value.trim().toLowerCase();
    const matches = (/** @type {World} */ { id, map, space }) =>
      id === wanted || space === wanted || map.toLowerCase().includes(wanted);
    const none = wanted ? "No running world matches." : "No world is running. One starts when a player enters it.";
    worlds.show(cluster.worlds.filter(matches), none);
    const spaces = new Set(cluster.worlds.map((world) => world.space));
    const running = `${counted(cluster.worlds.length, "world")} on ${counted(spaces.size, "space")}`;
    render(summary, spaces.size > 0 ? `${running}. Times are charted for the slowest.` : "None is running.");
    const inRegions = new Set(cluster.worlds.filter((world) => world.region).map((world) => world.map));
    render(wholeMaps, ...[...inRegions].sort().map(wholeMapLink));
    players.show(cluster.history, PLAYER_SERIES);
    ticks.show(cluster.history, [{ key: "tick", label: "Slowest world", colour: VIOLET }]);
    commits.show(cluster.history, COMMIT_SERIES);
  }
  cluster.watch(signal, show);

  return [
    pageHeader("Worlds", summary, wholeMaps),
    el("div", { class: "charts" }, players.element, ticks.element, commits.element),
    panel("Running worlds", [search], worlds.element),
  ];
}
