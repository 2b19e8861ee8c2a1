// The floors of a 3D map, from above: from blue to amber with their height.

/** @import { Layout } from "../api/rows.js" */
/** @import { Camera } from "./camera.js" */

const SHADES = 16;
const HUES = { lowest: 215, highest: 35 };

export class Floors {
  /** @type {{ floor: Path2D, edges: Path2D }[]} Lowest first. */
  #shades = Array.from({ length: SHADES }, () => ({ floor: new Path2D(), edges: new Path2D() }));
  #heights;

  /** @param {Layout["floors"]} polygons */
  constructor(polygons) {
    const corners = polygons.flat();
    const [[left, right], heights, [top, bottom]] = [0, 1, 2].map((axis) =>
      [Math.min, Math.max].map((pick) => corners.reduce((most, corner) => pick(most, corner[axis]), corners[0][axis])),
    );
    this.bounds = { left, top, right, bottom };
    this.#heights = heights;
    /** @type {Map<string, number[][]>} */
    const unshared = new Map();
    for (const polygon of polygons) {
      this.#trace(polygon, "floor");
      for (const edge of polygon.map((corner, at) => [corner, polygon[(at + 1) % polygon.length]])) {
        const key = edge.map(String).sort().join();
        if (!unshared.delete(key)) unshared.set(key, edge);
      }
    }
    for (const edge of unshared.values()) this.#trace(edge, "edges");
  }

  /**
   * The colour of the floors' edges at a height.
   * @param {number} y
   */
  colourAt(y) {
    return `hsl(${hueOf(this.#shadeOf(y))} 65% 60%)`;
  }

  /**
   * Each is seen through, so that what lies beneath it shows.
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   */
  paint(pen, camera) {
    const [left, top] = camera.toScreen({ x: 0, z: 0 });
    pen.save();
    pen.transform(camera.scale, 0, 0, camera.scale, left, top);
    pen.lineWidth = 1 / camera.scale;
    for (const [shade, { floor, edges }] of this.#shades.entries()) {
      pen.fillStyle = `hsl(${hueOf(shade)} 40% 30% / 0.55)`;
      pen.fill(floor);
      pen.strokeStyle = `hsl(${hueOf(shade)} 65% 60%)`;
      pen.stroke(edges);
    }
    pen.restore();
  }

  /** @param {number} y */
  #shadeOf(y) {
    const [low, high] = this.#heights;
    return Math.round(Math.min(1, Math.max(0, (y - low) / Math.max(1, high - low))) * (SHADES - 1));
  }

  /**
   * @param {number[][]} outline
   * @param {"floor" | "edges"} part
   */
  #trace(outline, part) {
    const path = this.#shades[this.#shadeOf(outline.reduce((sum, [, y]) => sum + y, 0) / outline.length)][part];
    outline.forEach(([x, , z], at) => (at ? path.lineTo(x, z) : path.moveTo(x, z)));
  }
}

const hueOf = (/** @type {number} */ shade) => HUES.lowest + ((HUES.highest - HUES.lowest) * shade) / (SHADES - 1);
