import { CHANNELS } from "./protocol.js";

/** @import { Outcome } from "../types.js" */
/** @import { RpcType, Verdict } from "./protocol.js" */
/** @import { Schema } from "./schema.js" */
/** @import { WorldEvent } from "./viewer.js" */

/** Past this many calls without an outcome, new ones are refused. */
const MAX_PENDING = 4096;
/** A gateway takes frames of 64 KiB. */
const MAX_PAYLOAD = 60 << 10;
/** It has to fit a datagram. */
const MAX_UNRELIABLE_PAYLOAD = 1000;

/** @typedef {{ name: string, payload: Uint8Array, seenTick: number }} Call */
/** @typedef {{ call: Call, rpc: RpcType, number: number, schema: Schema }} Sent */

/** The client's calls, from when it makes them until it knows what became of them. */
export class Calls {
  /**
   * Oldest first, and all older than the unsent.
   * @type {Sent[]}
   */
  #sent = [];
  /** @type {Call[]} */
  #unsent = [];
  /**
   * By channel, with null for the unreliable ones.
   * @type {Map<number | null, number>}
   */
  #lastNumbers = new Map();
  #events;

  /** @param {WorldEvent[]} events Where it reports outcomes. */
  constructor(events) {
    this.#events = events;
  }

  get isEmpty() {
    return !this.anySent && this.#unsent.length === 0;
  }

  get anySent() {
    return this.#sent.length > 0;
  }

  /**
   * Throws a `RangeError` if it is past a limit.
   * @param {Call} call
   */
  queue(call) {
    if (call.payload.length > MAX_PAYLOAD) {
      throw new RangeError(`${call.name} has ${call.payload.length} bytes; the limit is ${MAX_PAYLOAD}`);
    }
    if (this.#sent.length + this.#unsent.length >= MAX_PENDING) {
      throw new RangeError(`${MAX_PENDING} calls are still unanswered`);
    }
    this.#unsent.push(call);
  }

  /**
   * The next `world.Call` to put on the wire, and its channel unless it is unreliable.
   * @param {Schema} schema
   */
  nextOutgoing(schema) {
    for (let call; (call = this.#unsent.shift()); ) {
      const rpc = schema.callable(call.name);
      if (!rpc || rpc.channel >= CHANNELS) {
        this.#refuse(call, schema.noSuchRpc(call.name));
      } else if (rpc.unreliable && call.payload.length > MAX_UNRELIABLE_PAYLOAD) {
        this.#refuse(call, `an unreliable call has at most ${MAX_UNRELIABLE_PAYLOAD} bytes`);
      } else {
        const channel = rpc.unreliable ? null : rpc.channel;
        const number = (this.#lastNumbers.get(channel) ?? 0) + 1;
        this.#lastNumbers.set(channel, number);
        if (rpc.unreliable) this.#end(call, { status: "sent" });
        else this.#sent.push({ call, rpc, number, schema });
        return { channel, call: { rpc: rpc.id, payload: call.payload, number, seen_tick: call.seenTick } };
      }
    }
    return undefined;
  }

  /** @param {Verdict} verdict */
  settle({ channel, number, refusal, reply: bytes }) {
    const index = this.#sent.findIndex((sent) => sent.rpc.channel === channel && sent.number === number);
    if (index < 0) return;
    const [{ call, rpc, schema }] = this.#sent.splice(index, 1);
    if (refusal !== undefined) return this.#refuse(call, refusal);
    const reply = bytes && schema.decode(rpc.reply, bytes, this.#events);
    this.#end(call, reply ? { status: "replied", reply } : { status: "applied" });
  }

  /**
   * Whether a state that reflects channel 0 up to `settled` is still without this call.
   * @param {Call} call
   * @param {number} settled
   */
  isAheadOf(call, settled) {
    const sent = this.#sent.find((sent) => sent.call === call);
    return sent ? sent.rpc.channel !== 0 || sent.number > settled : this.#unsent.includes(call);
  }

  /**
   * The world has said that it applied none of the open calls, so the next world may.
   * @param {boolean} isSameWorld
   */
  takeBack(isSameWorld) {
    const kept = [];
    for (const { call, rpc } of this.#sent.splice(0)) {
      if (rpc.world_bound && !isSameWorld) this.#refuse(call, "the character has left that world");
      else kept.push(Object.assign(call, { seenTick: 0 }));
    }
    this.#unsent = [...kept, ...this.#unsent];
  }

  /** Whatever is still open may or may not have been applied. */
  endView() {
    for (const { call } of this.#sent.splice(0)) this.#end(call, { status: "unknown" });
    this.#lastNumbers.clear();
  }

  /** No world will come any more. */
  refuseUnsent() {
    for (const call of this.#unsent.splice(0)) this.#refuse(call, "the connection has ended");
  }

  /**
   * @param {Call} call
   * @param {string} message
   */
  #refuse(call, message) {
    this.#end(call, { status: "refused", message });
  }

  /**
   * @param {Call} call
   * @param {Outcome} outcome
   */
  #end(call, outcome) {
    this.#events.push(["outcome", { call, outcome }]);
  }
}
