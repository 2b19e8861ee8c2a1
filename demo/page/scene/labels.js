// Writing on the scene. It is drawn in pixels, so that it is the same size on every screen.

import { FULL_HULL, colourOf, nameOf } from "../ships.js";
import { PORTAL_HUE, fillPolygon } from "./sprites.js";

/** @typedef {import("./camera.js").Camera} Camera */
/** @typedef {import("./camera.js").Point} Point */

const BAR_PIXELS = 32;
/** How far out a far portal's pointer is, as a part of the way to the screen's edge. */
const POINTER_REACH = { x: 0.72, y: 0.5 };

/**
 * @param {Camera} camera
 * @param {import("../ships.js").Entity} ship
 * @param {Point} at
 * @param {number} hue
 */
export function labelShip(camera, ship, at, hue) {
  const pen = camera.inPixels();
  const { x, y } = camera.pixelOf(at);
  const { Team, Hull } = ship.components;
  const clear = camera.pixelsPerTile * 0.85;
  write(pen, nameOf(ship), x, y - clear - 4, colourOf(hue), 12);
  if (Team) write(pen, Team.name, x, y - clear - 17, "#93a3c7", 10);
  if (Hull && Hull.hp < FULL_HULL) {
    pen.fillStyle = "#ffffff30";
    pen.fillRect(x - BAR_PIXELS / 2, y + clear, BAR_PIXELS, 3);
    pen.fillStyle = Hull.hp > FULL_HULL / 3 ? "#7dffc8" : "#ff7b72";
    pen.fillRect(x - BAR_PIXELS / 2, y + clear, (BAR_PIXELS * Hull.hp) / FULL_HULL, 3);
  }
}

/**
 * Names where a portal leads: under it, or beside an arrow if it is off the screen.
 * @param {Camera} camera
 * @param {Point} centre
 * @param {{ height: number, destMap: string }} portal
 */
export function labelPortal(camera, centre, { height, destMap }) {
  const pen = camera.inPixels();
  const [text, colour] = [destMap.toUpperCase(), colourOf(PORTAL_HUE)];
  const { x, y } = camera.pixelOf(centre);
  if (camera.shows(centre, 0)) {
    write(pen, text, x, y + (height / 2) * camera.pixelsPerTile + 16, colour, 12);
    return;
  }
  const [middleX, middleY] = [camera.width / 2, camera.height / 2];
  const [dx, dy] = [x - middleX, y - middleY];
  const part = 1 / Math.hypot(dx / (middleX * POINTER_REACH.x), dy / (middleY * POINTER_REACH.y));
  pen.translate(middleX + dx * part, middleY + dy * part);
  write(pen, text, 0, dy > 0 ? -16 : 18, colour, 10);
  pen.rotate(Math.atan2(dy, dx));
  fillPolygon(pen, colour, [7, 0, -5, 6, -2, 0, -5, -6]);
}

/** @type {(pen: CanvasRenderingContext2D, text: string, x: number, y: number, colour: string, size: number) => void} */
function write(pen, text, x, y, colour, size) {
  pen.font = `600 ${size}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillStyle = "#050813";
  pen.fillText(text, x + 1, y + 1);
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}
