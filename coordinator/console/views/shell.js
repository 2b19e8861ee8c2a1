// The frame round every view, and which view an address stands for.

import { Cluster } from "../api/cluster.js";
import { el, render } from "../widgets/dom.js";
import { badge, problemLine } from "../widgets/parts.js";
import { characterView } from "./character.js";
import { actorsView } from "./actors.js";
import { nodesView } from "./nodes.js";
import { operatorsView } from "./operators.js";
import { playersView } from "./players.js";
import { pluginsView } from "./plugins.js";
import { regionsView } from "./regions.js";
import { worldView } from "./world.js";
import { worldsView } from "./worlds.js";

/** @import { Api } from "../api/client.js" */
/**
 * @typedef {{ api: Api, cluster: Cluster, signal: AbortSignal, isPaused?: () => boolean }} Context
 * `signal` aborts when the view is left, and `isPaused` holds while its world is not running.
 */

const SECTIONS = [
  { title: "Worlds", address: "#/worlds", view: worldsView },
  { title: "Actors", address: "#/actors", view: actorsView },
  { title: "Players", address: "#/players", view: playersView },
  { title: "Plugins", address: "#/plugins", view: pluginsView },
  { title: "Nodes", address: "#/nodes", view: nodesView },
  { title: "Operators", address: "#/operators", view: operatorsView },
];
const WORLD_ADDRESS = /^#\/worlds\/(\d+)(?:\/(\d+))?$/;

/**
 * @param {HTMLElement} screen
 * @param {{ api: Api, signal: AbortSignal, signOut: () => void }} session
 */
export function shell(screen, { api, signal, signOut }) {
  const health = el("a", { href: "#/nodes", class: "health" });
  const operator = el("span", { class: "qualifier" });
  const outage = problemLine();
  const content = el("div", { class: "view" });
  const cluster = new Cluster(api, signal, (problem) => {
    outage.report(problem && `${problem}. What is shown may be out of date.`);
    render(health, problem ? badge("bad", "Not live") : healthBadge(cluster));
  });
  const links = SECTIONS.map(({ title, address }) => el("a", { href: address }, title));
  const bar = el(
    "header",
    { class: "bar" },
    el("span", { class: "brand" }, el("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Evershard"),
    el("nav", { "aria-label": "Sections" }, ...links),
    health,
    operator,
    el("button", { type: "button", class: "small", click: () => signOut() }, "Sign out"),
  );
  screen.replaceChildren(bar, el("main", {}, outage.element, content));
  // A failure shows in the line about outages.
  api.ownOperator().then(({ name, read_only }) => render(operator, name, read_only && " (read-only)"), () => {});

  let visit = new AbortController();
  function navigate() {
    visit.abort();
    visit = new AbortController();
    const context = { api, cluster, signal: AbortSignal.any([signal, visit.signal]) };
    const [, world, entity] = WORLD_ADDRESS.exec(location.hash) ?? [];
    const [character, map] = ["players", "maps"].map(nameInAddress);
    const section = SECTIONS.find(({ address }) => address === (character ? "#/players" : location.hash)) ?? SECTIONS[0];
    links.forEach((link) => (link.ariaCurrent = link.hash === section.address ? "page" : null));
    document.title = `${world ? `World ${world}` : (character ?? map ?? section.title)} · Evershard console`;
    document.querySelector("dialog")?.close();
    if (world) content.replaceChildren(...worldView(context, world, entity));
    else if (map) content.replaceChildren(...regionsView(context, map));
    else content.replaceChildren(...(character ? characterView(context, character) : section.view(context)));
    content.querySelector("h1")?.focus();
    scrollTo(0, 0);
  }
  addEventListener("hashchange", navigate, { signal });
  navigate();
}

/** @param {string} kind the part of the address before it */
function nameInAddress(kind) {
  const [, encoded] = new RegExp(`^#/${kind}/(.+)$`).exec(location.hash) ?? [];
  try {
    return encoded && decodeURIComponent(encoded);
  } catch {
    return encoded;
  }
}

/** @param {Cluster} cluster */
function healthBadge(cluster) {
  const [nodes, gone] = [cluster.nodes.filter((node) => !cluster.isDrained(node)), cluster.gone];
  const serving = new Set(nodes.filter((node) => !node.draining).map((node) => node.role));
  const missing = /** @type {const} */ (["dbmgr", "space", "game", "login"]).find((role) => !serving.has(role));
  const failing = nodes.filter((node) => node.failing).length;
  const lost = gone.filter((node) => !node.draining).length;
  if (missing) return badge("bad", `No ${missing} is serving`);
  if (failing > 0) return badge("bad", `${failing} failing`);
  if (lost > 0) return badge("warning", `${lost} gone lately`);
  const draining = nodes.filter((node) => node.draining).length;
  return draining > 0 ? badge("warning", `${draining} draining`) : badge("good", `${nodes.length} nodes healthy`);
}
