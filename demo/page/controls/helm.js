import { FloorPlan } from "/client/index.js";

import { accepts, pilotOf } from "../ships.js";

/** Turns what is held down, on any device, into orders, and sends only those that change something. */
export class Helm {
  #client;
  /** @type {{ dx: number, dz: number } | null} Null while the ship follows a click. */
  #heading = null;
  #firing = false;
  #arrivals = new EventTarget();

  /** @param {import("/client/index.js").Client} client */
  constructor(client) {
    this.#client = client;
    // An order may have been lost with the last world or link, or refused while its plugin was out.
    const repeatOrders = () => {
      if (accepts(client, "Steer")) this.#sendHeading();
      if (accepts(client, "SetFiring")) this.#sendFiring();
    };
    let { world } = client.view;
    client.on("entered", (entered) => {
      if (entered.world !== world) this.#arrivals.dispatchEvent(new Event("arrival"));
      world = entered.world;
      repeatOrders();
    });
    client.on("schema", repeatOrders);
  }

  /**
   * Calls `letGo` when the ship has come through a portal. It is then beside the portal that leads
   * back, so a control that is still held must stop steering.
   * @param {() => void} letGo
   * @param {AbortSignal} signal
   */
  onArrival(letGo, signal) {
    this.#arrivals.addEventListener("arrival", letGo, { signal });
  }

  /**
   * @param {{ x: number, z: number }} point
   * @param {boolean} isOnTop Whether the station's top deck is meant, and not the one that is in sight.
   */
  flyTo(point, isOnTop) {
    const client = this.#client;
    const { mesh, me } = client.view;
    this.#heading = null;
    client.moveTo(mesh ? FloorPlan.of(mesh).pick(point, isOnTop ? Infinity : (client.pose(me)?.y ?? 0)) : point);
  }

  /**
   * With two zeros, the ship stops.
   * @param {number} dx
   * @param {number} dz
   */
  steer(dx, dz) {
    if (dx === (this.#heading?.dx ?? 0) && dz === (this.#heading?.dz ?? 0)) return;
    this.#heading = { dx, dz };
    this.#sendHeading();
  }

  /** @param {boolean} firing */
  fire(firing) {
    if (firing === this.#firing) return;
    this.#firing = firing;
    this.#sendFiring();
  }

  layMine() {
    this.#client.call("LayMine");
  }

  /** Parks a drone if one follows the ship, and otherwise calls one. */
  toggleDrone() {
    const { entities, me } = this.#client.view;
    const hasOne = [...entities.values()].some((entity) => pilotOf(this.#client, entity)?.id === me);
    this.#client.call(hasOne ? "ParkDrone" : "CallDrone");
  }

  #sendHeading() {
    if (!this.#heading) return;
    const { dx, dz } = this.#heading;
    if (dx || dz) this.#client.steer(dx, dz);
    else this.#client.stop();
  }

  #sendFiring() {
    this.#client.call("SetFiring", { firing: this.#firing });
  }
}
