// How things look. Each is drawn in tiles, round the origin, facing along x.

import { noise } from "./noise.js";

/** @typedef {CanvasRenderingContext2D} Pen */

const TURN = 2 * Math.PI;
export const PORTAL_HUE = 270;
export const SHOT_HUE = 40;
export const MINE_HUE = 155;
export const LOCKED_HUE = 5;
const OPEN_HUE = 140;

const WING = new Path2D("M.2 0 L-.02 .24 L-.42 .56 L-.56 .52 L-.4 .2 L-.44 0 Z");
const BODY = new Path2D("M.72 0 L.1 .19 L-.46 .15 L-.38 0 Z");
const CANOPY = new Path2D("M.38 0 L.1 .085 L-.04 0 L.1 -.085 Z");

/**
 * @param {Pen} pen
 * @param {number} hue
 * @param {number} thrust From 0 to 1.
 * @param {number} seconds
 */
export function drawShip(pen, hue, thrust, seconds) {
  drawGlow(pen, hue, 1.25, 0.22);
  if (thrust > 0.05) {
    const length = thrust * (0.8 + 0.12 * Math.sin(seconds * 47));
    fillPolygon(pen, `hsl(${hue} 100% 65% / 0.6)`, [-0.38, 0.14, -0.45 - length, 0, -0.38, -0.14]);
    fillPolygon(pen, "#fff", [-0.38, 0.07, -0.45 - length / 2, 0, -0.38, -0.07]);
  }
  // One half is in shade.
  for (const light of [0, 14]) {
    pen.fillStyle = `hsl(${hue} 80% ${44 + light}%)`;
    pen.fill(WING);
    pen.fillStyle = `hsl(${hue} 40% ${76 + light}%)`;
    pen.fill(BODY);
    pen.scale(1, -1);
  }
  pen.fillStyle = "#0b1a33";
  pen.fill(CANOPY);
}

/**
 * @param {Pen} pen
 * @param {number | undefined} hue Its pilot's. A parked drone has none.
 * @param {number} seconds
 */
export function drawDrone(pen, hue, seconds) {
  if (hue !== undefined) {
    // It circles its place, so that it shows also while that is under its ship.
    pen.rotate(seconds * 1.5);
    pen.translate(0.9, 0);
    drawGlow(pen, hue, 0.8, 0.3);
  }
  const colour = hue === undefined ? "#8793ad" : `hsl(${hue} 85% 68%)`;
  const rotors = ring(3, () => 0.26);
  fillPolygon(pen, "#dfe8f7", rotors);
  for (let at = 0; at < rotors.length; at += 2) fillDisc(pen, colour, rotors[at], rotors[at + 1], 0.11);
  fillDisc(pen, "#0b1a33", 0, 0, 0.07);
}

/**
 * @param {Pen} pen
 * @param {import("/client/index.js").Value | undefined} blocks Absent while the door is open.
 * @param {number} seconds
 */
export function drawDoor(pen, blocks, seconds) {
  if (!blocks) return drawGlow(pen, OPEN_HUE, 2.4, 0.22);
  const { width, height } = blocks;
  pen.fillStyle = `hsl(${LOCKED_HUE} 90% 55% / ${0.26 + 0.06 * Math.sin(seconds * 3)})`;
  pen.fillRect(-width / 2, -height / 2, width, height);
  pen.strokeStyle = `hsl(${LOCKED_HUE} 100% 70%)`;
  pen.lineWidth = 0.05;
  pen.strokeRect(-width / 2, -height / 2, width, height);
}

/** @param {Pen} pen */
export function drawShot(pen) {
  drawGlow(pen, SHOT_HUE, 0.6, 0.5);
  fillPolygon(pen, `hsl(${SHOT_HUE} 100% 62% / 0.7)`, [0.28, 0, 0.1, 0.09, -1.1, 0, 0.1, -0.09]);
  fillPolygon(pen, "#fff", [0.24, 0, 0.1, 0.045, -0.4, 0, 0.1, -0.045]);
}

/**
 * @param {Pen} pen
 * @param {number} seconds
 */
