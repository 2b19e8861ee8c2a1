// Finding a player, and sending one away.

import { announce, ban, kick, unban } from "../actions/moderation.js";
import { isNotFound } from "../api/client.js";
import { poll } from "../api/polling.js";
import { el, render } from "../widgets/dom.js";
import { count, counted } from "../widgets/format.js";
import { badge, identifier, pageHeader, panel, playersText, problemLine, rowButton, searchBox } from "../widgets/parts.js";
import { table } from "../widgets/table.js";

/** @import { Player, Trace } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */
/** @typedef {Player & Partial<Trace>} Row */

/** The listing costs the store and the directory something for every player. */
const LISTING_PAUSE_MS = 3000;
const byName = new Intl.Collator("en", { numeric: true });

/** @param {Context} context */
export function playersView({ api, cluster, signal }) {
  const [summary, listingProblem, searchProblem] = [el("span"), problemLine(), problemLine()];
  /** @type {Player[] | null} */
  let inWorlds = null;
  /**
   * The account whose name was typed in full, which need not be in a world.
   * @type {{ name: string, player: Trace | null }}
   */
  let exact = { name: "", player: null };

  const search = searchBox("Find a player", () => {
    show();
    findAgain();
  });
  const players = table("Players", (/** @type {Row} */ player) => player.account, [
    { title: "Name", cell: ({ name }) => el("b", {}, playersText(name)) },
    { title: "State", cell: state },
    { title: "World", cell: worldLink },
    { title: "Account", cell: ({ account }) => identifier(account) },
    { title: "Game", cell: ({ game }) => identifier(game) },
    { title: "Actions", kind: "actions", cell: actions },
  ]);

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
    const player = await api.player(name).catch((error) => (isNotFound(error) ? null : Promise.reject(error)));
    exact = { name, player };
    show();
  });

  function show() {
    const typed = search.value.trim();
    const named = exact.name === typed ? exact.player : null;
    if (!inWorlds && !named) return;
    const matching = (inWorlds ?? []).filter(
      ({ name, account }) => account !== named?.account && name.toLowerCase().includes(typed.toLowerCase()),
    );
    matching.sort((one, other) => byName.compare(one.name, other.name));
    players.show(named ? [named, ...matching] : matching, typed ? "Nobody has that name." : "Nobody is in a world.");
  }

  /** @param {Row} player */
  function worldLink({ world, character }) {
    if (!world) return identifier(null);
    const map = cluster.worlds.find(({ id }) => id === world)?.map;
    const href = ["#/worlds", world, character].filter(Boolean).join("/");
    return el("a", { href }, map ? `${map}, world ${world}` : `world ${world}`);
  }

  /** @param {Row} player */
  function actions({ name, world, ban: reason }) {
    /** @type {(text: string, act: typeof kick, style?: string) => HTMLElement} */
    const button = (text, act, style) => rowButton(text, name, () => act(api, name).then(listAgain).then(findAgain), style);
    if (reason != null) return button("Unban", unban);
    return [world && button("Kick", kick, "cautious"), button("Ban", ban, "cautious")];
  }

  return [
    pageHeader("Players", summary, el("button", { type: "button", click: () => announce(api) }, "Announce")),
    panel("Characters", [search], listingProblem.element, searchProblem.element, players.element),
  ];
}

/** @param {Row} player */
function state({ online, world, ban }) {
  if (ban != null) return [badge("bad", "Banned"), " ", playersText(ban)];
  if (online) return badge("good", "Connected");
  return world ? badge("warning", "No connection") : badge("quiet", "Offline");
}
