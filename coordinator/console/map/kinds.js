// The console knows no game, so it tells entities apart by which components they have.

/** @import { Entity } from "../api/rows.js" */

export const CHARACTER = "Character";
/** Evershard's own, which say nothing of what an entity is. */
export const PLAIN = new Set(["Facing", "Goal", "Name", "Online", "Owner", "Path", "Position", "Speed", "Steering", "Timers"]);

/** @param {Entity} entity */
export function kindOf({ character, components }) {
  return character ? CHARACTER : components.filter((name) => !PLAIN.has(name)).join(" + ") || "Entity";
}
