/** @typedef {{ x: number, z: number }} Point */
/** @typedef {{ left: number, top: number, right: number, bottom: number }} Bounds */

const [MIN_SCALE, MAX_SCALE] = [0.001, 80];
const MARGIN_PIXELS = 16;

/** Which part of a world a canvas shows. */
export class Camera {
  centre = { x: 0, z: 0 };
  /** Pixels a tile. */
  scale = 1;
  width = 1;
  height = 1;
  /** Whether it shows the whole world, as it does until someone pans or zooms. */
  fits = true;

  /** @param {Bounds} bounds */
  fit({ left, top, right, bottom }) {
    this.centre = { x: (left + right) / 2, z: (top + bottom) / 2 };
    const [across, down] = [this.width - 2 * MARGIN_PIXELS, this.height - 2 * MARGIN_PIXELS];
    this.scale = clamp(Math.min(across / (right - left), down / (bottom - top)));
  }

  /** @param {Point} point */
  toScreen({ x, z }) {
    return [(x - this.centre.x) * this.scale + this.width / 2, (z - this.centre.z) * this.scale + this.height / 2];
  }

  /** @type {(x: number, y: number) => Point} */
  toWorld = (x, y) => ({ x: this.centre.x + (x - this.width / 2) / this.scale, z: this.centre.z + (y - this.height / 2) / this.scale });

  /** @param {Point} point */
  shows(point) {
    const [x, y] = this.toScreen(point);
    return x >= 0 && y >= 0 && x <= this.width && y <= this.height;
  }

  /**
   * @param {number} right in pixels
   * @param {number} down
   */
  pan(right, down) {
    this.centre = { x: this.centre.x + right / this.scale, z: this.centre.z + down / this.scale };
    this.fits = false;
  }

  /**
   * Keeps what is at the pixel (x, y) there.
   * @param {number} factor
   */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    this.pan(x - this.width / 2, y - this.height / 2);
    this.scale = clamp(this.scale * factor);
    this.pan(this.width / 2 - x, this.height / 2 - y);
  }
}

const clamp = (/** @type {number} */ scale) => Math.min(MAX_SCALE, Math.max(MIN_SCALE, scale));
