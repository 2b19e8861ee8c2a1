// The workload of `evershard bench plaza`, as in ../src/plaza.rs.

const AREA_PER_ENTITY = 78.5;
/** 4 m/s at 20 Hz. */
const STRIDE = 0.2;
const VISIBLE = 100;
/** How many clients' views the radius is fitted to. */
const SAMPLE = 1000;
/** How much further away an entity leaves a view than it enters it. */
const VIEW_MARGIN = 4;
/** How far two walkers part between two checks of range. */
const RANGE_SLACK = 2;
/** The most that a client may be off, in metres and in radians. */
const TOLERANCE = 0.02;

/** @typedef {{ x: number, z: number }} Point */
/** @typedef {Point & { yaw: number }} Pose */
/** @typedef {Pose & { waypoint: Point }} Walker */

/** @type {(from: Point, to: Point) => number} */
export const distance = (from, to) => Math.sqrt((to.x - from.x) ** 2 + (to.z - from.z) ** 2);

/** @type {(from: Point, to: Point) => number} */
const bearing = (from, to) => Math.atan2(to.z - from.z, to.x - from.x);

export class Plaza {
  #seed = 1;

  /**
   * @param {number} entities
   * @param {number} clients The first so many of the entities.
   */
  constructor(entities, clients) {
    this.side = Math.sqrt(entities * AREA_PER_ENTITY);
    this.walkers = Array.from({ length: entities }, () => this.#underWay());
    const reach = this.#fitReach(this.walkers.slice(0, Math.min(clients, SAMPLE)));
    /** An entity comes into view within this distance. */
    this.near = reach - VIEW_MARGIN / 2;
    /** It leaves beyond this one. */
    this.far = reach + VIEW_MARGIN / 2;
  }

  /** @param {Walker} walker */
  step(walker) {
    const { waypoint } = walker;
    const left = distance(walker, waypoint);
    const share = Math.min(1, STRIDE / left);
    walker.x += (waypoint.x - walker.x) * share;
    walker.z += (waypoint.z - walker.z) * share;
    if (left <= STRIDE) {
      walker.waypoint = this.#randomPoint();
      walker.yaw = bearing(walker, walker.waypoint);
    }
  }

  /**
   * Throws unless the first client sees the plaza as it is.
   * @param {(entity: number) => Pose | undefined} view
   */
  checkView(view) {
    this.walkers.forEach((actual, entity) => {
      const seen = view(entity);
      const range = distance(actual, this.walkers[0]);
      const isRight = seen
        ? range < this.far + RANGE_SLACK &&
          distance(seen, actual) <= TOLERANCE &&
          Math.abs(seen.yaw - actual.yaw) <= TOLERANCE
        : range > this.near - RANGE_SLACK;
      if (!isRight) {
        throw new Error(`${entity}, ${range} m away, is seen as ${JSON.stringify(seen)}`);
      }
    });
  }

  /**
   * A Lehmer generator, since `Math.random` takes no seed.
   * @returns {number} Between 0 and 1.
   */
  #random() {
    const modulus = 2 ** 31 - 1;
    this.#seed = (this.#seed * 48271) % modulus;
    return this.#seed / modulus;
  }

  /** @returns {Point} */
  #randomPoint() {
    return { x: this.#random() * this.side, z: this.#random() * this.side };
  }

  /** @returns {Walker} As it is after a long time, when walkers crowd the middle. */
  #underWay() {
    for (;;) {
      const [from, waypoint] = [this.#randomPoint(), this.#randomPoint()];
      // A walker is more likely to be on a long leg.
      if (this.#random() * this.side * Math.SQRT2 < distance(from, waypoint)) {
        const share = this.#random();
        const x = from.x + (waypoint.x - from.x) * share;
        const z = from.z + (waypoint.z - from.z) * share;
        return { x, z, yaw: bearing(from, waypoint), waypoint };
      }
    }
  }

  /**
   * @param {Walker[]} viewers
   * @returns {number} The radius within which they have `VISIBLE` entities on average.
   */
  #fitReach(viewers) {
    let [short, long] = [0, this.side * 2];
    for (let round = 0; round < 16; round++) {
      const reach = (short + long) / 2;
      let seen = 0;
      for (const viewer of viewers) {
        for (const other of this.walkers) seen += Number(distance(viewer, other) <= reach);
      }
      [short, long] = seen < VISIBLE * viewers.length ? [reach, long] : [short, reach];
    }
    return long;
  }
}
