import { FloorPlan } from "/client/index.js";

import { describeEntity } from "./describe.js";
import { find } from "./dom.js";

/** @typedef {{ entity: import("/client/index.js").Entity, yaw: number, pixel: number[], opacity: number }} Marker */

const PIXELS_PER_TILE = { first: 26, least: 6, most: 80 };
const MARKER_PIXELS = 7;
const LINE_PIXELS = 13;
const OTHER_STOREY_OPACITY = 0.4;
const COLOURS = {
  ground: "#0c1017",
  lines: "#171e2a",
  wall: "#364259",
  obstacle: "#8a5a3c",
  portal: "#a77bff",
  text: "#e3e9f3",
};

/** The map from above, round the own character. Entities of the same make-up share a colour. */
export class MapView {
  canvas = find("canvas", "map");
  #pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  #client;
  #inspector;
  #scale = PIXELS_PER_TILE.first;
  /** The tile at the canvas's top left. */
  #corner = { x: 0, z: 0 };
  /** Of the own character. */
  #height = 0;

  /**
   * @param {import("/client/index.js").Client} client
   * @param {import("./inspector.js").Inspector} inspector
   * @param {AbortSignal} signal
   */
  constructor(client, inspector, signal) {
    this.#client = client;
    this.#inspector = inspector;
    this.canvas.addEventListener("click", (event) => this.#click(event), { signal });
    this.canvas.addEventListener("wheel", (event) => this.#zoom(event), { signal, passive: false });
  }

  draw() {
    const [canvas, pen, client] = [this.canvas, this.#pen, this.#client];
    const { clientWidth: width, clientHeight: height } = canvas;
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
    const centre = client.pose(client.view.me) ?? { x: 0, y: 0, z: 0 };
    this.#height = centre.y;
    this.#corner = { x: centre.x - width / 2 / this.#scale, z: centre.z - height / 2 / this.#scale };

    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.font = "12px system-ui, sans-serif";
    pen.textAlign = "center";
    this.#drawGround(width, height);
    for (const { x, y = 0, z, width, height, destMap } of client.view.portals) {
      pen.globalAlpha = this.#opacityAt(y);
      const [left, top] = this.#pixelOf({ x, z });
      pen.fillStyle = COLOURS.portal;
      pen.fillRect(left, top, width * this.#scale, height * this.#scale);
      pen.fillText(`to ${destMap}`, left + (width * this.#scale) / 2, top - 6);
    }
    const markers = this.#markers().filter(({ pixel: [x, y] }) => x > 0 && y > 0 && x < width && y < height);
    for (const marker of markers) this.#drawMarker(marker);
    this.#drawLabels(markers);
    pen.globalAlpha = 1;
  }

  /** @param {number} y */
  #opacityAt(y) {
    return this.#client.view.mesh && FloorPlan.isOnAnotherStorey({ y }, this.#height) ? OTHER_STOREY_OPACITY : 1;
  }

  /** @param {FloorPlan} plan */
  #drawFloors(plan) {
    const pen = this.#pen;
    pen.save();
    pen.scale(this.#scale, this.#scale);
    pen.translate(-this.#corner.x, -this.#corner.z);
    plan.draw(pen, this.#height);
    pen.fillStyle = COLOURS.obstacle;
    for (const { components } of this.#client.view.entities.values()) {
      if (!components.Blocks) continue;
      const { x, y, z, width, height } = components.Blocks;
      pen.globalAlpha = this.#opacityAt(y);
      pen.fillRect(x - width / 2, z - height / 2, width, height);
    }
    pen.restore();
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  #drawGround(width, height) {
    const [pen, scale, { grid, terrain }] = [this.#pen, this.#scale, this.#client.view];
    const first = { x: Math.floor(this.#corner.x), z: Math.floor(this.#corner.z) };
    const [left, top] = this.#pixelOf(first);
    pen.fillStyle = COLOURS.ground;
    pen.fillRect(0, 0, width, height);
    pen.fillStyle = COLOURS.lines;
    for (let x = left; x < width; x += scale) pen.fillRect(x, 0, 1, height);
    for (let y = top; y < height; y += scale) pen.fillRect(0, y, width, 1);
    const { mesh } = this.#client.view;
    if (mesh) return this.#drawFloors(FloorPlan.of(mesh));
    const [walls, obstacles] = [new Path2D(), new Path2D()];
    for (let j = 0; top + j * scale < height; j++) {
      for (let i = 0; left + i * scale < width; i++) {
        if (terrain.isFree({ x: first.x + i + 0.5, z: first.z + j + 0.5 })) continue;
        const shape = grid.isBlocked(first.x + i, first.z + j) ? walls : obstacles;
        shape.rect(left + i * scale, top + j * scale, scale, scale);
      }
    }
    pen.fillStyle = COLOURS.wall;
    pen.fill(walls);
    pen.fillStyle = COLOURS.obstacle;
    pen.fill(obstacles);
  }

  #markers() {
    return [...this.#client.view.entities.values()].flatMap((entity) => {
      const pose = this.#client.pose(entity.id);
      return pose ? [{ entity, yaw: pose.yaw, pixel: this.#pixelOf(pose), opacity: this.#opacityAt(pose.y) }] : [];
    });
  }

  /** @param {Marker} marker */
  #drawMarker({ entity, yaw, pixel: [x, y], opacity }) {
    const pen = this.#pen;
    pen.globalAlpha = opacity;
    const makeUp = Object.keys(entity.components).sort().join();
    const hue = [...makeUp].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 359, 0);
    // A drop, whose point shows the facing.
    pen.beginPath();
    pen.arc(x, y, MARKER_PIXELS, yaw + 0.9, yaw - 0.9);
    pen.lineTo(x + Math.cos(yaw) * MARKER_PIXELS * 1.6, y + Math.sin(yaw) * MARKER_PIXELS * 1.6);
    pen.fillStyle = `hsl(${hue} 75% 66%)`;
    pen.fill();
    if (entity.id === this.#inspector.chosen) {
      pen.strokeStyle = COLOURS.text;
      pen.beginPath();
      pen.arc(x, y, 2 * MARKER_PIXELS, 0, 2 * Math.PI);
      pen.stroke();
    }
  }

  /**
   * Leaves out a label that would cover another, but never the chosen entity's.
   * @param {Marker[]} markers
   */
  #drawLabels(markers) {
    const pen = this.#pen;
    const rank = (/** @type {Marker} */ { entity }) => Number(entity.id !== this.#inspector.chosen);
    /** @type {{ x: number, y: number, half: number }[]} */
    const taken = [];
    pen.fillStyle = COLOURS.text;
    for (const { entity, pixel, opacity } of markers.toSorted((one, other) => rank(one) - rank(other))) {
      const [text, [x, y]] = [describeEntity(entity), pixel];
      const half = pen.measureText(text).width / 2;
      if (taken.some((it) => Math.abs(it.x - x) < it.half + half && Math.abs(it.y - y) < LINE_PIXELS)) continue;
      taken.push({ x, y, half });
      pen.globalAlpha = opacity;
      pen.fillText(text, x, y - 2 * MARKER_PIXELS - 5);
    }
  }

  /** @param {{ x: number, z: number }} point */
  #pixelOf({ x, z }) {
    return [(x - this.#corner.x) * this.#scale, (z - this.#corner.z) * this.#scale];
  }

  /** @param {MouseEvent} event */
  #click({ offsetX, offsetY, shiftKey }) {
    const hit = this.#markers().findLast(({ pixel: [x, y] }) => Math.hypot(x - offsetX, y - offsetY) < 2 * MARKER_PIXELS);
    if (hit) return this.#inspector.choose(hit.entity.id);
    const [{ mesh }, point] = [this.#client.view, { x: this.#corner.x + offsetX / this.#scale, z: this.#corner.z + offsetY / this.#scale }];
    this.#client.moveTo(mesh ? FloorPlan.of(mesh).pick(point, shiftKey ? Infinity : this.#height) : point);
  }

  /** @param {WheelEvent} event */
  #zoom(event) {
    event.preventDefault();
    const { least, most } = PIXELS_PER_TILE;
    this.#scale = Math.min(most, Math.max(least, this.#scale * Math.exp(-event.deltaY / 600)));
  }
}
