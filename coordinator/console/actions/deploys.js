// Migrating a world, and draining a node.

import { askFirst } from "../widgets/dialog.js";
import { el } from "../widgets/dom.js";
import { counted } from "../widgets/format.js";
import { notifyFailure } from "../widgets/notices.js";
import { field } from "../widgets/parts.js";

/** @import { Context } from "../views/shell.js" */
/** @import { ClusterNode } from "../api/rows.js" */

/**
 * @param {Context} context
 * @param {string} id
 */
export async function migrate({ api, cluster }, id) {
  const world = cluster.worlds.find((world) => world.id === id);
  if (!world) return notifyFailure(`World ${id} is not running.`);
  const spaces = standIns(cluster.nodes, "space", world.space).sort((one, other) => one.load - other.load);
  if (spaces.length === 0) {
    return notifyFailure(`No other space can take world ${id}. Start one, or run dev with --spaces 2.`);
  }

  const options = spaces.map(({ id, load }) => el("option", { value: id }, `${id} (${counted(load, "character")})`));
  const destination = el("select", {}, ...options);
  await askFirst({
    title: `Migrate world ${id}?`,
    consequence: `This world of ${world.map} pauses briefly, with its ${counted(world.players, "player")}. They stay connected, and whatever is not saved starts anew.`,
    fields: [field("To space", destination)],
    verb: "Migrate",
    async change() {
      const space = destination.value;
      await api.migrate(id, space);
      return `World ${id} now runs on space ${space}.`;
    },
  });
  cluster.refresh();
}

/**
 * @param {Context} context
 * @param {Pick<ClusterNode, "id" | "role">} node
 */
export async function drain({ api, cluster }, { id, role }) {
  const isLast = standIns(cluster.nodes, role, id).length === 0;
  const moved = role === "space" ? "Its worlds migrate to other spaces" : "Its players move to another game gateway";
  const effect = isLast ? "Its players are saved and disconnected" : moved;
  const warning = `There is no other healthy ${role}, so nobody can play until one starts.`;
  await askFirst({
    title: `Drain ${role} ${id}?`,
    consequence: `${effect}. It then takes no more work, and a process that runs only this ${role} exits. This cannot be undone.`,
    fields: [isLast && el("p", { class: "problem" }, warning)],
    verb: "Drain",
    destructive: true,
    async change() {
      await api.drain(id);
      cluster.markDraining(id);
      return `Drained ${role} ${id}.`;
    },
  });
  cluster.refresh();
}

/**
 * The nodes that could take over from one.
 * @param {ClusterNode[]} nodes
 * @param {string} role
 * @param {string} id
 */
function standIns(nodes, role, id) {
  return nodes.filter((node) => node.role === role && node.id !== id && !node.draining && !node.failing);
}
