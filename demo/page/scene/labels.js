// Writing on the scene. It is drawn in pixels, so that it is the same size on every screen.

import { FULL_HULL, colourOf, hueOf, nameOf, opacityAt } from "../ships.js";
import { LOCKED_HUE, PORTAL_HUE, fillPolygon } from "./sprites.js";

/** @typedef {import("./camera.js").Camera} Camera */
/** @typedef {import("./camera.js").Point} Point */

const BAR_PIXELS = 32;
const LETTER_PIXELS = 7.5;
const LINE_PIXELS = 13;
/** How far out a far portal's pointer is, as a part of the way to the screen's edge. */
const POINTER_REACH = { x: 0.72, y: 0.5 };

/**
 * Leaves out a name that would cover an earlier one.
 * @param {Camera} camera
 * @param {import("../ships.js").Client} client
 * @param {{ entity: import("../ships.js").Entity, pose: Point }[]} ships
 */
export function labelShips(camera, client, ships) {
  const pen = camera.inPixels();
  const clear = camera.pixelsPerTile * 0.85;
  /** @type {{ x: number, y: number, half: number }[]} */
  const taken = [];
  for (const { entity, pose } of ships) {
    const { x, y } = camera.pixelOf(pose);
    pen.globalAlpha = opacityAt(client, pose.y);
    const { Team, Hull } = entity.components;
    if (Hull && Hull.hp < FULL_HULL) drawHullBar(pen, x, y + clear, Hull.hp / FULL_HULL);
    const half = (nameOf(entity).length * LETTER_PIXELS) / 2;
    if (taken.some((it) => Math.abs(it.x - x) < it.half + half && Math.abs(it.y - y) < LINE_PIXELS)) continue;
    taken.push({ x, y, half });
    write(pen, nameOf(entity), x, y - clear - 4, colourOf(hueOf(client, entity)), 12);
    if (Team) write(pen, Team.name, x, y - clear - 4 - LINE_PIXELS, "#93a3c7", 10);
  }
}

/** @type {(pen: CanvasRenderingContext2D, x: number, y: number, share: number) => void} */
function drawHullBar(pen, x, y, share) {
  pen.fillStyle = "#ffffff30";
  pen.fillRect(x - BAR_PIXELS / 2, y, BAR_PIXELS, 3);
  pen.fillStyle = share > 1 / 3 ? "#7dffc8" : "#ff7b72";
  pen.fillRect(x - BAR_PIXELS / 2, y, BAR_PIXELS * share, 3);
}

/**
 * @param {Camera} camera
 * @param {Point} centre
 * @param {boolean} isOpen
 */
export function labelDoor(camera, centre, isOpen) {
  const [pen, { x, y }] = [camera.inPixels(), camera.pixelOf(centre)];
  write(pen, "REPAIR BAY", x, y - 2.5 * camera.pixelsPerTile, "#93a3c7", 12);
  if (!isOpen) write(pen, "LOCKED: BRING A DRONE", x, y, colourOf(LOCKED_HUE), 10);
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
