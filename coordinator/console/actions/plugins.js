// Adding, removing, loading and rolling back plugins.

import { messageOf } from "../api/client.js";
import { askFirst } from "../widgets/dialog.js";
import { el } from "../widgets/dom.js";
import { notifyFailure } from "../widgets/notices.js";
import { field, problemLine } from "../widgets/parts.js";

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
  return world ? "This holds for as long as the world's state is kept." : "This holds for worlds that open later too.";
}

/** @param {Scope} scope */
function replacing({ world, map }) {
  return world ? "" : ` It replaces what was chosen for single ${map ? "worlds" : "maps and worlds"}.`;
}

/**
 * @param {Api} api
 * @param {string} name
 * @param {Scope} scope
 */
export function addPlugin(api, name, scope) {
  return askFirst({
    title: `Add ${name} ${where(scope)}?`,
    consequence: `It is tried on a scratch world first, and then starts between two ticks. ${reach(scope)}${replacing(scope)}`,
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
    consequence: `It stops at once for everyone playing, and its saved data stays. ${reach(scope)}${replacing(scope)}`,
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
  const problem = problemLine();

  async function readFile() {
    const chosen = file.files?.[0];
    // Or choosing the same file again, once it is edited, would count as no change.
    file.value = "";
    if (!chosen) return;
    const isTooLarge = chosen.size > MAX_SCRIPT_BYTES;
    problem.report(isTooLarge ? `${chosen.name} is too large: a script has at most 256 KiB.` : "");
    if (isTooLarge) return;
    name.value = chosen.name.replace(/\.[^.]*$/, "").toLowerCase();
    source.value = "";
    source.value = await chosen.text();
  }

  return askFirst({
    title: `Load a script ${where(scope)}`,
    consequence: `It is stored as a new version, and replaces any running plugin of its name. ${reach(scope)}${replacing(scope)}`,
    fields: [field("Name", name), field("Luau source", source), field("Or fill both in from a file", file), problem.element],
    verb: "Load",
    async change() {
      const script = name.value;
      await api.addPlugin(script, scope, { source: source.value });
      return `Loaded ${script} ${where(scope)}.`;
    },
  });
}

/**
 * @param {Api} api
 * @param {string} name
 * @param {Scope} scope
 */
export async function rollBack(api, name, scope) {
  let scripts;
  try {
    scripts = await api.scriptVersions(name, scope);
  } catch (error) {
    return notifyFailure(messageOf(error));
  }
  const newestFirst = scripts.toReversed();
  const options = newestFirst.map(({ version, in_use }) => el("option", { value: version }, version, in_use && " (in use)"));
  const choice = el("select", { change: preview }, ...options);
  const source = el("textarea", { readonly: true, rows: 12 });
  // The one before that in use. With none in use it is the newest, and the oldest has none before it.
  choice.selectedIndex = Math.min(newestFirst.findIndex(({ in_use }) => in_use) + 1, newestFirst.length - 1);

  function preview() {
    source.value = newestFirst[choice.selectedIndex].source ?? "-- Only the newest versions have a preview.";
  }
  preview();

  await askFirst({
    title: `Roll back ${name} ${where(scope)}?`,
    consequence:
      "The chosen version replaces the one in use, and goes on with its saved data. " +
      "A map or a world that removed the script, or chose another version, keeps that.",
    fields: [field("Version", choice), field("Its source", source)],
    verb: "Roll back",
    destructive: true,
    async change() {
      const version = Number(choice.value);
      await api.addPlugin(name, scope, { version });
      return `Rolled back ${name} to version ${version}.`;
    },
  });
}
