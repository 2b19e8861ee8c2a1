// Kicking, banning and announcing.

import { askFirst } from "../widgets/dialog.js";
import { el } from "../widgets/dom.js";
import { field } from "../widgets/parts.js";

/** @import { Api } from "../api/client.js" */
/** @typedef {{ name: string, account: string }} Subject A name may be two people's, so the account's id is sent. */

const REASON = "Reason, which the player sees (optional)";

/**
 * @param {Api} api
 * @param {Subject} subject
 */
export function kick(api, { name, account }) {
  const reason = el("input", { maxlength: 256 });
  return askFirst({
    title: `Kick ${name}?`,
    consequence: "The character is saved and the connection is closed. They may log in again.",
    fields: [field(REASON, reason)],
    verb: "Kick",
    destructive: true,
    change: () => api.kick(account, reason.value).then(() => `Kicked ${name}.`),
  });
}

/**
 * @param {Api} api
 * @param {Subject} subject
 */
export function ban(api, { name, account }) {
  const reason = el("input", { maxlength: 256 });
  return askFirst({
    title: `Ban ${name}?`,
    consequence: `They are kicked, and the whole account ${account} is refused until the ban is lifted.`,
    fields: [field(REASON, reason)],
    verb: "Ban",
    destructive: true,
    change: () => api.ban(account, reason.value).then(() => `Banned ${name}.`),
  });
}

/**
 * @param {Api} api
 * @param {Subject} subject
 */
export function unban(api, { name, account }) {
  return askFirst({
    title: `Unban ${name}?`,
    consequence: "The account may log in again.",
    verb: "Unban",
    change: () => api.unban(account).then(() => `Unbanned ${name}.`),
  });
}

/** @param {Api} api */
export function announce(api) {
  const text = el("input", { required: true, maxlength: 1024 });
  return askFirst({
    title: "Announce",
    consequence: "Every connected player sees this line at once.",
    fields: [field("Text", text)],
    verb: "Announce",
    async change() {
      const line = text.value;
      await api.announce(line);
      return `Announced: ${line}`;
    },
  });
}
