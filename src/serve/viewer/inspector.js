import { describeEntity, describeFields } from "./describe.js";
import { find, make, write } from "./dom.js";

/** The entities in view, those without a position too, and the components of the chosen one. */
export class Inspector {
  #client;
  #list = find("select", "entities");
  #components = find("dl", "components");
  #chosen = "";
  #shownNames = "";

  /**
   * @param {import("/client/index.js").Client} client
   * @param {AbortSignal} signal
   */
  constructor(client, signal) {
    this.#client = client;
    this.#components.replaceChildren();
    this.#list.addEventListener("change", () => this.choose(this.#list.value), { signal });
  }

  /** The own character, unless another entity was chosen and is still in view. */
  get chosen() {
    const { entities, me } = this.#client.view;
    return entities.has(this.#chosen) ? this.#chosen : me;
  }

  /** @param {string} id */
  choose(id) {
    this.#chosen = id;
    this.refresh();
  }

  refresh() {
    this.#listEntities();
    this.#listComponents();
  }

  /** Keeps the options that stay, so that the list does not jump under the pointer. */
  #listEntities() {
    const { entities, me } = this.#client.view;
    const options = new Map([...this.#list.options].map((option) => [option.value, option]));
    for (const [id, option] of options) if (!entities.has(id)) option.remove();
    for (const [id, entity] of entities) {
      const option = options.get(id) ?? this.#list.appendChild(new Option("", id));
      write(option, `${describeEntity(entity)} #${id}${id === me ? " (you)" : ""}`);
    }
    if (this.#list.value !== this.chosen) this.#list.value = this.chosen;
  }

  #listComponents() {
    const entity = this.#client.view.entity(this.chosen);
    const rows = Object.entries(entity?.components ?? {}).sort(([one], [other]) => one.localeCompare(other));
    if (entity?.pose) {
      const { x, y, z, yaw, orientation, flying } = entity.pose;
      rows.push(["Position", { x, y, z }], ["Facing", { yaw }]);
      if (orientation) rows.push(["Orientation", orientation]);
      if (flying) rows.push(["Flying", {}]);
    }
    const names = rows.map(([name]) => name);
    if (names.join() !== this.#shownNames) {
      this.#shownNames = names.join();
      this.#components.replaceChildren(...names.flatMap((name) => [make("dt", {}, name), make("dd", {})]));
    }
    this.#components.querySelectorAll("dd").forEach((cell, row) => write(cell, describeFields(rows[row][1] ?? {}).join("\n")));
  }
}
