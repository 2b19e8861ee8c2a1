import { accepts } from "../ships.js";

/** Turns what is held down, on any device, into orders, and sends only those that change something. */
export class Helm {
  #client;
  /** @type {{ dx: number, dz: number } | null} Null while the ship follows a click. */
  #heading = null;
  #firing = false;

  /** @param {import("/client/index.js").Client} client */
  constructor(client) {
    this.#client = client;
    // An order may have been lost with the last world or link, or refused while its plugin was out.
    const repeatOrders = () => {
      if (accepts(client, "Steer")) this.#sendHeading();
      if (accepts(client, "SetFiring")) this.#sendFiring();
    };
    client.on("entered", repeatOrders);
    client.on("schema", repeatOrders);
  }

  /** @param {{ x: number, z: number }} point */
  flyTo({ x, z }) {
    this.#heading = null;
    this.#client.moveTo(x, z);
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
