// The leaderboard of asteroid kills, and the player's achievement.

import { element, show, withText } from "../elements.js";
import { accepts, achievementsOf } from "../ships.js";

const BOARD = "asteroid_kills";
const LEADERS = 3;
// Every read costs the store, so the page asks soon after something happens, and then less and less often.
const FIRST_REFRESH_MS = 2000;
const LAST_REFRESH_MS = 30_000;

/** @typedef {{ rank: number, character: number, name: string, score: number }} Standing */

/**
 * @param {import("../ships.js").Client} client
 * @param {AbortSignal} signal
 */
export function runFame(client, signal) {
  /** @type {Record<"leaders" | "own", Standing[]>} */
  const known = { leaders: [], own: [] };
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  function ask() {
    // An operator can have the plugin out.
    const isRunning = accepts(client, "ShowStandings");
    element("fame", HTMLElement).hidden = !isRunning;
    if (!isRunning || document.hidden || client.status !== "playing") return;
    client.call("ShowStandings", { board: BOARD, count: LEADERS });
    client.call("ShowStandings", { board: BOARD, count: 1, around_me: true });
  }

  /** @param {number} delay */
  function askAfter(delay) {
    clearTimeout(timer);
    if (signal.aborted) return;
    timer = setTimeout(() => {
      ask();
      askAfter(Math.min(2 * delay, LAST_REFRESH_MS));
    }, delay);
  }

  function follow() {
    showAchievement();
    askAfter(FIRST_REFRESH_MS);
  }

  function showStandings() {
    const isLeader = (/** @type {Standing} */ own) => known.leaders.some((row) => row.character === own.character);
    const rows = [...known.leaders, ...known.own.filter((own) => !isLeader(own))].map(({ rank, character, name, score }) => {
      const row = document.createElement("li");
      row.classList.toggle("own", String(character) === client.view.me);
      row.append(withText("span", `${rank}.`), withText("bdi", name), withText("span", String(score)));
      return row;
    });
    element("standings", HTMLElement).replaceChildren(...rows);
  }

  function showAchievement() {
    const [first] = achievementsOf(client);
    show("achievement", first ? `${first.unlocked ? "★" : "☆"} ${first.name} ${first.progress}/${first.goal}` : "");
    element("achievement", HTMLElement).classList.toggle("unlocked", Boolean(first?.unlocked));
  }

  client.on("rpc", ({ name, value }) => {
    if (name !== "Standings" || value.error) return;
    known[value.around_me ? "own" : "leaders"] = value.rows;
    showStandings();
  });
  client.on("changed", ({ name }) => name === "Achievements" && follow());
  client.on("entered", follow);
  document.addEventListener("visibilitychange", follow, { signal });
  showStandings();
  follow();
  ask();
  signal.addEventListener("abort", () => clearTimeout(timer));
}
