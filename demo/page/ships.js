// What the game's components mean to the page. demo/proto/ships.proto declares them.

import { FloorPlan } from "/client/index.js";

/** @typedef {import("/client/index.js").Client} Client */
/** @typedef {import("/client/index.js").Entity} Entity */

export const FULL_HULL = 100;

const OTHER_DECK_OPACITY = 0.4;
const OWN_HUE = 190;
const LONER_HUE = 32;
const TEAM_HUES = [350, 320, 275, 55, 10, 95];

/**
 * @param {Entity} entity
 * @returns {"asteroid" | "door" | "drone" | "mine" | "shot" | "ship"}
 */
export function kindOf({ components }) {
  if (components.Asteroid) return "asteroid";
  if (components.Door) return "door";
  if (components.Drone) return "drone";
  if (components.Mine) return "mine";
  return components.Shot ? "shot" : "ship";
}

/**
 * @param {Entity | null | undefined} entity
 * @returns {string}
 */
export function nameOf(entity) {
  return entity?.components.Name?.name ?? "";
}

/**
 * One's own side is always blue, and every other team has a colour of its own.
 * @param {Client} client
 * @param {Entity} ship
 */
export function hueOf({ view }, ship) {
  const team = teamKey(ship);
  if (ship.id === view.me || (team && team === teamKey(view.entity(view.me)))) return OWN_HUE;
  return team ? TEAM_HUES[seedOf(team) % TEAM_HUES.length] : LONER_HUE;
}

/**
 * As `team_key` of demo/game/teams.rs: letter case and spacing do not count.
 * @param {Entity | null | undefined} ship
 * @returns {string | undefined}
 */
function teamKey(ship) {
  return ship?.components.Team?.name.replace(/\s+/g, " ").toUpperCase().toLowerCase();
}

/**
 * The ship that a drone follows, if that is in view.
 * @param {Client} client
 * @param {Entity} drone
 */
export function pilotOf({ view }, drone) {
  return view.entity(drone.components.Drone?.pilot ?? 0);
}

/**
 * Whether the world takes this call just now. An operator can remove the plugin that does.
 * @param {Client} client
 * @param {string} name
 */
export function accepts({ view }, name) {
  return view.schema.rpcs.some((rpc) => rpc.name === name && rpc.accepted);
}

/**
 * @param {Client} client
 * @returns {{ name: string, progress: number, goal: number, unlocked: boolean }[]}
 */
export function achievementsOf({ view }) {
  const all = view.entity(view.me)?.components.Achievements?.all ?? {};
  return Object.entries(all).map(([name, progress]) => ({ name, ...progress }));
}

/**
 * What is on another deck of the station is faint.
 * @param {Client} client
 * @param {number} [y]
 */
export function opacityAt(client, y) {
  const here = client.view.mesh && client.pose(client.view.me);
  return here && y !== undefined && FloorPlan.isOnAnotherStorey({ y }, here.y) ? OTHER_DECK_OPACITY : 1;
}

/** @param {number} hue */
export function colourOf(hue) {
  return `hsl(${hue} 95% 74%)`;
}

/**
 * The other pilots in view, nearest first.
 * @param {Client} client
 */
export function contacts(client) {
  const { entities, me } = client.view;
  const here = client.pose(me) ?? { x: 0, z: 0 };
  return [...entities.values()]
    .flatMap((ship) => {
      const pose = ship.id !== me && nameOf(ship) && client.pose(ship.id);
      return pose ? [{ ship, pose, distance: Math.hypot(pose.x - here.x, pose.z - here.z) }] : [];
    })
    .sort((one, other) => one.distance - other.distance);
}

/**
 * A number that is always the same for this text.
 * @param {string} text
 */
export function seedOf(text) {
  return [...text].reduce((seed, letter) => (Math.imul(seed, 31) + letter.charCodeAt(0)) >>> 0, 7);
}
