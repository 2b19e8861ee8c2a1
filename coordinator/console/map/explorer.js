// A world's live map, beside the list of its entities and the inspector.

import { ENTITIES_A_PAGE } from "../api/client.js";
import { poll } from "../api/polling.js";
import { el, render, renderList } from "../widgets/dom.js";
import { count } from "../widgets/format.js";
import { BLUE, Palette } from "../widgets/palette.js";
import { panel, problemLine, searchBox, swatch } from "../widgets/parts.js";
import { inspector } from "./inspector.js";
import { CHARACTER, kindOf } from "./kinds.js";
import { LiveMap } from "./live-map.js";

/** @import { Api } from "../api/client.js" */
/** @import { Entity } from "../api/rows.js" */
/** @import { Context } from "../views/shell.js" */

const PAUSE_MS = 250;
const MAX_PAGES = 10;
const MAX_LISTED = 200;
const MAX_KINDS = 8;

/**
 * @param {Context} context
 * @param {string} world
 * @param {string} [first] the entity to inspect at first
 */
export function explorer(context, world, first) {
  const { api, signal, isPaused } = context;
  const [problem, palette, details] = [problemLine(), new Palette(), inspector(context, world)];
  const map = new LiveMap(signal, select);
  const legend = el("ul", { class: "legend", "aria-label": "Entities by kind" });
  const search = searchBox("Find by name, component or id", showList);
  const list = el("select", { size: 5, "aria-label": "Entities", change: ({ target }) => select(target.value) });
  const colourOf = (/** @type {string} */ kind) => (kind === CHARACTER ? BLUE : palette.of(kind));
  /** @type {(Entity & { kind: string })[]} */
  let entities = [];
  let [selected, hasLayout] = ["", false];

  poll({ signal, isPaused, pause: PAUSE_MS, report: problem.report }, async () => {
    if (!hasLayout) map.setLayout(await api.layout(world));
    hasLayout = true;
    entities = (await readEntities(api, world)).map((entity) => ({ ...entity, kind: kindOf(entity) }));
    map.setMarks(
      entities.flatMap(({ id, name, character, kind, x, y, z, yaw }) =>
        x === null || z === null ? [] : { id, name, character, colour: colourOf(kind), x, y: y ?? 0, z, yaw: yaw ?? 0 },
      ),
    );
    showLegend();
    showList();
  });

  /** @param {string} id */
  function select(id) {
    selected = id;
    map.select(id);
    details.select(id);
    showList();
    history.replaceState(null, "", `#/worlds/${world}/${id}`);
  }

  function showList() {
    const wanted = search.value.trim().toLowerCase();
    const has = (/** @type {string | null} */ text) => text?.toLowerCase().includes(wanted);
    const matching = entities.filter(({ id, name, components }) => id === wanted || has(name ?? "") || components.some(has));
    const listed = matching.filter(({ id }, index) => index < MAX_LISTED || id === selected);
    renderList(list, listed, {
      key: ({ id }) => id,
      create: () => el("option"),
      update(option, { id, name, kind }) {
        option.value = id;
        render(option, name ?? `${kind} …${id.slice(-4)}`);
      },
    });
    if (list.value !== selected) list.value = selected;
  }

  function showLegend() {
    /** @type {Map<string, number>} */
    const totals = new Map();
    for (const { kind } of entities) totals.set(kind, (totals.get(kind) ?? 0) + 1);
    const commonest = [...totals].sort(([, one], [, other]) => other - one).slice(0, MAX_KINDS).sort();
    const entries = commonest.map(([kind, total]) =>
      el("li", {}, swatch(colourOf(kind)), el("span", {}, kind), " ", el("b", {}, count(total))),
    );
    const isCut = entities.length === MAX_PAGES * ENTITIES_A_PAGE;
    render(legend, ...entries, isCut && el("li", {}, `Only the first ${count(entities.length)} are shown`));
  }

  /** @type {(text: string, label: string, click: () => void) => HTMLElement} */
  const tool = (text, label, click) => el("button", { type: "button", class: "small", "aria-label": label, click }, text);
  const tools = [
    legend,
    tool("−", "Zoom out", () => map.zoom(-1)),
    tool("+", "Zoom in", () => map.zoom(1)),
    tool("Fit", "Fit the whole map", () => map.fit()),
  ];
  if (first) select(first);
  return el(
    "div",
    { class: "explorer" },
    panel("Live map", tools, problem.element, el("div", { class: "map" }, map.canvas)),
    panel("Entities", [], el("div", { class: "picker" }, search, list), details.element),
  );
}

/**
 * @param {Api} api
 * @param {string} world
 */
async function readEntities(api, world) {
  /** @type {Entity[]} */
  const all = [];
  for (let pages = 0; pages < MAX_PAGES && all.length === pages * ENTITIES_A_PAGE; pages++) {
    all.push(...(await api.entities(world, all.at(-1)?.id ?? "0")));
  }
  return all;
}
