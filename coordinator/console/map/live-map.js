// The canvas: what it shows, and how pointer and keys move it.

import { el } from "../widgets/dom.js";
import { Camera } from "./camera.js";
import { paintGround, paintMarks, prepareGround } from "./painting.js";
import { paintRegions } from "./regions.js";

/** @import { Layout } from "../api/rows.js" */
/** @import { Ground, Mark } from "./painting.js" */
/** @import { Square } from "./regions.js" */

const ZOOM_STEP = 1.5;
const PAN_PIXELS = 60;
const PICK_PIXELS = 16;
const DRAG_PIXELS = 4;
const FRAME_MS = 40;
/** With more entities or a longer jump than this, they are not slid from look to look. */
const [MAX_SLIDING, MAX_SLIDE_TILES] = [2000, 12];
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export class LiveMap {
  canvas = el("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Map. Arrow keys pan, plus and minus zoom, and 0 shows all of it.",
  });
  #camera = new Camera();
  /** @type {Ground} */
  #ground = { layout: { grid: null, floors: [], portals: [] }, walls: null };
  /** @type {Mark[]} */
  #marks = [];
  /** @type {Square[]} */
  #squares = [];
  /** @type {Map<string, Mark>} */
  #before = new Map();
  #slide = { start: 0, duration: 0 };
  /** @type {string | null} */
  #selected = null;
  /** On an open plane: all that anything has reached. */
  #reach = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  #isPaintDue = false;
  #isFrameAwaited = false;

  /**
   * @param {AbortSignal} signal
   * @param {(id: string) => void} onPick
   */
  constructor(signal, onPick) {
    const resizes = new ResizeObserver(() => this.#paintSoon());
    resizes.observe(this.canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
    this.#followPointer(onPick);
    this.canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {Layout} layout */
  setLayout(layout) {
    this.#ground = prepareGround(layout);
    this.#paintSoon();
  }

  /** @param {Mark[]} marks */
  setMarks(marks) {
    const now = performance.now();
    const slides = marks.length <= MAX_SLIDING && !calm.matches;
    this.#before = new Map(slides ? this.#marksAt(now).map((mark) => [mark.id, mark]) : []);
    this.#slide = { start: now, duration: slides ? Math.min(1000, now - this.#slide.start) : 0 };
    this.#marks = marks;
    const reach = this.#reach;
    for (const { x, z } of this.#ground.walls ? [] : marks) {
      [reach.left, reach.right] = [Math.min(reach.left, x - 10), Math.max(reach.right, x + 10)];
      [reach.top, reach.bottom] = [Math.min(reach.top, z - 10), Math.max(reach.bottom, z + 10)];
    }
    this.#paintSoon();
  }

  /** @param {Square[]} squares a click chooses one, as it does a mark */
  setSquares(squares) {
    this.#squares = squares;
    const reach = this.#reach;
    for (const { left, top, right, bottom } of squares.map((square) => square.bounds)) {
      [reach.left, reach.right] = [Math.min(reach.left, left), Math.max(reach.right, right)];
      [reach.top, reach.bottom] = [Math.min(reach.top, top), Math.max(reach.bottom, bottom)];
    }
    this.#paintSoon();
  }

  /**
   * Rings an entity, and brings it into view.
   * @param {string} id
   */
  select(id) {
    this.#selected = id;
    const mark = this.#marks.find((mark) => mark.id === id);
    if (mark && !this.#camera.shows(mark)) this.#camera.centre = { x: mark.x, z: mark.z };
    this.#paintSoon();
  }

  /** @param {number} steps in, or out if negative */
  zoom(steps) {
    const chosen = this.#marks.find((mark) => mark.id === this.#selected && this.#camera.shows(mark));
    const [x, y] = chosen ? this.#camera.toScreen(chosen) : [];
    this.#camera.zoom(ZOOM_STEP ** steps, x, y);
    this.#paintSoon();
  }

  fit() {
    this.#camera.fits = true;
    this.#paintSoon();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      ArrowLeft: () => this.#camera.pan(-PAN_PIXELS, 0),
      ArrowRight: () => this.#camera.pan(PAN_PIXELS, 0),
      ArrowUp: () => this.#camera.pan(0, -PAN_PIXELS),
      ArrowDown: () => this.#camera.pan(0, PAN_PIXELS),
      "+": () => this.zoom(1),
      "=": () => this.zoom(1),
      "-": () => this.zoom(-1),
      0: () => this.fit(),
    };
    const act = keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
    this.#paintSoon();
  }

  /** @param {(id: string) => void} onPick */
  #followPointer(onPick) {
    const { canvas } = this;
    let travelled = 0;
    canvas.addEventListener("pointerdown", ({ pointerId }) => {
      canvas.setPointerCapture(pointerId);
      travelled = 0;
    });
    canvas.addEventListener("pointermove", ({ pointerId, movementX, movementY }) => {
      if (!canvas.hasPointerCapture(pointerId)) return;
      travelled += Math.hypot(movementX, movementY);
      if (travelled > DRAG_PIXELS) this.#camera.pan(-movementX, -movementY);
      this.#paintSoon();
    });
    canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const id = travelled <= DRAG_PIXELS && this.#nearest(offsetX, offsetY);
      if (id) onPick(id);
    });
    const zoom = (/** @type {WheelEvent} */ event) => {
      // Until the map is clicked, the wheel scrolls the page past it.
      if (document.activeElement !== canvas && !event.ctrlKey) return;
      event.preventDefault();
      this.#camera.zoom(1.2 ** -Math.sign(event.deltaY), event.offsetX, event.offsetY);
      this.#paintSoon();
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #nearest(x, y) {
    const at = this.#camera.toWorld(x, y);
    const under = this.#squares.find(({ bounds: { left, top, right, bottom } }) => left <= at.x && at.x < right && top <= at.z && at.z < bottom);
    let best = { id: under?.id ?? "", distance: PICK_PIXELS };
    for (const mark of this.#marksAt(performance.now())) {
      const [left, top] = this.#camera.toScreen(mark);
      const distance = Math.hypot(left - x, top - y);
      if (distance < best.distance) best = { id: mark.id, distance };
    }
    return best.id;
  }

  /** @param {number} time */
  #marksAt(time) {
    const left = 1 - (time - this.#slide.start) / this.#slide.duration;
    if (!(left > 0)) return this.#marks;
    return this.#marks.map((mark) => {
      const { x, z } = this.#before.get(mark.id) ?? mark;
      if (Math.hypot(x - mark.x, z - mark.z) > MAX_SLIDE_TILES) return mark;
      return { ...mark, x: mark.x + (x - mark.x) * left, z: mark.z + (z - mark.z) * left };
    });
  }

  #paintSoon() {
    if (this.#isPaintDue) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      if (this.canvas.isConnected) this.#paint();
    });
  }

  #paint() {
    const [canvas, camera, now] = [this.canvas, this.#camera, performance.now()];
    const pen = canvas.getContext("2d", { alpha: false });
    if (!pen) return;
    [camera.width, camera.height] = [canvas.clientWidth, canvas.clientHeight];
    const [width, height] = [camera.width, camera.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const { walls, floors } = this.#ground;
    const bounds = walls ? { left: 0, top: 0, right: walls.width, bottom: walls.height } : (floors?.bounds ?? this.#reach);
    if (camera.fits && Number.isFinite(bounds.left)) camera.fit(bounds);

    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", lineJoin: "round" });
    paintGround(pen, camera, this.#ground);
    paintRegions(pen, camera, this.#squares, bounds);
    paintMarks(pen, camera, this.#marksAt(now), this.#selected, floors);
    if (now < this.#slide.start + this.#slide.duration && !this.#isFrameAwaited) {
      this.#isFrameAwaited = true;
      setTimeout(() => {
        this.#isFrameAwaited = false;
        this.#paintSoon();
      }, FRAME_MS);
    }
  }
}
