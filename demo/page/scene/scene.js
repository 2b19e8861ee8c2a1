import { FloorPlan } from "/client/index.js";

import { hueOf, kindOf, opacityAt, pilotOf, seedOf } from "../ships.js";
import { labelDoor, labelPortal, labelShips } from "./labels.js";
import { drawSky, paletteOf } from "./sky.js";
import { Sparks } from "./sparks.js";
import { SHOT_HUE, drawAsteroid, drawDoor, drawDrone, drawMine, drawPortal, drawShip, drawShot } from "./sprites.js";
import { Terrain } from "./terrain.js";

/** @typedef {import("./camera.js").Point} Point */
/** @typedef {import("../ships.js").Entity} Entity */

const TILES_ACROSS = { large: 28, small: 21 };
const SMALL_SCREEN_PIXELS = 600;
/** How fast a ship swings round and its flame grows, per second. */
const EASING = 14;
const EXHAUST_PER_SECOND = 30;
const MARK_SECONDS = 0.6;

/** Draws the client's view, with the own ship in the middle. */
export class Scene {
  #client;
  #camera;
  #terrain = new Terrain();
  #sparks = new Sparks();
  /** @type {Map<string, Point & { yaw: number, thrust: number }>} Each ship on screen, as last drawn. */
  #drawn = new Map();
  /** @type {Map<string, number>} Hit points, to tell a hit from a repair. */
  #hulls = new Map();
  /** @type {(Point & { since: number }) | undefined} */
  #mark;
  #seconds = 0;

  /**
   * @param {import("../ships.js").Client} client
   * @param {import("./camera.js").Camera} camera
   */
  constructor(client, camera) {
    this.#client = client;
    this.#camera = camera;
    client.on("entered", () => this.#hulls.clear());
    client.on("despawned", ({ entity }) => this.#hulls.delete(entity));
    client.on("changed", ({ entity, name, value }) => name === "Hull" && this.#noteHull(entity, value.hp));
  }

  /**
   * Shows where the player has clicked.
   * @param {Point} point
   */
  mark(point) {
    this.#mark = { x: point.x, z: point.z, since: this.#seconds };
  }

  /** @param {number} seconds */
  draw(seconds) {
    const elapsed = Math.min(seconds - this.#seconds, 0.1);
    this.#seconds = seconds;
    const [client, camera] = [this.#client, this.#camera];
    const { view } = client;
    const palette = paletteOf(view.map);
    const isSmall = Math.min(innerWidth, innerHeight) < SMALL_SCREEN_PIXELS;
    camera.aim(client.pose(view.me) ?? camera, isSmall ? TILES_ACROSS.small : TILES_ACROSS.large);

    const portals = view.portals.map((portal) => ({
      portal,
      centre: { x: portal.x + portal.width / 2, y: portal.y, z: portal.z + portal.height / 2 },
    }));
    const things = [...view.entities.values()].flatMap((entity) => {
      const kind = kindOf(entity);
      // A shot's course is known. Drawn in the past as ships are, it would start behind the own one.
      const pose = kind === "shot" ? entity.poseAt(client.serverTick) : client.pose(entity.id);
      return pose && camera.shows(pose, 3) ? [{ entity, pose, kind }] : [];
    });
    const ships = things.filter(({ kind }) => kind === "ship");
    // The own ship is drawn last, on top of a crowd.
    ships.sort((one, other) => Number(one.entity.id === view.me) - Number(other.entity.id === view.me));

    drawSky(camera, palette);
    if (view.mesh) FloorPlan.of(view.mesh).draw(camera.inTiles(), client.pose(view.me)?.y ?? 0);
    else this.#terrain.draw(view.grid, camera, palette.walls);
    for (const { portal, centre } of portals) drawPortal(this.#penAt(centre), portal, seconds);
    this.#drawMark();
    for (const { entity, pose, kind } of things) {
      if (kind === "door") drawDoor(this.#penAt(pose), entity.components.Blocks, seconds);
      if (kind === "drone") {
        const pilot = pilotOf(client, entity);
        drawDrone(this.#penAt(pose), pilot && hueOf(client, pilot), seconds);
      }
      if (kind === "mine") drawMine(this.#penAt(pose), seconds);
      if (kind === "shot") drawShot(this.#penAt(pose, pose.yaw));
      if (kind === "asteroid") {
        drawAsteroid(this.#penAt(pose), seedOf(entity.id), entity.components.Hull?.hp === 0, seconds);
      }
    }
    this.#sparks.draw(camera.inTiles(), elapsed);
    this.#drawn = new Map(ships.map(({ entity, pose }) => [entity.id, this.#drawShip(entity, pose, elapsed)]));
    for (const { portal, centre } of portals) labelPortal(camera, centre, portal);
    for (const { entity, pose, kind } of things) if (kind === "door") labelDoor(camera, pose, !entity.components.Blocks);
    labelShips(camera, client, ships.toReversed());
  }

  /**
   * @param {Entity} ship
   * @param {Point & { yaw: number }} pose
   * @param {number} elapsed
   */
  #drawShip(ship, { x, y, z, yaw: course }, elapsed) {
    const last = this.#drawn.get(ship.id) ?? { x, z, yaw: course, thrust: 0 };
    const ease = 1 - Math.exp(-EASING * elapsed);
    const turn = Math.atan2(Math.sin(course - last.yaw), Math.cos(course - last.yaw));
    const isMoving = Math.hypot(x - last.x, z - last.z) > elapsed / 2;
    const [yaw, thrust] = [last.yaw + turn * ease, last.thrust + (Number(isMoving) - last.thrust) * ease];
    const hue = hueOf(this.#client, ship);
    if (isMoving && Math.random() < EXHAUST_PER_SECOND * elapsed) {
      this.#sparks.burst({ x: x - Math.cos(yaw) * 0.7, z: z - Math.sin(yaw) * 0.7 }, hue, 1, 0.5);
    }
    drawShip(this.#penAt({ x, y, z }, yaw), hue, thrust, this.#seconds);
    return { x, z, yaw, thrust };
  }

  #drawMark() {
    if (!this.#mark) return;
    const left = 1 - (this.#seconds - this.#mark.since) / MARK_SECONDS;
    if (left <= 0) return;
    const pen = this.#penAt(this.#mark);
    pen.strokeStyle = `rgb(111 227 255 / ${left})`;
    pen.lineWidth = 0.06;
    pen.beginPath();
    pen.arc(0, 0, 0.15 + 0.5 * left, 0, 2 * Math.PI);
    pen.stroke();
  }

  /**
   * @param {string} id
   * @param {number} hp
   */
  #noteHull(id, hp) {
    const pose = this.#client.pose(id);
    if (pose && hp < (this.#hulls.get(id) ?? 0)) this.#sparks.burst(pose, SHOT_HUE, hp === 0 ? 60 : 16, 5);
    this.#hulls.set(id, hp);
  }

  /** @param {Point} point */
  #penAt({ x, y, z }, yaw = 0) {
    const pen = this.#camera.inTiles();
    pen.globalAlpha = opacityAt(this.#client, y);
    pen.translate(x, z);
    pen.rotate(yaw);
    return pen;
  }
}
