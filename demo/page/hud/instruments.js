// The figures round the edge of the screen: the ship, the sector and the link.

import { element, show, withText } from "../elements.js";
import { FULL_HULL, colourOf, contacts, hueOf, nameOf } from "../ships.js";

const REFRESH_MS = 200;
const CONTACTS_LISTED = 5;

/**
 * @param {import("../ships.js").Client} client
 * @param {AbortSignal} signal
 */
export function runInstruments(client, signal) {
  function refresh() {
    showShip(client);
    showSector(client);
    showLink(client);
  }
  refresh();
  const timer = setInterval(refresh, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** @param {import("../ships.js").Client} client */
function showShip({ view }) {
  const me = view.entity(view.me);
  if (!me) return;
  // Any of these is missing while an operator has its plugin out.
  const { Hull, Wallet, Team } = me.components;
  show("ship-name", nameOf(me));
  show("credits", Wallet?.credits.toLocaleString() ?? "–");
  show("team", Team?.name ?? "–");
  element("hull", HTMLMeterElement).value = Hull?.hp ?? FULL_HULL;
}

/** @param {import("../ships.js").Client} client */
function showSector(client) {
  const here = client.pose(client.view.me);
  show("map-name", client.view.map);
  show("position", here ? coordinates(here) : "");
  const nearest = contacts(client).slice(0, CONTACTS_LISTED);
  const rows = nearest.map(({ ship, pose }) => {
    const row = document.createElement("li");
    row.style.color = colourOf(hueOf(client, ship));
    row.append(withText("bdi", nameOf(ship)), withText("span", coordinates(pose)));
    return row;
  });
  element("contacts", HTMLElement).replaceChildren(...rows);
}

/** @param {import("../ships.js").Client} client */
function showLink({ stats }) {
  const kilobytes = (/** @type {number} */ bytes) => (bytes / 1000).toFixed(1);
  const transport = stats.transport === "webtransport" ? "WebTransport" : "WebSocket";
  const rates = `↓ ${kilobytes(stats.bytesReceivedPerSecond)} ↑ ${kilobytes(stats.bytesSentPerSecond)} kB/s`;
  show("ping", `${Math.round(stats.roundTripMs)} ms`);
  show("traffic", ` · ${rates} · ${transport}`);
}

/** @param {{ x: number, z: number }} point */
function coordinates({ x, z }) {
  return `${x.toFixed(1)}, ${z.toFixed(1)}`;
}
