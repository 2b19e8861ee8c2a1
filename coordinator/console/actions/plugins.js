// Adding, removing, loading and rolling back plugins.

import { messageOf } from "../api/client.js";
import { askFirst } from "../widgets/dialog.js";
import { el } from "../widgets/dom.js";
import { notifyFailure } from "../widgets/notices.js";
import { field } from "../widgets/parts.js";

/** @import { Api } from "../api/client.js" */
/** @import { Scope } from "../api/rows.js" */

const MAX_SCRIPT_BYTES = 256 << 10;

/** @param {Scope} scope */
function where({ world, map }) {
  if (world) return `in world ${world}`;
  return map ? `in every world of ${map}` : "everywhere";
}

/** @param {Scope} scope */
function reach({ world }) {
  return world ? "This lasts until the world closes." : "This holds for worlds that open later too.";
}

/**
 * @param {Api} api
 * @param {string} name
 * @param {Scope} scope
 */
export function addPlugin(api, name, scope) {
  return askFirst({
    title: `Add ${name} ${where(scope)}?`,
    consequence: `It is tried on a scratch world first, and then starts between two ticks. ${reach(scope)}`,
    verb: "Add",
    change: () => api.addPlugin(name, scope).then(() => `Added ${name} ${where(scope)}.`),
  });
}

/**
 * @param {Api} api
 * @param {string} name
 * @param {Scope} scope
 */
export function removePlugin(api, name, scope) {
  const force = el("input", { type: "checkbox" });
  const warning = "Remove it even from worlds with characters, whose progress is then not saved";
  return askFirst({
    title: `Remove ${name} ${where(scope)}?`,
    consequence: `It stops at once for everyone playing, and its saved data stays. ${reach(scope)}`,
    fields: [name === "persistence" && el("label", { class: "choice" }, force, warning)],
    verb: "Remove",
    destructive: true,
    change: () => api.removePlugin(name, scope, force.checked).then(() => `Removed ${name} ${where(scope)}.`),
  });
}

/**
 * @param {Api} api
 * @param {Scope} scope
 */
export function loadScript(api, scope) {
  const file = el("input", { type: "file", accept: ".luau", change: readFile });
  const name = el("input", { required: true, pattern: "[a-z0-9_.\\-]{1,64}", title: "1 to 64 of a-z 0-9 _ - ." });
  const source = el("textarea", { required: true, rows: 12, spellcheck: "false" });

  async function readFile() {
    const chosen = file.files?.[0];
    const isTooLarge = chosen !== undefined && chosen.size > MAX_SCRIPT_BYTES;
    file.setCustomValidity(isTooLarge ? "A script has at most 256 KiB." : "");
    if (!chosen || !file.reportValidity()) return;
    name.value = chosen.name.replace(/\.[^.]*$/, "").toLowerCase();
    source.value = await chosen.text();
  }

  return askFirst({
    title: `Load a script ${where(scope)}`,
    consequence: `It is stored as a new version, and replaces any running plugin of its name. ${reach(scope)}`,
    fields: [field("Name", name), field("Luau source", source), field("Or fill both in from a file", file)],
    verb: "Load",
    async change() {
      await api.addPlugin(name.value, scope, { source: source.value });
      return `Loaded ${name.value} ${where(scope)}.`;
    },
  });
}

/**
 * @param {Api} api
 * @param {string} name
 * @param {Scope} scope
 */
export async function rollBack(api, name, scope) {
  let scripts, reports;
  try {
    [scripts, reports] = await Promise.all([api.scriptVersions(name), api.plugins(scope)]);
  } catch (error) {
    return notifyFailure(messageOf(error));
  }
  const running = new Set(reports.filter((row) => row.name === name && row.running).map((row) => Number(row.version)));
  const newestFirst = scripts.toReversed();
  const options = newestFirst.map(({ version }) =>
    el("option", { value: version }, running.has(version) ? `${version} (running)` : version),
  );
  const choice = el("select", { change: preview }, ...options);
  const source = el("textarea", { readonly: true, rows: 12 });
  const earlier = newestFirst.findIndex(({ version }) => version < Math.max(...running));
  choice.selectedIndex = Math.max(0, earlier);

  function preview() {
    source.value = newestFirst[choice.selectedIndex].source ?? "-- Only the newest versions have a preview.";
  }
  preview();

  await askFirst({
    title: `Roll back ${name} ${where(scope)}?`,
    consequence: `The chosen version replaces the running one, and goes on with its saved data. ${reach(scope)}`,
    fields: [field("Version", choice), field("Its source", source)],
    verb: "Roll back",
    destructive: true,
    async change() {
      await api.addPlugin(name, scope, { version: Number(choice.value) });
      return `Version ${choice.value} of ${name} now runs ${where(scope)}.`;
    },
  });
}
