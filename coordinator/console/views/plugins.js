// The plugins of every world, or of one map's.

import { poll } from "../api/polling.js";
import { el, renderList } from "../widgets/dom.js";
import { field, pageHeader, problemLine } from "../widgets/parts.js";
import { pluginPanel } from "./plugin-panel.js";

/** @import { Context } from "./shell.js" */

const MAPS_PAUSE_MS = 30_000;

/** @param {Context} context */
export function pluginsView(context) {
  const { api, signal } = context;
  const problem = problemLine();
  const maps = el("optgroup", { label: "Every world of one map" });
  const scope = el("select", { change: () => plugins.reset() }, el("option", { value: "" }, "Everywhere"), maps);
  const plugins = pluginPanel(context, { title: "Catalog", scope: () => (scope.value ? { map: scope.value } : {}) });

  poll({ signal, pause: MAPS_PAUSE_MS, report: problem.report }, async () => {
    renderList(maps, await api.maps(), {
      key: (map) => map.name,
      create: () => el("option"),
      update: (option, { name }) => Object.assign(option, { value: name, text: name }),
    });
  });

  return [
    pageHeader("Plugins", "They change between two ticks, while players play. To change one world, open it.", field("Scope", scope)),
    problem.element,
    plugins.element,
  ];
}
