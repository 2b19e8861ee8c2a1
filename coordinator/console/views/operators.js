// Who may use the console, and what they have changed.

import { AUDIT_ENTRIES_A_PAGE } from "../api/client.js";
import { poll } from "../api/polling.js";
import { askFirst, showSecret } from "../widgets/dialog.js";
import { el, render } from "../widgets/dom.js";
import { moment } from "../widgets/format.js";
import { badge, field, pageHeader, panel, problemLine, rowButton } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { message } from "../widgets/values.js";

/** @import { Api } from "../api/client.js" */
/** @import { AuditEntry, Operator } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */

const PAUSE_MS = 3000;

/** @param {Context} context */
export function operatorsView({ api, signal }) {
  const [problem, paging] = [problemLine(), el("div", { class: "tools" })];
  /**
   * Where each page of the log after the first starts, up to the one that is shown.
   * @type {string[]}
   */
  const starts = [];
  let lastShown = "";
  const operators = table("Operators", (/** @type {Operator} */ it) => it.name, [
    { title: "Name", cell: ({ name }) => el("b", {}, name) },
    { title: "Access", cell: (it) => (it.read_only ? badge("quiet", "Read-only") : badge("warning", "Full")) },
    { title: "Added", cell: (it) => it.added_at !== null && moment(it.added_at) },
    { title: "Actions", kind: "actions", cell: ({ name }) => rowButton("Remove", name, () => remove(api, name).then(refresh), "cautious") },
  ]);
  const log = table("Audit log", (/** @type {AuditEntry} */ it) => it.id, [
    { title: "When", cell: (it) => moment(it.asked_at) },
    { title: "Operator", cell: (it) => el("b", {}, it.operator) },
    { title: "Request", cell: (it) => el("code", {}, it.action) },
    { title: "Details", cell: (it) => message(it.details) },
    { title: "Outcome", cell: outcome },
  ]);

  const refresh = poll({ signal, pause: PAUSE_MS, report: problem.report }, async () => {
    const [named, entries] = await Promise.all([api.operators(), api.audit(starts.at(-1))]);
    operators.show(named, "Only the server's own token is in use.");
    log.show(entries, starts.length > 0 ? "There is nothing older." : "Nothing has been changed.");
    lastShown = entries.at(-1)?.id ?? "";
    render(
      paging,
      starts.length > 0 && rowButton("Newer", "entries", () => turn(() => starts.pop())),
      entries.length === AUDIT_ENTRIES_A_PAGE && rowButton("Older", "entries", () => turn(() => starts.push(lastShown))),
    );
  });

  /** @param {() => unknown} choose */
  function turn(choose) {
    choose();
    refresh();
  }

  const addButton = el("button", { type: "button", click: () => add(api).then(refresh) }, "Add an operator");
  return [
    pageHeader("Operators", "Each has a token of their own. Every request to change something is logged.", addButton),
    problem.element,
    panel("Tokens", [], operators.element),
    panel("Audit log", [paging], log.element),
  ];
}

/** @param {AuditEntry} entry */
function outcome({ status }) {
  if (status === null) return badge("warning", "Not known");
  if (status < 300) return badge("good", "Done");
  return status < 500 ? badge("quiet", `Refused (${status})`) : badge("bad", `Failed (${status})`);
}

/** @param {Api} api */
function add(api) {
  const name = el("input", { required: true, maxlength: 64, autocomplete: "off" });
  const access = el("select", {}, el("option", { value: "read" }, "Read-only"), el("option", { value: "full" }, "Full"));
  return askFirst({
    title: "Add an operator",
    consequence: "A read-only token sees everything, players' data included, and changes nothing.",
    fields: [field("Name", name), field("Access", access)],
    verb: "Add",
    async change() {
      const operator = name.value.trim();
      const { token } = await api.addOperator(operator, access.value === "read");
      showSecret({ title: `The token of ${operator}`, explanation: "It is not shown again.", secret: token });
      return `Added ${operator}.`;
    },
  });
}

/**
 * @param {Api} api
 * @param {string} name
 */
function remove(api, name) {
  return askFirst({
    title: `Remove ${name}?`,
    consequence: "Their token stops working at once.",
    verb: "Remove",
    destructive: true,
    change: () => api.removeOperator(name).then(() => `Removed ${name}.`),
  });
}
