// Finding a player, and sending one away.

import { announce, ban, kick, unban } from "../actions/moderation.js";
import { characterAddress } from "../actions/support.js";
import { isNotFound } from "../api/client.js";
import { poll } from "../api/polling.js";
import { el, render } from "../widgets/dom.js";
import { count, counted } from "../widgets/format.js";
import { badge, identifier, pageHeader, panel, playersText, problemLine, rowButton, searchBox } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Ban, Player, Trace } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */
/** @typedef {Player & Partial<Trace> & { accountName?: string }} Row */

/** The listing costs the store and the directory something for every player. */
const LISTING_PAUSE_MS = 3000;
const byName = new Intl.Collator("en", { numeric: true });

/** @param {Context} context */
export function playersView({ api, cluster, signal }) {
  const [summary, listingProblem, searchProblem, bansProblem] = [el("span"), problemLine(), problemLine(), problemLine()];
  /** @type {Player[] | null} */
  let inWorlds = null;
  /**
   * The character and the account whose name was typed in full, which need not be in a world.
   * @type {{ name: string, players: Row[] }}
   */
  let exact = { name: "", players: [] };

  /** @type {Ban[] | null} */
  let banned = null;

  const search = searchBox("Find a player", () => {
    show();
    showBans();
    findAgain();
  });
  const players = table("Players", keyOf, [
    { title: "Name", cell: (player) => [nameLink(player), player.accountName && remark("of the account", player.accountName)] },
    { title: "State", cell: state },
    { title: "World", cell: worldLink },
    { title: "Account", cell: ({ account }) => identifier(account) },
    { title: "Game", cell: ({ game }) => identifier(game) },
    { title: "Actions", kind: "actions", cell: actions },
  ]);
  const bans = table("Bans", (/** @type {Ban} */ ban) => ban.account, [
    { title: "Name", cell: ({ name }) => el("b", {}, playersText(name)) },
    { title: "Account", cell: ({ account }) => identifier(account) },
    { title: "Reason", cell: ({ reason }) => playersText(reason) },
    { title: "Actions", kind: "actions", cell: (ban) => button("Lift ban", unban, ban) },
  ]);

  const listBansAgain = poll({ signal, pause: LISTING_PAUSE_MS, report: bansProblem.report }, async () => {
    banned = await api.bans();
    showBans();
  });
  const listAgain = poll({ signal, pause: LISTING_PAUSE_MS, report: listingProblem.report }, async () => {
    inWorlds = await api.players();
    const online = inWorlds.filter((player) => player.online).length;
    const totals = `${counted(inWorlds.length, "character")} in worlds, ${count(online)} connected`;
    render(summary, `${totals}. To find someone who is offline, type the whole name.`);
    show();
  });
  const findAgain = poll({ signal, pause: LISTING_PAUSE_MS, report: searchProblem.report }, async () => {
    const name = search.value.trim();
    if (!name) return;
    const find = (/** @type {"character" | "account"} */ kind) =>
      api.player(name, kind).catch((error) => (isNotFound(error) ? null : Promise.reject(error)));
    const [character, account] = await Promise.all([find("character"), find("account")]);
    const isAnother = account && account.account !== character?.account;
    exact = { name, players: [...(character ? [character] : []), ...(isAnother ? [{ ...account, accountName: name }] : [])] };
    show();
  });

  function show() {
    const typed = search.value.trim();
    const named = exact.name === typed ? exact.players : [];
    if (!inWorlds && named.length === 0) return;
    const matching = (inWorlds ?? []).filter(
      (player) => !named.map(keyOf).includes(keyOf(player)) && player.name.toLowerCase().includes(typed.toLowerCase()),
    );
    matching.sort((one, other) => byName.compare(one.name, other.name));
    players.show([...named, ...matching], typed ? "Nobody has that name." : "Nobody is in a world.");
  }

  function showBans() {
    const typed = search.value.trim().toLowerCase();
    const matching = banned?.filter(({ name, account }) => account === typed || name.toLowerCase().includes(typed));
    if (matching) bans.show(matching, typed ? "No ban has that name." : "Nobody is banned.");
  }

  /** @param {Row} player */
  function worldLink({ world, character }) {
    if (!world) return identifier(null);
    const map = cluster.worlds.find(({ id }) => id === world)?.map;
    const href = ["#/worlds", world, character].filter(Boolean).join("/");
    return el("a", { href }, map ? `${map}, world ${world}` : `world ${world}`);
  }

  /** @param {Row} player */
  function actions(player) {
    if (player.ban != null) return button("Unban", unban, player);
    return [player.world && button("Kick", kick, player, "cautious"), button("Ban", ban, player, "cautious")];
  }

  /**
   * @param {string} text
   * @param {typeof kick} act
   * @param {{ name: string, account: string }} subject
   * @param {string} [style]
   */
  function button(text, act, { name, account }, style) {
    const click = () => act(api, { name, account }).then(listAgain).then(findAgain).then(listBansAgain);
    return rowButton(text, name, click, style);
  }

  return [
    pageHeader("Players", summary, el("button", { type: "button", click: () => announce(api) }, "Announce")),
    panel("Characters", [search], listingProblem.element, searchProblem.element, players.element),
    panel("Bans", [], bansProblem.element, bans.element),
  ];
}

/** @param {Row} player */
function keyOf({ account, name }) {
  return `${account} ${name}`;
}

/** @param {Row} player whose account may have no character */
function nameLink({ name, character }) {
  return character === null ? el("b", {}, playersText(name)) : el("a", { href: characterAddress(name) }, playersText(name));
}

/** @type {(text: string, name: string) => HTMLElement} */
const remark = (text, name) => el("span", { class: "qualifier" }, ` ${text} `, playersText(name));

/** @param {Row} player */
function state({ name, online, world, ban, playing }) {
  if (ban != null) return [badge("bad", "Banned"), " ", playersText(ban)];
  if (playing && playing !== name) return [badge("quiet", "Offline"), remark("while its account plays", playing)];
  if (online) return badge("good", "Connected");
  return world ? badge("warning", "No connection") : badge("quiet", "Offline");
}
