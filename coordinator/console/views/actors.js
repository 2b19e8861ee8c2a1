// The loaded actors, one's state, and the letters that were set aside.

import { poll } from "../api/polling.js";
import { askFirst } from "../widgets/dialog.js";
import { el, render } from "../widgets/dom.js";
import { count, counted, moment } from "../widgets/format.js";
import { badge, identifier, pageHeader, panel, playersText, problemLine, rowButton, searchBox } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { entry, fields, message } from "../widgets/values.js";

/** @import { Actor, DeadLetter } from "../api/rows.js" */
/** @import { Context } from "./shell.js" */

/** The listing costs every space something for each of its actors. */
const LISTING_PAUSE_MS = 3000;
const STATE_PAUSE_MS = 1000;
const RESOLUTIONS = [
  { action: "retry", verb: "Retry", consequence: "It goes into its reader's mailbox again." },
  { action: "return", verb: "Return", consequence: "It goes back to its sender." },
  { action: "discard", verb: "Discard", consequence: "It is deleted, with whatever it carries.", destructive: true },
];

/** @type {(actor: { kind: string, key: string }) => string} */
const addressOf = ({ kind, key }) => `${kind}/${key}`;

/** @param {Context} context */
export function actorsView({ api, signal }) {
  const [summary, listingProblem, stateProblem] = [el("span"), problemLine(), problemLine()];
  const [title, state] = [el("b"), el("dl")];
  const statePanel = panel("State", [title], stateProblem.element, el("div", { class: "components stored" }, state));
  statePanel.hidden = true;
  /** @type {Actor[]} */
  let loaded = [];
  /** @type {Actor | undefined} */
  let chosen;

  const search = searchBox("Find an actor", show);
  const actors = table("Actors", (/** @type {Actor} */ it) => addressOf(it), [
    { title: "Kind", cell: ({ kind }) => kind },
    { title: "Key", cell: ({ key }) => el("b", {}, playersText(key)) },
    { title: "State", cell: ({ asleep }) => (asleep ? badge("quiet", "Asleep") : badge("good", "Awake")) },
    { title: "World", cell: ({ world }) => identifier(world) },
    { title: "Space", cell: ({ space }) => identifier(space) },
    { title: "Actions", kind: "actions", cell: (it) => rowButton("Show", addressOf(it), () => choose(it)) },
  ]);
  const letters = table("Letters set aside", (/** @type {DeadLetter} */ it) => it.id, [
    { title: "Sent", cell: (it) => moment(it.sent_at) },
    { title: "Letter", cell: (it) => el("code", {}, it.letter) },
    { title: "Value", cell: (it) => (it.value ? message(it.value) : el("i", {}, "the game cannot read it")) },
    { title: "From", cell: (it) => playersText(it.from ?? "the server") },
    { title: "To", cell: (it) => playersText(it.to) },
    { title: "Problem", cell: (it) => playersText(it.problem) },
    { title: "Actions", kind: "actions", cell: resolutions },
  ]);

  const listAgain = poll({ signal, pause: LISTING_PAUSE_MS, report: listingProblem.report }, async () => {
    loaded = await api.actors();
    const awake = loaded.filter(({ asleep }) => !asleep).length;
    render(summary, `${counted(loaded.length, "actor")} loaded, ${count(awake)} awake`);
    show();
    letters.show(await api.deadLetters(), "No letter has been set aside.");
  });
  const readAgain = poll({ signal, pause: STATE_PAUSE_MS, report: stateProblem.report }, async () => {
    const asked = chosen;
    const found = asked && (await api.actor(asked.kind, asked.key));
    if (!found || asked !== chosen) return;
    render(
      state,
      ...Object.entries(found.state).map(([name, value]) => entry(name, ...fields(value))),
      ...found.omitted.map((name) => entry(name, el("i", {}, "too large to show"))),
    );
  });

  function show() {
    const typed = search.value.trim().toLowerCase();
    const matching = loaded.filter((actor) => addressOf(actor).toLowerCase().includes(typed));
    actors.show(matching, typed ? "No loaded actor has that address." : "No actor is loaded.");
  }

  /** @param {Actor} actor */
  function choose(actor) {
    chosen = actor;
    render(title, playersText(addressOf(actor)));
    render(state);
    statePanel.hidden = false;
    statePanel.scrollIntoView({ block: "nearest" });
    readAgain();
  }

  /** @param {DeadLetter} letter */
  function resolutions({ id }) {
    return RESOLUTIONS.map(({ action, ...question }) => {
      const change = () => api.resolveDeadLetter(id, action).then(() => `Letter ${id} is no longer set aside.`);
      const click = () => askFirst({ title: `${question.verb} letter ${id}?`, ...question, change }).then(listAgain);
      return rowButton(question.verb, `letter ${id}`, click, question.destructive ? "cautious" : "");
    });
  }

  return [
    pageHeader("Actors", summary),
    listingProblem.element,
    statePanel,
    panel("Loaded", [search], actors.element),
    panel("Letters set aside", [], letters.element),
  ];
}
