// The generic viewer: a client for any game, which knows only what the schema tells it.

import { Connector, LoginRefused } from "/client/index.js";

import { runCallForm } from "./call-form.js";
import { find, write } from "./dom.js";
import { runEventLog } from "./event-log.js";
import { Inspector } from "./inspector.js";
import { MapView } from "./map-view.js";
import { steerByKeys } from "./steering.js";

/** @typedef {import("/client/index.js").Client} Client */

/** Kept for the tab, so that a reload returns to the same guest and another tab is another player. */
const GUEST_KEY = "evershard-viewer:guest";
const REFRESH_MS = 200;

const door = find("main", "door");
const inside = find("main", "inside");
const doorMessage = find("p", "door-message");
const connector = new Connector(location.origin);

/** @returns {Promise<Client>} */
async function playAsGuest() {
  const key = sessionStorage.getItem(GUEST_KEY) ?? undefined;
  try {
    return await connector.play({ guest: true, key, onKey: (fresh) => sessionStorage.setItem(GUEST_KEY, fresh) });
  } catch (error) {
    if (!(key && error instanceof LoginRefused && error.reason === "wrong_credentials")) throw error;
    // The server has a new database.
    sessionStorage.removeItem(GUEST_KEY);
    return playAsGuest();
  }
}

/** @param {() => Promise<Client>} connect */
async function visit(connect) {
  door.inert = true;
  write(doorMessage, "Connecting…");
  try {
    const { reason, message } = await watch(await connect());
    write(doorMessage, `Closed (${reason})${message ? `: ${message}` : ""}`);
  } catch (error) {
    write(doorMessage, error instanceof Error ? error.message : String(error));
  }
  door.inert = false;
}

/**
 * Resolves to why the connection ended.
 * @param {Client} client
 */
async function watch(client) {
  const visiting = new AbortController();
  const { signal } = visiting;
  [door.hidden, inside.hidden] = [true, false];
  const inspector = new Inspector(client, signal);
  const map = new MapView(client, inspector, signal);
  steerByKeys(client, map.canvas, signal);
  runCallForm(client, signal);
  runEventLog(client);
  // However it ends, the door says so.
  find("button", "log-out").addEventListener("click", () => client.logOut().catch(() => {}), { signal });
  map.canvas.focus();

  const timer = setInterval(() => {
    showHeader(client);
    inspector.refresh();
  }, REFRESH_MS);
  requestAnimationFrame(function frame() {
    if (signal.aborted) return;
    requestAnimationFrame(frame);
    map.draw();
  });

  const closed = await client.closed;
  clearInterval(timer);
  visiting.abort();
  [door.hidden, inside.hidden] = [false, true];
  return closed;
}

/** @param {Client} client */
function showHeader({ view, status, stats }) {
  const down = `${(stats.bytesReceivedPerSecond / 1000).toFixed(1)} kB/s`;
  write(find("h1", "place"), `${view.map} (world ${view.world})`);
  write(find("p", "status"), status === "playing" ? "" : `${status}…`);
  write(find("p", "link"), `tick ${view.tick} · ${Math.round(stats.roundTripMs)} ms · ${down} · ${stats.transport}`);
}

find("button", "guest").addEventListener("click", () => visit(playAsGuest));
find("form", "sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = new FormData(find("form", "sign-in"));
  const [account, password] = [String(form.get("account")), String(form.get("password"))];
  visit(() => connector.play({ account, password, register: form.has("register") }));
});
