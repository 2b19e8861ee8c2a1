import { FloorPlan } from "/client/index.js";

import { element } from "../elements.js";
import { Camera } from "../scene/camera.js";
import { Terrain } from "../scene/terrain.js";
import { colourOf, hueOf, kindOf } from "../ships.js";

/** Twice the server's view radius. */
const TILES_ACROSS = 80;
const COLOURS = { wall: "#33456f", portal: "#c79bff", asteroid: "#9a8f86", mine: "#7dffc8", drone: "#dfe8f7", door: "#ff7b72", me: "#fff" };

/** Everything that the ship can see, in a corner. */
export class Radar {
  canvas = element("radar", HTMLCanvasElement);
  #camera = new Camera(this.canvas);
  #terrain = new Terrain();
  #client;

  /** @param {import("/client/index.js").Client} client */
  constructor(client) {
    this.#client = client;
  }

  /** @param {MouseEvent} event */
  pointAt(event) {
    return this.#camera.pointAt(event);
  }

  draw() {
    const [client, camera] = [this.#client, this.#camera];
    const { view } = client;
    const here = client.pose(view.me);
    if (!here) return;
    camera.aim(here, TILES_ACROSS);
    const pen = camera.inTiles();
    pen.clearRect(here.x - TILES_ACROSS, here.z - TILES_ACROSS, 2 * TILES_ACROSS, 2 * TILES_ACROSS);
    pen.fillStyle = COLOURS.wall;
    if (view.mesh) FloorPlan.of(view.mesh).draw(pen, here.y);
    else pen.fill(this.#terrain.shapes(view.grid, camera).solid);
    pen.fillStyle = COLOURS.portal;
    for (const { x, z, width, height } of view.portals) pen.fillRect(x, z, width, height);

    /** @type {(at: { x: number, z: number }, radius: number, colour: string) => void} */
    const blip = ({ x, z }, radius, colour) => {
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(x, z, radius, 0, 2 * Math.PI);
      pen.fill();
    };
    for (const entity of view.entities.values()) {
      const [kind, pose] = [kindOf(entity), entity.pose];
      const { Blocks } = entity.components;
      pen.fillStyle = COLOURS.door;
      if (Blocks) pen.fillRect(Blocks.x - Blocks.width / 2, Blocks.z - Blocks.height / 2, Blocks.width, Blocks.height);
      if (!pose || kind === "shot" || kind === "door" || entity.id === view.me) continue;
      if (kind === "ship") blip(pose, 0.9, colourOf(hueOf(client, entity)));
      else blip(pose, 0.7, COLOURS[kind]);
    }
    blip(here, 1.3, COLOURS.me);
  }
}
