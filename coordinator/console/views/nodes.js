import { drain } from "../actions/deploys.js";
import { el, render } from "../widgets/dom.js";
import { count, counted, percent } from "../widgets/format.js";
import { badge, identifier, meter, pageHeader, panel, rowButton } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { movesPanel } from "./moves.js";

/** @import { ClusterNode } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */
/** @typedef {ClusterNode & { goneAt?: number }} Row */

const ROLES = ["login", "game", "space", "appmgr", "dbmgr"];
/** @type {Record<string, string | undefined>} */
const LOAD_UNITS = { login: "connection", game: "connection", space: "character" };

/** @param {Context} context */
export function nodesView(context) {
  const { cluster, signal } = context;
  const tiles = el("ul", { class: "tiles" });
  const worldsOn = (/** @type {string} */ space) => cluster.worlds.filter((world) => world.space === space).length;
  const nodes = table("Nodes", (/** @type {Row} */ node) => node.id, [
    { title: "Role", cell: ({ role }) => el("b", {}, role) },
    { title: "Node", cell: ({ id }) => identifier(id) },
    { title: "Health", cell: (node) => health(node, cluster.isDrained(node)) },
    { title: "Load", cell: load },
    {
      title: "Tick threads",
      kind: "number",
      cell: ({ utilisation, goneAt }) => (utilisation === null || goneAt ? "" : [percent(utilisation), meter(utilisation)]),
    },
    { title: "Worlds", kind: "number", cell: ({ id, role }) => role === "space" && count(worldsOn(id)) },
    { title: "Address", cell: ({ url }) => identifier(url) },
    {
      title: "Actions",
      kind: "actions",
      cell: ({ id, role, draining, goneAt }) =>
        ["space", "game"].includes(role) &&
        !draining &&
        !goneAt &&
        rowButton("Drain", `${role} ${id}`, () => drain(context, { id, role }), "cautious"),
    },
  ]);

  cluster.watch(signal, () => {
    const all = [...cluster.nodes, ...cluster.gone];
    all.sort((one, other) => ROLES.indexOf(one.role) - ROLES.indexOf(other.role) || one.id.localeCompare(other.id));
    nodes.show(all, "No node has a lease.");
    render(tiles, ...ROLES.map((role) => tile(role, cluster.nodes.filter((node) => !cluster.isDrained(node)))));
  });

  return [
    pageHeader("Nodes", "Every running instance of a role. One that stops stays listed here for five minutes."),
    tiles,
    panel("All nodes", [], nodes.element),
    movesPanel(context),
  ];
}

/**
 * @param {Row} node
 * @param {boolean} isDrained
 */
function health({ draining, failing, goneAt }, isDrained) {
  if (goneAt) {
    const time = new Date(goneAt).toLocaleTimeString();
    return draining ? badge("quiet", `Stopped at ${time}`) : badge("bad", `Gone since ${time}`);
  }
  if (isDrained) return badge("quiet", "Drained");
  if (failing) return badge("bad", "Failing");
  return draining ? badge("warning", "Draining") : badge("good", "Healthy");
}

/** @param {Row} node */
function load({ role, load, goneAt }) {
  const unit = LOAD_UNITS[role];
  return unit && !goneAt ? counted(load, unit) : "";
}

/**
 * @param {string} role
 * @param {ClusterNode[]} nodes
 */
function tile(role, nodes) {
  const all = nodes.filter((node) => node.role === role);
  const healthy = all.filter((node) => !node.draining && !node.failing).length;
  const tone = healthy === 0 ? "bad" : healthy < all.length ? "warning" : "good";
  return el("li", { class: "panel" }, el("span", {}, role), el("b", {}, count(all.length)), badge(tone, `${healthy} healthy`));
}
