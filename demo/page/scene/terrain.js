// Walls, drawn from the collision grid that the server sends.

import { noise } from "./noise.js";

/** @typedef {import("/client/index.js").Grid} Grid */
/** @typedef {{ solid: Path2D, rim: Path2D, plates: Path2D, lamps: Path2D }} Shapes */

/** The shapes are made again when the camera crosses a multiple of this many tiles. */
const CHUNK = 8;
const BEVEL = 0.3;
const DEPTH = 0.28;
/** Clockwise from the top. Each side starts at its `corner` of the tile. */
const SIDES = [
  { corner: [0, 0], along: [1, 0], out: [0, -1] },
  { corner: [1, 0], along: [0, 1], out: [1, 0] },
  { corner: [1, 1], along: [-1, 0], out: [0, 1] },
  { corner: [0, 1], along: [0, -1], out: [-1, 0] },
];

export class Terrain {
  /** @type {{ grid: Grid, key: string, shapes: Shapes } | undefined} */
  #made;

  /**
   * @param {Grid} grid
   * @param {import("./camera.js").Camera} camera
   * @param {number} hue
   */
  draw(grid, camera, hue) {
    const { solid, rim, plates, lamps } = this.shapes(grid, camera);
    const pen = camera.inTiles();
    pen.translate(0, DEPTH);
    pen.fillStyle = `hsl(${hue} 45% 9%)`;
    pen.fill(solid);
    pen.translate(0, -DEPTH);
    pen.fillStyle = `hsl(${hue} 34% 17%)`;
    pen.fill(solid);
    pen.fillStyle = `hsl(${hue} 32% 21%)`;
    pen.fill(plates);
    pen.fillStyle = "#ffd27a";
    pen.fill(lamps);
    pen.strokeStyle = `hsl(${hue} 60% 56%)`;
    pen.lineWidth = 0.05;
    pen.stroke(rim);
    // The map's edge stops a ship as a wall does.
    pen.setLineDash([0.5, 0.5]);
    pen.strokeRect(0, 0, grid.width ?? 0, grid.height ?? 0);
    pen.setLineDash([]);
  }

  /**
   * The walls in the camera's sight.
   * @param {Grid} grid
   * @param {import("./camera.js").Camera} camera
   */
  shapes(grid, { bounds }) {
    const [left, top] = [bounds.left, bounds.top - 1].map((edge) => Math.max(0, Math.floor(edge / CHUNK) * CHUNK));
    const right = Math.min(grid.width ?? 0, Math.ceil(bounds.right / CHUNK) * CHUNK);
    const bottom = Math.min(grid.height ?? 0, Math.ceil(bounds.bottom / CHUNK) * CHUNK);
    const key = [left, top, right, bottom].join();
    if (this.#made?.grid !== grid || this.#made.key !== key) {
      const shapes = { solid: new Path2D(), rim: new Path2D(), plates: new Path2D(), lamps: new Path2D() };
      for (let j = top; j < bottom; j++) {
        for (let i = left; i < right; i++) if (isWall(grid, i, j)) addTile(shapes, grid, i, j);
      }
      this.#made = { grid, key, shapes };
    }
    return this.#made.shapes;
  }
}

/** @type {(grid: Grid, i: number, j: number) => boolean} */
function isWall(grid, i, j) {
  return grid.isKnown(i, j) && grid.isBlocked(i, j);
}

/** @type {(shapes: Shapes, grid: Grid, i: number, j: number) => void} */
function addTile({ solid, rim, plates, lamps }, grid, i, j) {
  const open = SIDES.map(({ out }) => !isWall(grid, i + out[0], j + out[1]));
  // A corner between two open sides is cut off.
  const cut = open.map((isOpen, side) => (isOpen && open.at(side - 1) ? BEVEL : 0));
  /** @type {(side: number, distance: number) => [number, number]} */
  const point = (side, distance) => {
    const { corner, along } = SIDES[side];
    return [i + corner[0] + along[0] * distance, j + corner[1] + along[1] * distance];
  };

  solid.moveTo(...point(0, cut[0]));
  open.forEach((isOpen, side) => {
    const next = (side + 1) % SIDES.length;
    for (const path of isOpen ? [solid, rim] : [solid]) {
      if (path === rim) rim.moveTo(...point(side, cut[side]));
      path.lineTo(...point(side, 1 - cut[next]));
      if (cut[next]) path.lineTo(...point(next, cut[next]));
    }
  });

  const look = noise(i, j);
  if (look < 0.55) plates.rect(i + 0.2, j + 0.2, 0.6, 0.6);
  if (look > 0.9 && open.includes(true)) lamps.rect(i + 0.44, j + 0.44, 0.12, 0.12);
}
