// What the support desk does to a character or an account.

import { askFirst, showSecret } from "../widgets/dialog.js";
import { el } from "../widgets/dom.js";
import { field } from "../widgets/parts.js";

/** @import { Api } from "../api/client.js" */
/** @import { Account } from "../api/rows.js" */

const KICKED = "If it is in a world, its player is kicked first.";

export const characterAddress = (/** @type {string} */ name) => `#/players/${encodeURIComponent(name)}`;

/**
 * @param {Api} api
 * @param {string} name
 */
export async function rename(api, name) {
  const wanted = el("input", { required: true, maxlength: 64, value: name });
  return askFirst({
    title: `Rename ${name}?`,
    consequence: `The old name becomes free for anyone. ${KICKED}`,
    fields: [field("New name", wanted)],
    verb: "Rename",
    async change() {
      const renamed = await api.rename(name, wanted.value);
      location.replace(characterAddress(renamed.name));
      return `Renamed ${name} to ${renamed.name}.`;
    },
  });
}

/**
 * @param {Api} api
 * @param {string} name
 */
export async function moveToSpawn(api, name) {
  const maps = (await api.maps()).filter(({ kind }) => kind === "public").map((map) => el("option", { value: map.name }, map.name));
  const map = el("select", {}, el("option", { value: "" }, "The start map"), ...maps);
  return askFirst({
    title: `Move ${name} to a spawn?`,
    consequence: `The character enters there at its next login. ${KICKED}`,
    fields: [field("Map", map)],
    verb: "Move",
    change: async () => `Moved ${name} to ${(await api.moveToSpawn(name, map.value || null)).map}.`,
  });
}

/**
 * @param {Api} api
 * @param {Account} account
 */
export async function addRole(api, { account, name }) {
  const role = el("input", { required: true, maxlength: 64, placeholder: "gm" });
  return askFirst({
    title: `Give ${name} a role?`,
    consequence: "Gameplay reads it for every character of the account. The player has to log in again.",
    fields: [field("Role", role)],
    verb: "Add",
    change: () => api.setRole(account, role.value.trim(), true).then(() => `Gave ${name} the role.`),
  });
}

/**
 * @param {Api} api
 * @param {Account} account
 * @param {string} role
 */
export async function removeRole(api, { account, name }, role) {
  return askFirst({
    title: `Take the role ${role} from ${name}?`,
    consequence: "The player has to log in again.",
    verb: "Remove",
    change: () => api.setRole(account, role, false).then(() => `Took the role from ${name}.`),
  });
}

/**
 * @param {Api} api
 * @param {Account} account
 */
export async function resetPassword(api, { account, name }) {
  return askFirst({
    title: `Make a reset code for ${name}?`,
    consequence: "Whoever has the code can take the account over, so be sure whom you give it to.",
    verb: "Make code",
    async change() {
      const { code, expires_in_seconds: seconds } = await api.resetPassword(account);
      const explanation = `It is good once, for ${seconds / 60} minutes, and is not shown again.`;
      showSecret({ title: `The reset code of ${name}`, explanation, secret: code });
      return `Made a reset code for ${name}.`;
    },
  });
}

/**
 * @param {Api} api
 * @param {Account} account
 */
export async function download(api, { account }) {
  const { rawJSON } = /** @type {JSON & { rawJSON(text: string): unknown }} */ (JSON);
  const text = JSON.stringify(await api.exportAccount(account), (_, it) => (typeof it === "bigint" ? rawJSON(String(it)) : it), 2);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  el("a", { href, download: `account-${account}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {Api} api
 * @param {Account} account
 */
export async function erase(api, { account, name, character_names: characters }) {
  return askFirst({
    title: `Erase the account ${name}?`,
    consequence: `This deletes ${characters.join(", ")}, and all that is the account's own, for good. What others had sent goes back to them.`,
    fields: [field("Type ERASE to confirm", el("input", { required: true, pattern: "ERASE", autocomplete: "off" }))],
    verb: "Erase",
    destructive: true,
    async change() {
      await api.eraseAccount(account);
      location.replace("#/players");
      return `Erased the account ${account}.`;
    },
  });
}
