/** Sharper than this costs a phone more than it shows. */
const MAX_PIXEL_RATIO = 2;

/** @typedef {{ x: number, y?: number, z: number }} Point */

/** Which part of the world a canvas shows. */
export class Camera {
  /** The middle of the canvas, in tiles. */
  x = 0;
  z = 0;
  /** In CSS pixels. */
  width = 1;
  height = 1;
  pixelsPerTile = 1;
  #ratio = 1;
  #pen;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /**
   * Starts a frame. A screen of any shape shows as much as a square of `tilesAcross`.
   * @param {Point} centre
   * @param {number} tilesAcross
   */
  aim({ x, z }, tilesAcross) {
    const { canvas } = this;
    [this.x, this.z] = [x, z];
    [this.width, this.height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
    this.pixelsPerTile = Math.sqrt(this.width * this.height) / tilesAcross;
    this.#ratio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
    const [width, height] = [this.width, this.height].map((size) => Math.round(size * this.#ratio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  }

  /** The pen, set to draw in the world's coordinates. */
  inTiles() {
    const pen = this.inPixels();
    pen.translate(this.width / 2, this.height / 2);
    pen.scale(this.pixelsPerTile, this.pixelsPerTile);
    pen.translate(-this.x, -this.z);
    return pen;
  }

  /** The pen, set to draw in CSS pixels. */
  inPixels() {
    this.#pen.globalAlpha = 1;
    this.#pen.setTransform(this.#ratio, 0, 0, this.#ratio, 0, 0);
    return this.#pen;
  }

  /** The edges of what shows, in tiles. */
  get bounds() {
    const [across, down] = [this.width, this.height].map((size) => size / 2 / this.pixelsPerTile);
    return { left: this.x - across, top: this.z - down, right: this.x + across, bottom: this.z + down };
  }

  /**
   * @param {Point} point
   * @param {number} margin In tiles.
   */
  shows({ x, z }, margin) {
    const { left, top, right, bottom } = this.bounds;
    return x > left - margin && x < right + margin && z > top - margin && z < bottom + margin;
  }

  /** @param {Point} point */
  pixelOf({ x, z }) {
    return {
      x: this.width / 2 + (x - this.x) * this.pixelsPerTile,
      y: this.height / 2 + (z - this.z) * this.pixelsPerTile,
    };
  }

  /**
   * @param {MouseEvent} event
   * @returns {Point}
   */
  pointAt({ offsetX, offsetY }) {
    const { left, top } = this.bounds;
    return { x: left + offsetX / this.pixelsPerTile, z: top + offsetY / this.pixelsPerTile };
  }
}
