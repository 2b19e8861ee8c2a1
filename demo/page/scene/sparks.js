import { fillDisc } from "./sprites.js";

/** @typedef {import("./camera.js").Point} Point */

const MAX_SPARKS = 500;

/** Exhaust and debris. They exist only on this screen. */
export class Sparks {
  /** @type {{ x: number, z: number, dx: number, dz: number, hue: number, life: number }[]} */
  #sparks = [];

  /**
   * @param {Point} from
   * @param {number} hue
   * @param {number} count
   * @param {number} speed The fastest, in tiles a second.
   */
  burst({ x, z }, hue, count, speed) {
    for (let made = 0; made < count && this.#sparks.length < MAX_SPARKS; made++) {
      const [angle, pace] = [Math.random() * 2 * Math.PI, Math.random() * speed];
      const life = 0.4 + Math.random() * 0.4;
      this.#sparks.push({ x, z, dx: Math.cos(angle) * pace, dz: Math.sin(angle) * pace, hue, life });
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen In tiles.
   * @param {number} elapsed Seconds since the last frame.
   */
  draw(pen, elapsed) {
    for (const spark of this.#sparks) {
      fillDisc(pen, `hsl(${spark.hue} 100% 72% / ${spark.life})`, spark.x, spark.z, 0.02 + spark.life * 0.09);
      spark.x += spark.dx * elapsed;
      spark.z += spark.dz * elapsed;
      spark.life -= elapsed;
    }
    this.#sparks = this.#sparks.filter(({ life }) => life > 0);
  }
}
