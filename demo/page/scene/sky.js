// Nebulae and stars, which slide past more slowly than the world.

import { noise } from "./noise.js";

/** @typedef {{ clouds: [number, number], walls: number }} Palette Hues. */

/** @type {Record<string, Palette>} */
const PALETTES = {
  harbor: { clouds: [205, 265], walls: 215 },
  belt: { clouds: [18, 325], walls: 24 },
  wreck: { clouds: [160, 200], walls: 165 },
  expanse: { clouds: [190, 130], walls: 180 },
  station: { clouds: [250, 290], walls: 215 },
};

const STAR_LAYERS = [
  { drift: 0.06, spacing: 70, size: 1, colour: "#8fa5d899" },
  { drift: 0.14, spacing: 130, size: 1.5, colour: "#c4d4ffbb" },
  { drift: 0.26, spacing: 260, size: 2.2, colour: "#fff" },
];
const CLOUDS = 46;

/** @type {{ key: string, image: OffscreenCanvas } | undefined} */
let nebula;

/** @param {string} map */
export function paletteOf(map) {
  return Object.hasOwn(PALETTES, map) ? PALETTES[map] : PALETTES.harbor;
}

/**
 * Covers the whole canvas.
 * @param {import("./camera.js").Camera} camera
 * @param {Palette} palette
 */
export function drawSky(camera, palette) {
  const { canvas, width, height } = camera;
  const pen = camera.inPixels();
  const key = [canvas.width, canvas.height, palette.clouds].join();
  if (nebula?.key !== key) nebula = { key, image: paintNebula(canvas.width, canvas.height, palette) };
  pen.drawImage(nebula.image, 0, 0, width, height);

  STAR_LAYERS.forEach(({ drift, spacing, size, colour }, layer) => {
    const [left, top] = [camera.x, camera.z].map((tiles) => tiles * camera.pixelsPerTile * drift);
    pen.fillStyle = colour;
    for (let i = Math.floor(left / spacing); i * spacing < left + width; i++) {
      for (let j = Math.floor(top / spacing); j * spacing < top + height; j++) {
        const [x, y] = [i + noise(i, j, layer), j + noise(i, j, layer + 8)];
        pen.fillRect(x * spacing - left, y * spacing - top, size, size);
      }
    }
  });
}

/**
 * @param {number} width
 * @param {number} height
 * @param {Palette} palette
 */
function paintNebula(width, height, { clouds }) {
  const image = new OffscreenCanvas(width, height);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (image.getContext("2d"));
  pen.fillStyle = "#050813";
  pen.fillRect(0, 0, width, height);
  pen.globalCompositeOperation = "lighter";
  for (let cloud = 0; cloud < CLOUDS; cloud++) {
    // A band from the bottom left to the top right, which turns from one hue to the other.
    const along = cloud / CLOUDS;
    const x = width * (along * 1.2 - 0.1);
    const y = height * (1 - along + (noise(cloud, 1) - 0.5) * 0.7);
    const radius = Math.max(width, height) * (0.06 + 0.2 * noise(cloud, 2) ** 2);
    const hue = clouds[Number(noise(cloud, 3) < along)];
    const glow = pen.createRadialGradient(x, y, 0, x, y, radius);
    glow.addColorStop(0, `hsl(${hue} 80% 45% / 0.085)`);
    glow.addColorStop(0.5, `hsl(${hue} 80% 45% / 0.03)`);
    glow.addColorStop(1, `hsl(${hue} 80% 45% / 0)`);
    pen.fillStyle = glow;
    pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  }
  return image;
}
