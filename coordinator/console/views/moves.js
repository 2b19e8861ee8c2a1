// The worlds that went to another space lately, and why.

import { poll } from "../api/polling.js";
import { el } from "../widgets/dom.js";
import { count, moment } from "../widgets/format.js";
import { badge, identifier, panel, problemLine } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Move } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */

const PAUSE_MS = 2000;

/** @param {Context} context */
export function movesPanel({ api, signal }) {
  const problem = problemLine();
  const moves = table("Moves", (/** @type {Move} */ move) => `${move.moved_at} ${move.world} ${move.to}`, [
    { title: "Time", cell: ({ moved_at }) => moment(moved_at) },
    { title: "World", cell: ({ name, world }) => [el("bdi", {}, name), " ", identifier(world)] },
    { title: "Players", kind: "number", cell: ({ players }) => count(players) },
    { title: "From", cell: ({ from }) => identifier(from) },
    { title: "To", cell: ({ to }) => identifier(to) },
    { title: "Cause", cell: ({ cause }) => badge(cause === "takeover" ? "bad" : "quiet", cause) },
    { title: "Why", cell: ({ why }) => why },
  ]);
  poll({ signal, pause: PAUSE_MS, report: problem.report }, async () => {
    moves.show(await api.moves(), "No world has moved since the appmgrs started.");
  });
  return panel("Moves", [], problem.element, moves.element);
}
