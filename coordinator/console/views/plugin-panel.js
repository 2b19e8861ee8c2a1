// What runs in a scope and what could, with the buttons that change it.

import { addPlugin, loadScript, removePlugin, rollBack } from "../actions/plugins.js";
import { poll } from "../api/polling.js";
import { el } from "../widgets/dom.js";
import { count, counted, micros } from "../widgets/format.js";
import { badge, identifier, panel, problemLine, rowButton } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { CatalogPlugin, Choice, Plugin, Scope } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */

const PAUSE_MS = 1000;
const CATALOG_PAUSE_MS = 10_000;
const CHOICES_PAUSE_MS = 3000;
const MAX_TROUBLES = 3;
const MAX_CHOICES = 8;

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {CatalogPlugin | undefined} listed
 * @property {Plugin[]} reports one from each world that runs it, or should
 * @property {Plugin[]} running
 * @property {Choice[]} choices those that hold in the scope or within it, widest first
 * @property {number} worlds how many run in the scope
 */

/**
 * @param {Context} context
 * @param {{ title: string, scope: () => Scope, onReports?: (reports: Plugin[]) => void }} options
 */
export function pluginPanel({ api, cluster, signal, isPaused }, { title, scope, onReports }) {
  const [problem, catalogProblem, choicesProblem] = [problemLine(), problemLine(), problemLine()];
  /** @type {CatalogPlugin[]} */
  let catalog = [];
  /** @type {Choice[]} */
  let choices = [];
  /** @type {Plugin[] | null} */
  let reports = null;

  const plugins = table("Plugins", (/** @type {Row} */ row) => row.name, [
    { title: "Plugin", cell: ({ name, listed }) => [el("b", {}, name), remark(listed)] },
    { title: "State", cell: (row) => [state(row), ...troubles(row)] },
    { title: "Stored choices", cell: storedChoices },
    { title: "Version", cell: versions },
    { title: "Tick time", kind: "number", cell: slowest },
    { title: "Actions", kind: "actions", cell: actions },
  ]);

  const listAgain = poll({ signal, isPaused, pause: PAUSE_MS, report: problem.report }, async () => {
    const asked = scope();
    const answer = await api.plugins(asked);
    if (asked.map !== scope().map) return;
    // A world that has just closed reports nothing, and its page keeps what it ran.
    if (asked.world && answer.length === 0 && !(await api.worlds()).some(({ id }) => id === asked.world)) return;
    reports = answer;
    onReports?.(reports);
    show();
  });
  const readCatalog = poll({ signal, isPaused, pause: CATALOG_PAUSE_MS, report: catalogProblem.report }, async () => {
    catalog = await api.catalog();
    show();
  });
  const readChoices = poll({ signal, isPaused, pause: CHOICES_PAUSE_MS, report: choicesProblem.report }, async () => {
    const asked = scope();
    const answer = await api.choices(asked);
    if (asked.map !== scope().map) return;
    choices = answer;
    show();
  });

  function show() {
    if (!reports) return;
    const { world, map } = scope();
    const inScope = cluster.worlds.filter((each) => (world ?? each.id) === each.id && (map ?? each.map) === each.map);
    const worlds = new Set([...inScope.map(({ id }) => id), ...reports.map((report) => report.world)]).size;
    plugins.show(gather(catalog, reports, choices, worlds), "There is no plugin.");
  }

  function refresh() {
    listAgain();
    readCatalog();
    readChoices();
  }

  /** @param {Row} row */
  function actions({ name, listed, reports, running, choices, worlds }) {
    /** @type {(text: string, act: typeof addPlugin, style?: string) => HTMLElement} */
    const button = (text, act, style) => rowButton(text, name, () => act(api, name, scope()).then(refresh), style);
    // In one world, its report says all. A wider choice may be for a map that has no world just now.
    const isChosen = (/** @type {boolean} */ enabled) => !scope().world && choices.some((it) => it.enabled === enabled);
    // With no world to ask, either change may be wanted, for those that open later.
    return [
      listed?.stored && listed.version !== "1" && button("Roll back", rollBack),
      (worlds === 0 || running.length < worlds || isChosen(false)) && button("Add", addPlugin),
      (worlds === 0 || reports.length > 0 || isChosen(true)) && button("Remove", removePlugin, "cautious"),
    ];
  }

  const load = el("button", { type: "button", click: () => loadScript(api, scope()).then(refresh) }, "Load script");
  return {
    element: panel(title, [load], problem.element, catalogProblem.element, choicesProblem.element, plugins.element),

    /** For when the scope has changed. */
    reset() {
      [reports, choices] = [null, []];
      plugins.show([], "Loading…");
      refresh();
    },
  };
}

