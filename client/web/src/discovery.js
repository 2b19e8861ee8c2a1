import { isPrivate } from "./cleartext.js";
import { Unreachable, messageOf } from "./errors.js";
import { fromHex, toHex } from "./hex.js";
import { firstSuccess } from "./race.js";

/** @import { Time } from "./time.js" */
/** @import { Gateway } from "./wire/protocol.js" */

const TIMEOUT_MS = 5000;
/** How long one URL may take before the next is asked as well. */
const HEAD_START_MS = 500;

/** Asks `GET /login` or `GET /game` of each server in turn. */
export class Discovery {
  #servers;
  #time;
  #onAnswer;
  #isFailing = false;

  /**
   * @param {string | readonly string[]} urls
   * @param {Time} time
   * @param {(isBack: boolean) => void} onAnswer Is told of each answer, and whether the last question had none.
   */
  constructor(urls, time, onAnswer) {
    this.#servers = String(urls).split(",").map(serverAt);
    this.#time = time;
    this.#onAnswer = onAnswer;
  }

  /** Whether any server is asked over HTTPS. */
  get isEncrypted() {
    return this.#servers.some(({ protocol }) => protocol === "https:");
  }

  /**
   * The gateways to use now, the best first.
   * @param {"login" | "game"} role
   * @param {AbortSignal} [signal]
   */
  async gateways(role, signal) {
    const attempts = this.#servers.map((server) => (/** @type {AbortSignal} */ signal) => {
      return ask(new URL(role, server), signal).catch((cause) => {
        throw new Error(`${server.origin}: ${messageOf(cause)}`, { cause });
      });
    });
    const timeout = TIMEOUT_MS + HEAD_START_MS * (attempts.length - 1);
    try {
      const named = await firstSuccess(attempts, { time: this.#time, headStart: HEAD_START_MS, timeout, signal });
      this.#onAnswer(this.#isFailing);
      this.#isFailing = false;
      return named;
    } catch (error) {
      this.#isFailing = true;
      throw new Unreachable("discovery", `no gateway was found: ${messageOf(error)}`);
    }
  }
}

/**
 * Those of `named` that differ from all of `known`, if only by a certificate.
 * @param {Gateway[]} named
 * @param {Gateway[]} known
 */
export function newAmong(named, known) {
  return named.filter((gateway) => !known.map(keyOf).includes(keyOf(gateway)));
}

/**
 * What tells a gateway from others, and from itself before a restart.
 * @param {Gateway} gateway
 */
export function keyOf({ address, websocket, certificate_hashes: hashes }) {
  return [address, websocket, ...hashes.map(toHex)].join(" ");
}

/** @param {string} url */
function serverAt(url) {
  try {
    const server = new URL(url.trim());
    server.pathname = server.pathname.replace(/\/*$/, "/");
    if (/^https?:$/.test(server.protocol)) return server;
  } catch {
    // The error below says more.
  }
  throw new TypeError(`${JSON.stringify(url)} is not a server's URL, such as http://127.0.0.1:7450`);
}

/**
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function ask(url, signal) {
  // Whoever can forge an answer can name their own gateway, and so read a password.
  if (url.protocol === "http:" && !isPrivate(url)) {
    throw new Error("it is not a private address, and over http:// anyone on the way could stand in for it: use https://");
  }
  const response = await fetch(url, { signal, cache: "no-store", redirect: "error" }).catch((cause) => {
    throw new Error("it is down, or does not allow this page's origin", { cause });
  });
  const answer = await response.json().catch(() => null);
  if (typeof answer?.address !== "string") {
    throw new Error(answer?.error ?? `its answer, with status ${response.status}, names no gateway`);
  }
  return [answer, ...(answer.alternatives ?? [])].map(gatewayOf);
}

/**
 * @param {{ address: string, certificate_hashes?: string[], websocket?: string | null }} listed
 * @returns {Gateway}
 */
function gatewayOf({ address, certificate_hashes: hashes = [], websocket }) {
  const certificate_hashes = hashes.map((hash) => fromHex(hash, "a certificate hash"));
  return { address, certificate_hashes, websocket: websocket ?? "" };
}
