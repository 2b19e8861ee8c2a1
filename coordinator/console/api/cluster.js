import { History } from "../widgets/chart.js";
import { poll } from "./polling.js";

/** @import { Api } from "./client.js" */
/** @import { ClusterNode, World } from "./rows.js" */

const PAUSE_MS = 1000;
const REMEMBER_GONE_MS = 5 * 60_000;

/** The nodes and worlds, kept up to date for every view. */
export class Cluster {
  /** @type {ClusterNode[]} */
  nodes = [];
  /**
   * Nodes whose leases ended lately. The API just leaves them out.
   * @type {(ClusterNode & { goneAt: number })[]}
   */
  gone = [];
  /** @type {World[] | null} */
  #worlds = null;
  /** Of all worlds together. */
  history = new History();
  #changes = new EventTarget();

  /**
   * @param {Api} api
   * @param {AbortSignal} signal
   * @param {(problem: string) => void} report
   */
  constructor(api, signal, report) {
    this.refresh = poll({ signal, pause: PAUSE_MS, report }, async () => {
      // Each has its own causes to fail, and in an outage the other is what one needs.
      const results = await Promise.allSettled([
        api.nodes().then((nodes) => this.#takeNodes(nodes)),
        api.worlds().then((worlds) => this.#takeWorlds(worlds)),
      ]);
      this.#changes.dispatchEvent(new Event("change"));
      for (const result of results) if (result.status === "rejected") throw result.reason;
    });
  }

  get worlds() {
    return this.#worlds ?? [];
  }

  /** Whether the worlds have been listed even once. */
  get knowsWorlds() {
    return this.#worlds !== null;
  }

  /**
   * A node can drain and exit between two looks, and would then seem to have died.
   * @param {string} id
   */
  markDraining(id) {
    for (const node of [...this.nodes, ...this.gone]) node.draining ||= node.id === id;
  }

  /**
   * Whether a draining node has nothing left. One of `dev` then stays listed.
   * @param {ClusterNode} node
   */
  isDrained({ id, draining, load }) {
    return draining && load === 0 && !this.worlds.some((world) => world.space === id);
  }

  /**
   * Calls `listener` now if anything is known, and after each look.
   * @param {AbortSignal} signal
   * @param {() => void} listener
   */
  watch(signal, listener) {
    this.#changes.addEventListener("change", listener, { signal });
    if (this.knowsWorlds || this.nodes.length > 0) listener();
  }

  /** @param {ClusterNode[]} nodes */
  #takeNodes(nodes) {
    const [now, listed] = [Date.now(), new Set(nodes.map((node) => node.id))];
    const seen = [...this.gone, ...this.nodes.map((node) => ({ ...node, goneAt: now }))];
    this.gone = seen.filter((node) => !listed.has(node.id) && now - node.goneAt < REMEMBER_GONE_MS);
    this.nodes = nodes;
  }

  /** @param {World[]} worlds */
  #takeWorlds(worlds) {
    /** @param {(world: World) => number} of */
    const highest = (of) => worlds.reduce((most, world) => Math.max(most, of(world)), 0);
    this.#worlds = worlds.toSorted((one, other) => Number(one.id) - Number(other.id));
    this.history.add({
      players: worlds.reduce((sum, world) => sum + world.players, 0),
      tick: highest((world) => world.micros_per_tick),
      commitAge: highest((world) => world.commit_age_ms),
      lastCommit: highest((world) => world.last_commit_ms),
    });
  }
}