/**
 * @param {CatalogPlugin[]} catalog
 * @param {Plugin[]} all
 * @param {Choice[]} stored
 * @param {number} worlds
 * @returns {Row[]}
 */
function gather(catalog, all, stored, worlds) {
  const names = new Set([...catalog, ...all, ...stored].map(({ name }) => name));
  return [...names].sort().map((name) => {
    const reports = all.filter((report) => report.name === name);
    const listed = catalog.find((plugin) => plugin.name === name);
    const choices = stored.filter((choice) => choice.name === name);
    return { name, listed, reports, running: reports.filter((report) => report.running), choices, worlds };
  });
}

/** @param {CatalogPlugin | undefined} plugin */
function remark(plugin) {
  const text = plugin?.stored ? "script" : plugin?.needs.length ? `needs ${plugin.needs.join(", ")}` : "";
  return text && el("span", { class: "qualifier" }, ` ${text}`);
}

/** @param {Row} row */
function state({ reports, running, worlds }) {
  if (worlds === 0) return badge("quiet", "No world is running");
  if (running.length === 0) return reports.length > 0 ? badge("bad", "Cannot run") : badge("quiet", "Off");
  const tone = reports.some((report) => report.problem ?? report.last_failure) ? "warning" : "good";
  return badge(tone, worlds === 1 ? "Running" : `Running in ${count(running.length)} of ${counted(worlds, "world")}`);
}

/** @param {Row} row */
function troubles({ reports }) {
  /** @type {Map<string, string>} */
  const firstWorlds = new Map();
  for (const { world, problem, last_failure } of reports) {
    for (const text of [problem, last_failure]) if (text && !firstWorlds.has(text)) firstWorlds.set(text, world);
  }
  return [...firstWorlds].slice(0, MAX_TROUBLES).map(([text, world]) => el("p", { class: "trouble" }, `World ${world}: ${text}`));
}

/** @param {Row} row */
function storedChoices({ choices }) {
  const lines = choices.slice(0, MAX_CHOICES).map(({ map, world, enabled, version, problem }) => {
    const what = enabled ? (version ? `Version ${version}` : "Added") : problem ? "Switched off after failures" : "Removed";
    const where = world ? `in world ${world} of ${map}` : map ? `on ${map}` : "everywhere";
    return el("p", {}, `${what} ${where}`);
  });
  return [...lines, choices.length > MAX_CHOICES && el("p", {}, `and ${count(choices.length - MAX_CHOICES)} more`)];
}

/** @param {Row} row */
function versions({ listed, running }) {
  const inUse = [...new Set(running.map((report) => report.version))].sort();
  const newer = listed?.stored && inUse.length > 0 && !inUse.includes(listed.version);
  return [
    identifier(inUse.join(", ") || (listed?.version ?? null)),
    newer && el("span", { class: "qualifier" }, ` latest is ${listed.version}`),
  ];
}

/** @param {Row} row */
function slowest({ running }) {
  return running.length > 0 && micros(running.reduce((most, report) => Math.max(most, report.micros_per_tick), 0));
}
