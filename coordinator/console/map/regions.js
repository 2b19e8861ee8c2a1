// Draws a map's regions over its ground.

/** @import { Bounds, Camera } from "./camera.js" */

/**
 * @typedef {object} Square A region that runs.
 * @property {string} id its world's
 * @property {Bounds} bounds
 * @property {string} colour
 * @property {string[]} lines what is written in it, if there is room
 */

const [BORDER, TEXT] = ["#8fb0ff55", "#f2f6ff"];
const MIN_BORDER_SPACING = 6;
const [MIN_LABELLED_PIXELS, LINE_HEIGHT] = [56, 14];

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Square[]} squares
 * @param {Bounds} extent the map's, within which closed regions are outlined too
 */
export function paintRegions(pen, camera, squares, extent) {
  if (squares.length === 0) return;
  const size = squares[0].bounds.right - squares[0].bounds.left;
  const side = size * camera.scale;
  if (side >= MIN_BORDER_SPACING) paintBorders(pen, camera, size, extent);
  for (const { bounds, colour, lines } of squares) {
    const [x, y] = camera.toScreen({ x: bounds.left, z: bounds.top });
    const [right, bottom] = camera.toScreen({ x: Math.min(bounds.right, extent.right), z: Math.min(bounds.bottom, extent.bottom) });
    const [across, down] = [Math.max(2, right - x - 2), Math.max(2, bottom - y - 2)];
    Object.assign(pen, { fillStyle: `${colour}66`, strokeStyle: colour, lineWidth: 1 });
    pen.fillRect(x + 1, y + 1, across, down);
    pen.strokeRect(x + 1, y + 1, across, down);
    if (Math.min(across, down) < MIN_LABELLED_PIXELS) continue;
    pen.fillStyle = TEXT;
    lines.forEach((line, index) => pen.fillText(line, x + across / 2, y + down / 2 + (index + 0.8 - lines.length / 2) * LINE_HEIGHT));
  }
}

/** @type {(pen: CanvasRenderingContext2D, camera: Camera, size: number, extent: Bounds) => void} */
function paintBorders(pen, camera, size, extent) {
  const [originX, originY] = camera.toScreen({ x: 0, z: 0 });
  const [left, top] = camera.toScreen({ x: extent.left, z: extent.top }).map((it) => Math.max(0, it));
  const [right, bottom] = camera.toScreen({ x: extent.right, z: extent.bottom });
  const side = size * camera.scale;
  const first = (/** @type {number} */ edge, /** @type {number} */ origin) => origin + Math.ceil((edge - origin) / side) * side;
  pen.fillStyle = BORDER;
  for (let x = first(left, originX); x < Math.min(right, camera.width); x += side) pen.fillRect(Math.round(x), top, 1, bottom - top);
  for (let y = first(top, originY); y < Math.min(bottom, camera.height); y += side) pen.fillRect(left, Math.round(y), right - left, 1);
}
