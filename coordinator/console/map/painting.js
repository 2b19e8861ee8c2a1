// Draws a world from above.

import { VIOLET } from "../widgets/palette.js";
import { Floors } from "./floors.js";

/** @import { Layout } from "../api/rows.js" */
/** @import { Camera } from "./camera.js" */

/**
 * @typedef {object} Mark An entity, where it is drawn.
 * @property {string} id
 * @property {string | null} name
 * @property {boolean} character
 * @property {string} colour
 * @property {number} x
 * @property {number} y
 * @property {number} z
 * @property {number} yaw
 */

/** @typedef {{ layout: Layout, walls: HTMLCanvasElement | null, floors?: Floors }} Ground */

const [VOID, FLOOR, RULE, TEXT] = ["#090d15", "#0f1725", "#8fb0ff14", "#dfe8f8"];
const WALL = [0x34, 0x44, 0x63, 0xff];
const MAX_LABELS = 60;
const LABEL_HEIGHT = 14;

/**
 * @param {Layout} layout
 * @returns {Ground} with the walls as an image of a pixel a tile
 */
export function prepareGround(layout) {
  if (layout.floors.length) return { layout, walls: null, floors: new Floors(layout.floors) };
  if (!layout.grid) return { layout, walls: null };
  const { width, height, blocked } = layout.grid;
  const [bits, image] = [atob(blocked), new ImageData(width, height)];
  for (let tile = 0; tile < width * height; tile++) {
    if (bits.charCodeAt(tile >> 3) & (1 << (tile & 7))) image.data.set(WALL, tile * 4);
  }
  const walls = Object.assign(document.createElement("canvas"), { width, height });
  walls.getContext("2d")?.putImageData(image, 0, 0);
  return { layout, walls };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Ground} ground
 */
export function paintGround(pen, camera, { layout, walls, floors }) {
  const { scale, width, height } = camera;
  const [left, top] = camera.toScreen({ x: 0, z: 0 });
  pen.fillStyle = VOID;
  pen.fillRect(0, 0, width, height);
  /** @type {[number, number, number, number]} */
  const floor = walls ? [left, top, walls.width * scale, walls.height * scale] : [0, 0, width, height];
  pen.fillStyle = FLOOR;
  pen.fillRect(...floor);

  const spacing = scale * 2 ** Math.max(0, Math.ceil(Math.log2(32 / scale)));
  pen.fillStyle = RULE;
  for (let x = left % spacing; x < width; x += spacing) pen.fillRect(Math.round(x), 0, 1, height);
  for (let y = top % spacing; y < height; y += spacing) pen.fillRect(0, Math.round(y), width, 1);

  pen.imageSmoothingEnabled = scale < 1;
  if (walls) pen.drawImage(walls, ...floor);
  floors?.paint(pen, camera);
  for (const portal of layout.portals) {
    const [x, y] = camera.toScreen(portal);
    const [across, down] = [portal.width, portal.height].map((tiles) => Math.max(4, tiles * scale));
    pen.fillStyle = `${VIOLET}44`;
    pen.fillRect(x, y, across, down);
    pen.strokeStyle = VIOLET;
    pen.lineWidth = 1;
    pen.strokeRect(x, y, across, down);
    label(pen, `to ${portal.dest_map}`, x + across / 2, y - 6, VIOLET);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Mark[]} marks characters first
 * @param {string | null} selected
 * @param {Floors} [floors] On a 3D map, each mark has a rim in the colour of its storey.
 */
export function paintMarks(pen, camera, marks, selected, floors) {
  const shown = marks.filter((mark) => camera.shows(mark));
  const radius = Math.min(12, Math.max(shown.length > 2000 ? 1.5 : 3, camera.scale * 0.4));
  for (const mark of shown.toReversed()) {
    const [x, y] = camera.toScreen(mark);
    pen.fillStyle = mark.colour;
    pen.beginPath();
    if (mark.character) traceArrow(pen, x, y, radius * 1.9, mark.yaw);
    else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.closePath();
    if (floors) Object.assign(pen, { strokeStyle: floors.colourAt(mark.y), lineWidth: 4 }).stroke();
    pen.fill();
  }

  const chosen = shown.find((mark) => mark.id === selected);
  if (chosen) {
    const [x, y] = camera.toScreen(chosen);
    pen.strokeStyle = "#fff";
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.arc(x, y, radius * 1.9 + 4, 0, 2 * Math.PI);
    pen.stroke();
  }
  const named = shown.filter((mark) => mark.name && mark !== chosen);
  paintNames(pen, camera, [...(chosen ? [chosen] : []), ...(named.length <= MAX_LABELS ? named : [])], radius * 1.9 + 8);
}

/**
 * Leaves out a name that would cover an earlier one.
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Mark[]} marks
 * @param {number} lift
 */
function paintNames(pen, camera, marks, lift) {
  /** @type {{ x: number, y: number, half: number }[]} */
  const taken = [];
  for (const mark of marks) {
    if (!mark.name) continue;
    const [x, y] = camera.toScreen(mark);
    const half = pen.measureText(mark.name).width / 2 + 3;
    if (taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < LABEL_HEIGHT)) continue;
    taken.push({ x, y, half });
    label(pen, mark.name, x, y - lift, TEXT);
  }
}

/** @type {(pen: CanvasRenderingContext2D, x: number, y: number, size: number, yaw: number) => void} */
function traceArrow(pen, x, y, size, yaw) {
  for (const [turn, reach] of [[0, 1], [2.45, 0.95], [Math.PI, 0.35], [-2.45, 0.95]]) {
    pen.lineTo(x + Math.cos(yaw + turn) * size * reach, y + Math.sin(yaw + turn) * size * reach);
  }
}

/** @type {(pen: CanvasRenderingContext2D, text: string, x: number, y: number, colour: string) => void} */
function label(pen, text, x, y, colour) {
  pen.strokeStyle = VOID;
  pen.lineWidth = 3;
  pen.strokeText(text, x, y);
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}