export function drawMine(pen, seconds) {
  drawGlow(pen, MINE_HUE, 0.8, 0.25 + 0.12 * Math.sin(seconds * 4));
  pen.rotate(seconds / 2);
  const spikes = ring(12, (corner) => (corner % 2 ? 0.17 : 0.36));
  fillPolygon(pen, `hsl(${MINE_HUE} 45% 52%)`, spikes);
  fillDisc(pen, "#0c2420", 0, 0, 0.17);
  fillDisc(pen, `hsl(${MINE_HUE} 100% 78%)`, 0, 0, 0.08);
}

/**
 * @param {Pen} pen
 * @param {number} seed Decides its shape.
 * @param {boolean} isRubble
 * @param {number} seconds
 */
export function drawAsteroid(pen, seed, isRubble, seconds) {
  pen.rotate(seconds * (noise(seed, 0) - 0.5) * 0.6);
  if (isRubble) {
    for (let bit = 0; bit < 7; bit++) {
      const [x, y] = [1, 2].map((axis) => (noise(seed, bit, axis) - 0.5) * 1.4);
      fillDisc(pen, "#6b625e", x, y, 0.05 + 0.08 * noise(seed, bit, 3));
    }
    return;
  }
  const outline = ring(10, (corner) => 0.66 + 0.26 * noise(seed, corner));
  for (let at = 0; at < outline.length; at += 2) {
    const edge = [0, 1, 2, 3].map((offset) => outline[(at + offset) % outline.length]);
    const light = 36 + 13 * Math.sin((at / outline.length) * TURN) + 6 * noise(seed, at, 4);
    fillPolygon(pen, `hsl(24 13% ${light}%)`, [0, 0, ...edge]);
  }
  const top = outline.map((coordinate) => coordinate * 0.6);
  fillPolygon(pen, "hsl(24 13% 43%)", top);
  fillDisc(pen, "#0004", 0.14, -0.1, 0.15);
  fillDisc(pen, "#0003", -0.2, 0.16, 0.09);
}

/**
 * @param {Pen} pen
 * @param {{ width: number, height: number }} size
 * @param {number} seconds
 */
export function drawPortal(pen, { width, height }, seconds) {
  pen.scale(width / 2, height / 2);
  drawGlow(pen, PORTAL_HUE, 2.1, 0.55);
  fillDisc(pen, "#12062bcc", 0, 0, 1);
  drawGlow(pen, PORTAL_HUE + 30, 0.8, 0.9);
  for (let arm = 0; arm < 7; arm++) {
    const start = seconds * (0.6 + arm * 0.3) + arm * 2.4;
    pen.strokeStyle = `hsl(${PORTAL_HUE + arm * 7} 100% ${72 + arm * 3}%)`;
    pen.lineWidth = arm === 0 ? 0.06 : 0.035;
    pen.beginPath();
    pen.arc(0, 0, 1 - arm * 0.12, start, start + (arm === 0 ? TURN : 2.6));
    pen.stroke();
  }
}

/** @type {(pen: Pen, hue: number, radius: number, strength: number) => void} */
function drawGlow(pen, hue, radius, strength) {
  const glow = pen.createRadialGradient(0, 0, 0, 0, 0, radius);
  glow.addColorStop(0, `hsl(${hue} 100% 62% / ${strength})`);
  glow.addColorStop(1, `hsl(${hue} 100% 62% / 0)`);
  pen.fillStyle = glow;
  pen.fillRect(-radius, -radius, 2 * radius, 2 * radius);
}

/** @type {(pen: Pen, colour: string, x: number, y: number, radius: number) => void} */
export function fillDisc(pen, colour, x, y, radius) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  pen.fill();
}

/** @type {(pen: Pen, colour: string, coordinates: number[]) => void} */
export function fillPolygon(pen, colour, coordinates) {
  pen.fillStyle = colour;
  pen.beginPath();
  for (let at = 0; at < coordinates.length; at += 2) pen.lineTo(coordinates[at], coordinates[at + 1]);
  pen.fill();
}

/** @type {(corners: number, radiusAt: (corner: number) => number) => number[]} */
function ring(corners, radiusAt) {
  return Array.from({ length: corners }, (_, corner) => {
    const angle = (corner / corners) * TURN;
    return [Math.cos(angle) * radiusAt(corner), Math.sin(angle) * radiusAt(corner)];
  }).flat();
}
