import { el, render, renderList } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */

const MAX_ROWS = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"number" | "actions"} [kind]
 * @property {(row: Row) => Child | Child[]} cell
 */

/**
 * A table that is updated in place. Keep the rows in an order that their values do not change,
 * or a button would move from under the pointer.
 * @template Row
 * @param {string} label
 * @param {(row: Row) => string} key
 * @param {Column<Row>[]} columns
 */
export function table(label, key, columns) {
  const titles = columns.map(({ title, kind }) => el("th", { scope: "col", class: kind }, el("span", {}, title)));
  const body = el("tbody");
  const note = el("p", { class: "note" }, "Loading…");
  const grid = el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, ...titles)), body);
  return {
    element: el("div", { class: "table", tabindex: -1 }, grid, note),

    /**
     * @param {Row[]} rows
     * @param {string} ifEmpty
     */
    show(rows, ifEmpty) {
      renderList(body, rows.slice(0, MAX_ROWS), {
        key,
        create: () => el("tr", {}, ...columns.map(({ kind }) => el("td", { class: kind }))),
        update: (line, row) => columns.forEach(({ cell }, index) => render(line.cells[index], ...[cell(row)].flat())),
      });
      const cut = rows.length > MAX_ROWS && `The first ${MAX_ROWS} of ${count(rows.length)}. Search to find the others.`;
      render(note, rows.length === 0 ? ifEmpty : cut);
    },
  };
}
