import { drawSky, paletteOf } from "./sky.js";
import { drawShip } from "./sprites.js";

const FORMATION = [
  { x: 0, z: 0, hue: 190 },
  { x: -1.5, z: 0.8, hue: 32 },
  { x: 1.5, z: 0.8, hue: 320 },
];
/** On a lower screen, the title leaves the ships no room. */
const LEAST_HEIGHT_PIXELS = 560;
const STILL = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * What is behind the title.
 * @param {import("./camera.js").Camera} camera
 * @param {number} now In seconds.
 */
export function drawFlyPast(camera, now) {
  const seconds = STILL.matches ? 0 : now;
  camera.aim({ x: 0, z: -4 * seconds }, 13 * Math.sqrt(Math.max(1, innerWidth / innerHeight)));
  drawSky(camera, paletteOf("harbor"));
  if (camera.height < LEAST_HEIGHT_PIXELS) return;
  const { top, bottom } = camera.bounds;
  FORMATION.forEach(({ x, z, hue }, index) => {
    const pen = camera.inTiles();
    pen.translate(x, top + (bottom - top) * 0.14 + z + 0.08 * Math.sin(seconds * 1.3 + index * 2));
    pen.rotate(-Math.PI / 2);
    drawShip(pen, hue, 0.8, seconds + index);
  });
}
