// What is stored of one character and its account, whether or not it is in a world.

import { grant } from "../actions/grants.js";
import { addRole, characterAddress, download, erase, moveToSpawn, removeRole, rename, resetPassword } from "../actions/support.js";
import { messageOf } from "../api/client.js";
import { poll } from "../api/polling.js";
import { el, render } from "../widgets/dom.js";
import { moment } from "../widgets/format.js";
import { notifyFailure } from "../widgets/notices.js";
import { badge, identifier, pageHeader, panel, playersText, problemLine, rowButton } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { entry, fields, message } from "../widgets/values.js";

/** @import { Account, Decoded, Follower, Letter, StoredCharacter } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */
/** @typedef {Letter & { outgoing: boolean, isDead: boolean }} UnderWay */

/** Each look has a space build a scratch world. */
const PAUSE_MS = 5000;

/**
 * @param {Context} context
 * @param {string} name
 */
export function characterView({ api, signal }, name) {
  const [title, summary, problem] = [el("span", {}, playersText(name)), el("span"), problemLine()];
  const [components, details, accountTools] = [el("dl"), el("dl"), el("div", { class: "tools" })];
  const followers = el("div", { class: "halves", hidden: true });
  const letters = table("Unread letters", (/** @type {Letter} */ letter) => letter.id, [
    { title: "Sent", cell: (letter) => moment(letter.sent_at) },
    { title: "From", cell: origin },
    { title: "Letter", cell: shortKind },
    { title: "Value", cell: value },
  ]);
  const underWay = table("Letters under way", (/** @type {UnderWay} */ it) => `${it.isDead} ${it.id}`, [
    { title: "Sent", cell: (letter) => moment(letter.sent_at) },
    { title: "Party", cell: (it) => (it.outgoing ? ["To ", playersText(it.actor ?? "a character")] : ["From ", origin(it)].flat()) },
    { title: "Letter", cell: shortKind },
    { title: "Value", cell: value },
    { title: "State", cell: (it) => (it.isDead ? el("a", { href: "#/actors" }, `Set aside as ${it.id}`) : "Unread") },
  ]);
  const grants = table("Grants", (/** @type {StoredCharacter["grants"][0]} */ it) => it.key, [
    { title: "Sent", cell: (it) => moment(it.granted_at) },
    { title: "To", cell: (it) => playersText(it.to) },
    { title: "Letter", cell: shortKind },
    { title: "Value", cell: value },
    { title: "Key", cell: (it) => identifier(it.key) },
  ]);

  const refresh = poll({ signal, pause: PAUSE_MS, report: problem.report }, async () => {
    const character = await api.character(name);
    const account = await api.account(character.account);
    render(title, playersText(character.name));
    render(summary, ...whereabouts(character));
    render(components, ...describeCharacter(character));
    render(details, ...describeAccount(account, character));
    render(followers, ...character.followers.map(followerPanel));
    followers.hidden = character.followers.length === 0;
    const hasPassword = !account.guest && account.external_id === null;
    render(
      accountTools,
      rowButton("Add role", `to account ${account.account}`, act(() => addRole(api, account))),
      hasPassword && rowButton("Reset password", `of account ${account.account}`, act(() => resetPassword(api, account))),
      rowButton("Export", `account ${account.account}`, act(() => download(api, account))),
      rowButton("Erase", `account ${account.account}`, act(() => erase(api, account)), "cautious"),
    );
    letters.show(character.letters, "No letter waits.");
    const sent = character.sent_letters.map((it) => ({ ...it, outgoing: true, isDead: false }));
    underWay.show([...character.dead_letters.map((it) => ({ ...it, isDead: true })), ...sent], "None waits for an actor, or was set aside.");
    grants.show(character.grants.toReversed(), "The account has had no grant.");
  });

  /** @param {() => Promise<unknown>} action */
  function act(action) {
    return () => action().then(refresh, (error) => notifyFailure(messageOf(error)));
  }

  /**
   * @param {Account} account
   * @param {StoredCharacter} character
   */
  function describeAccount(account, { storage }) {
    /** @param {string} role */
    const removal = (role) => rowButton("Remove", `the role ${role}`, act(() => removeRole(api, account, role)));
    const links = account.character_names.map((other) => el("a", { href: characterAddress(other) }, playersText(other)));
    return [
      entry("Name", account.guest ? el("i", {}, "a guest") : playersText(account.name), identifier(account.account)),
      account.external_id !== null && entry("External id", playersText(account.external_id)),
      account.ban !== null && entry("Ban", badge("bad", "Banned"), playersText(account.ban)),
      entry("Characters", ...links),
      entry("Roles", ...account.roles.map((role) => el("span", {}, role, " ", removal(role))), account.roles.length === 0 && el("i", {}, "none")),
      ...Object.entries(storage).map(([key, stored]) => entry(playersText(key), value(stored))),
    ];
  }

  /** @type {(text: string, action: typeof rename) => HTMLElement} */
  const button = (text, action) => el("button", { type: "button", click: act(() => action(api, name)) }, text);
  return [
    pageHeader(title, summary, button("Send a grant", grant), button("Rename", rename), button("Move to a spawn", moveToSpawn)),
    problem.element,
    el(
      "div",
      { class: "halves" },
      panel("Stored components", [], el("div", { class: "components stored" }, components)),
      panel("Account", [accountTools], el("div", { class: "components stored" }, details)),
    ),
    followers,
    panel("Unread letters", [], letters.element),
    panel("Letters under way", [], underWay.element),
    panel("Grants to the account", [], grants.element),
  ];
}

/** @param {StoredCharacter} character */
function whereabouts({ id, world, map }) {
  if (world) return ["In ", el("a", { href: `#/worlds/${world}/${id}` }, `world ${world}`), ". This is what it last saved."];
  return [map ? `Offline, and last on ${map}.` : "It has never entered a world."];
}

/** @param {StoredCharacter} character */
function describeCharacter(character) {
  const { scores } = character;
  return [
    ...describeEntity(character),
    scores.length > 0 && entry("Scores", ...fields(Object.fromEntries(scores.map(({ board, score }) => [board, score])))),
  ];
}

/** @param {StoredCharacter | Follower} entity */
function describeEntity({ components, undecoded }) {
  return [
    ...Object.entries(components).map(([name, component]) => entry(name, ...fields(component))),
    ...undecoded.map(({ name, problem }) => entry(name, el("i", {}, problem))),
  ];
}

/** @param {Follower} follower */
function followerPanel(follower) {
  return panel(`Follower ${follower.id}`, [], el("div", { class: "components stored" }, el("dl", {}, ...describeEntity(follower))));
}

/** @param {Letter} letter */
function origin({ correspondent: name, actor, returned, granted }) {
  const correspondent = actor ?? name;
  if (returned) return [badge("warning", "Returned"), " ", playersText(correspondent ?? "")];
  return correspondent ? playersText(correspondent) : badge("quiet", granted ? "A grant" : "The game");
}

/** @param {Decoded} stored */
function shortKind({ kind }) {
  return el("b", { title: kind }, kind.split(".").at(-1));
}

/** @param {Decoded} stored */
function value(stored) {
  return stored.value ? message(stored.value) : el("i", {}, "the game cannot read it");
}
