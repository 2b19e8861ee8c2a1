// The dialog for friends, the party and the guild, and the way into a duel.

import { CallFailed } from "/client/index.js";

import { element, onSubmit, show, withText } from "../elements.js";
import { accepts } from "../ships.js";
import { credits, sentence } from "../wording.js";

/** @import { Contact, GuildRoster } from "/client/index.js" */
/** @typedef {Record<string, false | (() => unknown)>} Actions By their buttons' labels. */
/** @typedef {{ name: string, note: string, isOnline?: boolean, actions: Actions }} Row */

const ROSTER_INTERVAL_MS = 3000;
const SEARCH_NOTES = {
  IDLE: "",
  GATHERING: "Signing your party up…",
  WAITING: "Looking for opponents…",
  FOUND: "Opponents found…",
  TRAVELLING: "On the way to the wreck…",
  PLAYING: "The duel is on.",
};

/**
 * @param {import("../ships.js").Client} client
 * @param {AbortSignal} signal
 */
export function runSocial(client, signal) {
  const { friends, party, guild, matchmaker } = client;
  const dialog = element("social", HTMLDialogElement);
  const opener = element("open-social", HTMLElement);
  const [pilot, guildName, amount] = ["social-pilot", "guild-name", "bank-amount"].map((id) => element(id, HTMLInputElement));
  const isMe = (/** @type {Contact} */ { id }) => String(id) === client.view.me;
  /** @type {GuildRoster | undefined} */
  let roster;

  /**
   * @param {() => unknown} request
   * @param {string} [done]
   */
  async function attempt(request, done = "") {
    show("social-message", "");
    try {
      await request();
      if (done) show("social-message", done);
    } catch (error) {
      const isRefused = error instanceof CallFailed && error.reason === "refused";
      show("social-message", isRefused ? sentence(error.message) : "No answer came. Look before you try again.");
    }
    await readRoster();
  }

  async function readRoster() {
    if (!dialog.open) return;
    roster = guild.status.name ? await guild.roster().catch(() => roster) : undefined;
    refresh();
  }

  /**
   * Rows are kept while they say the same, so that a button keeps the focus.
   * @param {string} id
   * @param {Row[]} rows
   */
  function list(id, rows) {
    const target = element(id, HTMLElement);
    const shown = JSON.stringify(rows, (_, value) => (typeof value === "function" ? true : value));
    if (target.dataset.shown === shown) return;
    target.dataset.shown = shown;
    target.replaceChildren();
    for (const { name, note, isOnline, actions } of rows) {
      const row = target.appendChild(document.createElement("li"));
      row.classList.toggle("online", Boolean(isOnline));
      row.append(withText("bdi", name), withText("span", note));
      for (const [label, action] of Object.entries(actions)) {
        if (!action) continue;
        const button = row.appendChild(withText("button", label));
        button.ariaLabel = `${label} ${name}`;
        button.addEventListener("click", () => attempt(action));
      }
    }
  }

  /**
   * @param {Contact} contact
   * @param {string} role
   * @param {Actions} actions
   * @returns {Row}
   */
  function present({ name, online, map }, role, actions) {
    return { name, note: [role, online ? map : "offline"].filter(Boolean).join(" · "), isOnline: online, actions };
  }

  function showFriends() {
    const { incoming, outgoing, blocked, friends: all } = friends.status;
    const remove = (/** @type {string} */ name) => () => friends.remove(name);
    list("friend-list", [
      ...incoming.map(({ name }) => ({ name, note: "asks you", actions: { Accept: () => friends.add(name), Decline: remove(name) } })),
      ...all.map((it) => present(it, "", { Remove: remove(it.name) })),
      ...outgoing.map(({ name }) => ({ name, note: "asked", actions: { Withdraw: remove(name) } })),
      ...blocked.map(({ name }) => ({ name, note: "blocked", actions: { Unblock: () => friends.unblock(name) } })),
    ]);
  }

  function showParty() {
    const { members, leader, invited_by: inviters } = party.status;
    const isLeader = String(leader) === client.view.me;
    /** @type {(member: Contact) => Actions} */
    const actions = (it) =>
      isMe(it)
        ? { Leave: () => party.leave() }
        : { Promote: isLeader && (() => party.promote(it.name)), Kick: isLeader && (() => party.kick(it.name)) };
    list("party-list", [
      ...inviters.map(({ name }) => ({
        name,
        note: "invites you",
        actions: { Accept: () => party.accept(name), Decline: () => party.decline(name) },
      })),
      ...members.map((it) => present(it, it.id === leader ? "leader" : "", actions(it))),
    ]);
    const { stage, problem } = matchmaker.status;
    show("search-note", [problem && sentence(problem), SEARCH_NOTES[stage]].join(" ").trim());
    show("search", isSearching() ? "Stop looking" : "Find a duel");
  }

  function showGuild() {
    const { name, rank, officer, invitations } = guild.status;
    const bank = client.view.entity(client.view.me)?.components.GuildBank;
    show("guild-title", name || "Guild");
    show("bank-credits", bank ? `${credits(bank.credits)} in the bank` : "");
    element("find-guild", HTMLElement).hidden = Boolean(name);
    element("bank", HTMLElement).hidden = !bank;
    const { ranks = [], members = [] } = (name && roster) || {};
    /** @type {(member: GuildRoster["members"][0]) => Actions} */
    const actions = ({ contact, rank: theirs }) => {
      const [own, level] = [ranks.indexOf(rank), ranks.indexOf(theirs)];
      const mayPromote = officer && (own === 0 || level > own + 1);
      if (isMe(contact)) return { Leave: () => guild.leave() };
      return {
        [level === 1 ? "Hand over" : "Promote"]: mayPromote && (() => guild.setRank(contact.name, ranks[level - 1])),
        Kick: officer && level > own && (() => guild.kick(contact.name)),
      };
    };
    list("guild-list", [
      ...invitations.map(({ guild: inviting, from }) => ({
        name: inviting,
        note: `${from.name} invites you`,
        actions: { Accept: () => guild.join(inviting), Decline: () => guild.decline(inviting) },
      })),
      ...members.map((it) => present(it.contact, it.rank, actions(it))),
    ]);
  }

  function isSearching() {
    return !["IDLE", "PLAYING"].includes(matchmaker.status.stage);
  }

  function refresh() {
    const waiting = friends.status.incoming.length + party.status.invited_by.length + guild.status.invitations.length;
    opener.hidden = !["FriendRequest", "PartyRequest", "GuildRequest"].some((name) => accepts(client, name));
    show("open-social", waiting ? `Friends (${waiting} new)` : "Friends");
    [showFriends, showParty, showGuild].forEach((draw) => draw());
  }

  /** @param {string} name */
  async function bank(name) {
    const outcome = await client.call(name, { credits: amount.valueAsNumber });
    if (outcome.status === "refused") throw new CallFailed("refused", outcome.message);
  }

  /**
   * @param {string} id
   * @param {HTMLInputElement | null} field
   * @param {() => unknown} request
   * @param {string} [done]
   */
  function onClick(id, field, request, done) {
    const click = () => (field?.reportValidity() ?? true) && attempt(request, done);
    element(id, HTMLElement).addEventListener("click", click, { signal });
  }

  function open() {
    show("social-message", "");
    // Or closing would give it the focus back, and Space would open the dialog instead of firing.
    opener.blur();
    dialog.showModal();
    void readRoster();
  }

  onSubmit("find-pilot", () => attempt(() => friends.add(pilot.value)), signal);
  onClick("invite-to-party", pilot, () => party.invite(pilot.value), "Invited to your party.");
  onClick("invite-to-guild", pilot, () => guild.invite(pilot.value), "Invited to your guild.");
  onClick("block", pilot, () => friends.block(pilot.value));
  onSubmit("find-guild", () => attempt(() => guild.join(guildName.value)), signal);
  onClick("create-guild", guildName, () => guild.create(guildName.value, { open: true }));
  onSubmit("bank", () => attempt(() => bank("Deposit")), signal);
  onClick("withdraw", amount, () => bank("Withdraw"));
  const search = () => matchmaker.enter(party.status.members.length > 1 ? "pairs" : "duel");
  onClick("search", null, () => (isSearching() ? matchmaker.cancel() : search()));

  // These come only once they are saved.
  client.on("rpc", ({ name, value }) => {
    if (name === "Deposited") show("social-message", value.credits ? `You deposited ${credits(value.credits)}.` : "It came back.");
    if (name === "Withdrew") show("social-message", value.credits ? `You withdrew ${credits(value.credits)}.` : "The bank has too little.");
  });
  client.on("changed", ({ name }) => /Status$|^GuildBank$/.test(name) && refresh());
  client.on("removed", ({ name }) => name === "GuildBank" && refresh());
  client.on("schema", refresh);
  client.on("entered", refresh);
  // As when a duel begins.
  client.on("left", () => dialog.close());
  opener.addEventListener("click", open, { signal });
  const timer = setInterval(readRoster, ROSTER_INTERVAL_MS);
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    dialog.close();
  });
  refresh();
}
