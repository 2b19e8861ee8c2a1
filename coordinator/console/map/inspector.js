// One entity's components, kept up to date.

import { isNotFound } from "../api/client.js";
import { poll } from "../api/polling.js";
import { el, render } from "../widgets/dom.js";
import { badge, identifier, playersText, problemLine } from "../widgets/parts.js";
import { entry, fields } from "../widgets/values.js";
import { PLAIN } from "./kinds.js";

/** @import { Components } from "../api/rows.js" */
/** @import { Context } from "../views/shell.js" */

const PAUSE_MS = 500;

/**
 * @param {Context} context
 * @param {string} world
 */
export function inspector({ api, signal, isPaused }, world) {
  const [heading, problem] = [el("div", { class: "subject" }), problemLine()];
  const hint = el("p", { class: "note" }, "Choose an entity, on the map or in the list.");
  const components = el("div", { class: "components", tabindex: 0, role: "group", "aria-label": "Components" }, hint);
  /** @type {string | null} */
  let selected = null;

  const refresh = poll({ signal, isPaused, pause: PAUSE_MS, report: problem.report }, async () => {
    const id = selected;
    if (!id) return;
    const entity = await api.entity(world, id).catch((error) => (isNotFound(error) ? null : Promise.reject(error)));
    if (id !== selected) return;
    // What it last had stays in sight.
    if (!entity) return render(heading, badge("warning", "No longer in this world"), identifier(id));
    const name = /** @type {{ name?: unknown } | undefined} */ (entity.components.Name)?.name;
    render(heading, el("h3", {}, typeof name === "string" ? playersText(name) : "Entity"), identifier(id));
    render(components, el("dl", {}, ...describe(entity)));
  });

  return {
    element: el("section", { class: "inspector", "aria-label": "Inspector" }, heading, problem.element, components),

    /** @param {string} id */
    select(id) {
      if (id === selected) return;
      selected = id;
      render(heading, el("h3", {}, "Entity"), identifier(id));
      render(components);
      refresh();
    },
  };
}

/** @param {Components} entity */
function describe({ components, omitted }) {
  const gamesOwnFirst = Object.keys(components).sort((one, other) => Number(PLAIN.has(one)) - Number(PLAIN.has(other)));
  return [
    ...gamesOwnFirst.map((name) => entry(name, ...fields(components[name]))),
    ...omitted.map((name) => entry(name, el("i", {}, "too large to show"))),
  ];
}
