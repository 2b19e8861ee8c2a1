// What everything that walks asks, whatever its map is made of.

import * as meshLegs from "../mesh/legs.js";
import { NavMesh } from "../mesh/mesh.js";
import * as meshSearch from "../mesh/search.js";
import * as meshSteering from "../mesh/steering.js";
import * as gridRoute from "./route.js";
import * as gridStep from "./step.js";

/** @import { Point } from "../types.js" */
/** @import { Grid } from "./grid.js" */

/** @typedef {Grid | NavMesh} Terrain */

/**
 * Each waypoint and the destination, or null if there is no route.
 * @type {(terrain: Terrain, from: Point, to: Point) => Point[] | null}
 */
export const findRoute = (terrain, from, to) =>
  terrain instanceof NavMesh ? meshSearch.findRoute(terrain, from, to) : gridRoute.findRoute(terrain, level(from), level(to));

/**
 * The waypoints to walk, or null if the server will refuse them.
 * @type {(terrain: Terrain, from: Point, waypoints: readonly Point[]) => Point[] | null}
 */
export const checkPath = (terrain, from, waypoints) =>
  terrain instanceof NavMesh ? meshLegs.checkPath(terrain, from, waypoints) : gridRoute.checkPath(terrain, level(from), waypoints);

/**
 * Moves `length` in `direction`, sliding along the walls that it meets.
 * @type {(terrain: Terrain, position: Point, direction: Point, length: number) => Point}
 */
export const steer = (terrain, position, direction, length) =>
  terrain instanceof NavMesh
    ? meshSteering.steer(terrain, position, direction, length)
    : gridStep.steer(terrain, level(position), direction, length);

/**
 * Without its height, which a grid ignores.
 * @type {(at: Point) => Point}
 */
const level = ({ x, z }) => ({ x, z });
