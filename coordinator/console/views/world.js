// One world: its charts, its map and its plugins.

import { migrate } from "../actions/deploys.js";
import { explorer } from "../map/explorer.js";
import { History, chart } from "../widgets/chart.js";
import { el, render } from "../widgets/dom.js";
import { count, counted, micros } from "../widgets/format.js";
import { GREY, Palette } from "../widgets/palette.js";
import { badge, identifier, pageHeader } from "../widgets/parts.js";
import { pluginPanel } from "./plugin-panel.js";
import { wholeMapLink } from "./regions.js";
import { COMMIT_SERIES, PLAYER_SERIES, commitChart, playersChart } from "./vitals.js";

/** @import { Plugin, World } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */

/** What a tick takes besides its plugins. No plugin's name has a space. */
const HOST = "the rest";

/**
 * @param {Context} context
 * @param {string} id
 * @param {string} [entity] the one to inspect at first
 */
export function worldView(context, id, entity) {
  const { cluster, signal } = context;
  const [title, summary] = [el("span", {}, `World ${id}`), el("span")];
  const [players, commits] = [playersChart(), commitChart()];
  const ticks = chart("Tick time per plugin", { format: micros, floor: 90, stacked: true });
  const [vitals, times, palette] = [new History(), new History(), new Palette()];
  /** @type {World | undefined} */
  let world;
  /** @type {Date | undefined} */
  let lastSeen;
  const live = { ...context, isPaused: () => cluster.knowsWorlds && !world };
  const move = el("button", { type: "button", click: () => migrate(context, id) }, "Migrate");
  const absence = el("p", { class: "problem" });
  const body = el("div", { class: "view" });

  cluster.watch(signal, () => {
    if (!cluster.knowsWorlds) return;
    const listed = cluster.worlds.find((world) => world.id === id);
    // The same object again means that the last look failed.
    if (listed && listed !== world) {
      vitals.add({ players: listed.players, commitAge: listed.commit_age_ms, lastCommit: listed.last_commit_ms });
      lastSeen = new Date();
      render(title, listed.map, " ", el("span", { class: "qualifier" }, `world ${id}`));
    }
    world = listed;
    render(summary, ...(world ? facts(world) : [badge("warning", "Not running")]));
    const remains = lastSeen ? ` Below is how it was at ${lastSeen.toLocaleTimeString()}.` : "";
    render(absence, !world && `This world has closed, or its space does not answer.${remains}`);
    [move.hidden, body.inert, body.hidden] = [!world, !world, !lastSeen];
    players.show(vitals, PLAYER_SERIES);
    commits.show(vitals, COMMIT_SERIES);
  });

  /** @param {Plugin[]} reports */
  function chartPlugins(reports) {
    const running = reports.filter((plugin) => plugin.running);
    const inPlugins = running.reduce((sum, plugin) => sum + plugin.micros_per_tick, 0);
    if (world) {
      const each = Object.fromEntries(running.map((plugin) => [plugin.name, plugin.micros_per_tick]));
      times.add({ ...each, [HOST]: Math.max(0, world.micros_per_tick - inPlugins) });
    }
    // A plugin that was removed stays for as long as its samples do.
    const names = new Set(times.samples.flatMap(({ values }) => [...values.keys()]));
    names.delete(HOST);
    const series = [...names].sort().map((name) => ({ key: name, label: name, colour: palette.of(name) }));
    ticks.show(times, [{ key: HOST, label: HOST, colour: GREY }, ...series]);
  }

  body.append(
    el("div", { class: "charts wide-middle" }, players.element, ticks.element, commits.element),
    explorer(live, id, entity),
    pluginPanel(live, { title: "Plugins in this world", scope: () => ({ world: id }), onReports: chartPlugins }).element,
  );
  return [pageHeader(title, summary, move), absence, body];
}

/** @param {World} world */
function facts({ map, region, space, epoch, tick_hz, micros_per_tick, overruns }) {
  const time = `${micros(micros_per_tick)} of each ${micros(1e6 / tick_hz)} tick`;
  return [...(region ? [wholeMapLink(map), ` · region ${region} · `] : []), "Space ", identifier(space), ` · epoch ${count(epoch)} · ${time} · ${counted(overruns, "overrun")}`];
}
