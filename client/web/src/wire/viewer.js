import { WireError } from "../errors.js";
import { Calls } from "./calls.js";
import { Lanes } from "./lanes.js";
import { readPacket } from "./packet.js";
import { BULK_LANE, FromWorld, MAIN_LANE, PROBLEM_KINDS, ToWorld } from "./protocol.js";
import { Schema, shortName } from "./schema.js";
import { Terrains } from "./terrains.js";
import { View } from "./view.js";

/** @import { Events, Outcome, Value } from "../types.js" */
/** @import { Call } from "./calls.js" */
/** @import { Packet } from "./packet.js" */
/** @import { WorldFrame, WorldRpc } from "./protocol.js" */

/** @typedef {{ [Name in keyof Events]: [Name, Events[Name]] }[keyof Events]} PublicEvent */
/** @typedef {PublicEvent | ["outcome", { call: Call, outcome: Outcome }]} WorldEvent */

/**
 * How many packets may wait for the frames that they overtook. One that is pushed out goes
 * unacknowledged, so the world sends its contents again.
 */
const EARLY_PACKETS = 32;
const RECENT_PACKETS = 32;

/** The client's side of the world protocol, across teleports, reloads and resumes. It does no I/O. */
export class Viewer {
  /**
   * The current view, or the last one while there is none.
   * @type {View | undefined}
   */
  view;
  /** Whether `view` is still fed, or will be by the region that the character is crossing into. */
  isAttached = false;
  /** While set, calls and a logout wait, so that the connection can be replaced with nothing in flight. */
  isHolding = false;
  /**
   * The game's reason, if it has vetoed the latest logout.
   * @type {string | null}
   */
  logoutVeto = null;
  /** @type {WorldEvent[]} */
  #events = [];
  #calls = new Calls(this.#events);
  #terrains = new Terrains();
  #lanes = new Lanes();
  /** @type {Packet[]} */
  #early = [];
  #received = { packet: 0, earlier: 0n };
  #settled = 0;
  #isCrossing = false;
  /** How often the view has gone on in another region. */
  crossings = 0;
  /** @type {"none" | "owed" | "due"} */
  #ack = "none";
  /** @type {"no" | "wanted" | "sent"} */
  #logOut = "no";

  /** Whether a call or a logout was sent and is not answered yet. */
  get hasCallsInFlight() {
    return this.#calls.anySent || this.#logOut === "sent";
  }

  /** Whether one of the latest state packets is missing. */
  get isLosingPackets() {
    const recent = (1n << BigInt(Math.min(this.#received.packet, RECENT_PACKETS))) - 1n;
    return (this.#received.earlier & recent) !== recent;
  }

  /** @param {Uint8Array} bytes The `world` bytes of a frame. */
  handleFrame(bytes) {
    for (const sized of this.#terrains.admit({ frame: FromWorld.decode(bytes), size: bytes.length })) this.#lanes.push(sized);
    for (let frame; (frame = this.#lanes.nextReady()); ) {
      this.#applyFrame(frame);
      // Before the next frame, which may be a call that counts on this state.
      for (const packet of this.#early.splice(0)) this.#applyPacket(packet);
    }
    const ground = this.#terrains.takeChange();
    if (ground) this.view?.setGround(ground);
  }

  /** @param {Uint8Array} bytes */
  handleDatagram(bytes) {
    this.#applyPacket(readPacket(bytes));
  }

  /** Calls that were not sent yet wait for the next connection. */
  handleDisconnect() {
    this.#endView();
    this.#terrains.handleDisconnect();
    this.#lanes = new Lanes();
    this.#early = [];
  }

  /** The connection is gone for good: every open call gets its outcome. */
  handleClose() {
    this.handleDisconnect();
    this.#calls.refuseUnsent();
  }

  /**
   * Queues a call, which ends in an `outcome` event, or throws the reason why it cannot be made.
   * @param {string} name
   * @param {Value} value
   * @param {number} seenTick The tick that the player is looking at.
   * @returns {Call}
   */
  call(name, value, seenTick) {
    if (this.#logOut !== "no") throw new Error("the client is logging out");
    const worldTick = this.isAttached && !this.#isCrossing ? Math.max(seenTick - (this.view?.tickOffset ?? 0), 0) : 0;
    const call = { name, payload: (this.view?.schema ?? new Schema()).encodeCall(name, value), seenTick: worldTick };
    this.#calls.queue(call);
    return call;
  }

  /** @param {Call} call */
  isAheadOfView(call) {
    return this.#calls.isAheadOf(call, this.#settled);
  }

  /** Asks to log out, as soon as every call has its outcome. */
  logOut() {
    if (this.#logOut === "no") [this.#logOut, this.logoutVeto] = ["wanted", null];
  }

  /** Acknowledges what has arrived, if anything has. */
  acknowledge() {
    if (this.#ack === "owed") this.#ack = "due";
  }

  /**
   * The next thing to send: a datagram if its lane is null. Poll it before taking events, since it
   * can refuse calls.
   * @returns {{ lane: number | null, bytes: Uint8Array } | undefined}
   */
  pollTransmit() {
    const request = this.#terrains.takeRequest(this.isAttached ? this.view : undefined);
    if (request) return { lane: MAIN_LANE, bytes: ToWorld.encode(request) };
    if (!this.view || !this.isAttached || this.#isCrossing) return undefined;
    /** @type {Value} */
    const message = { view: this.#lanes.view };
    const outgoing = !this.isHolding && this.#calls.nextOutgoing(this.view.schema);
    let lane = null;
    if (outgoing) {
      [lane, message.calls] = [outgoing.channel, [outgoing.call]];
    } else if (!this.isHolding && this.#logOut === "wanted" && this.#calls.isEmpty) {
      [lane, message.log_out, this.#logOut] = [MAIN_LANE, true, "sent"];
    } else if (this.#ack !== "due") {
      return undefined;
    }
    if (this.#ack !== "none") {
      const { applied } = this.#lanes;
      message.ack = { ...this.#received, frames: applied[MAIN_LANE], bulk_frames: applied[BULK_LANE] };
    }
    this.#ack = "none";
    return { lane, bytes: ToWorld.encode(message) };
  }

  /** What has happened since the last time. The view already reflects it. */
  takeEvents() {
    return this.#events.splice(0);
  }

  /** @param {WorldFrame} frame */
  #applyFrame(frame) {
    const goesOn = frame.entered?.former_tick !== undefined;
    if (frame.entered && goesOn) {
      if (!this.view || !this.#isCrossing) throw new WireError("a view goes on from none");
      this.view.cross(frame.entered, frame.tick, frame.schema);
      this.#isCrossing = false;
      this.crossings++;
    } else if (frame.entered) {
      this.#endView();
      this.view = new View(frame.entered, this.#terrains.of(frame.entered), frame.tick, this.#events);
      this.isAttached = true;
      this.#events.push(["entered", { world: this.view.world, map: this.view.map }]);
      const { followsTeleport, teleportFailure: message } = this.view;
      if (followsTeleport && message) this.#events.push(["problem", { kind: "teleport", message }]);
    }
    const { view } = this;
    if (!view) throw new WireError("a frame came before any view");
    const tick = frame.tick + view.tickOffset;
    this.#oweAck();
    view.hearOf(tick);
    if (frame.schema && !goesOn) view.setSchema(frame.schema, tick);
    for (const table of frame.tables) view.setTable(table);
    for (const slot of frame.despawns) view.despawn(slot, tick);
    for (const { slot, id } of frame.spawns) view.spawn(slot, String(id), tick);
    if (frame.state.length > 0) view.apply(frame.state, tick);
    for (const patch of frame.patches) view.patch(patch, tick);
    if (frame.caught_up) view.dropKept(tick);
    for (const rpc of frame.rpcs) this.#deliver(view, rpc, tick);
    for (const verdict of frame.outcomes) this.#calls.settle(verdict);
    for (const { kind, message } of frame.problems) {
      if (PROBLEM_KINDS[kind] === "logout") [this.#logOut, this.logoutVeto] = ["no", message];
      this.#events.push(["problem", { kind: PROBLEM_KINDS[kind] ?? "unspecified", message }]);
    }
    if (frame.left) {
      this.#calls.takeBack(frame.moving);
      this.#endView();
      [this.isAttached, this.#isCrossing] = [frame.crossing, frame.crossing];
      if (!frame.crossing) this.#events.push(["left", {}]);
    }
  }

  /** @param {Packet} packet */
  #applyPacket(packet) {
    const viewsAhead = ((packet.view - this.#lanes.view) << 24) >> 24;
    if (viewsAhead > 0) return this.#keep(packet);
    const { view } = this;
    if (viewsAhead < 0 || !view || !this.isAttached || this.#isCrossing) return;
    const tick = packet.tick + view.tickOffset;
    // What it says of entities already in view need not wait for a lost spawn.
    view.hearOf(tick);
    view.apply(packet.body, tick);
    this.#settled = Math.max(this.#settled, packet.settled);
    // One that only tells the tick has no number, and is not acknowledged.
    if (packet.number === 0) return;
    if (packet.frames > this.#lanes.applied[MAIN_LANE]) return this.#keep(packet);
    if (this.#record(packet.number)) for (const rpc of packet.rpcs) this.#deliver(view, rpc, tick);
  }

  /** @param {Packet} packet */
  #keep(packet) {
    if (this.#early.push(packet) > EARLY_PACKETS) this.#early.shift();
  }

  /**
   * @param {View} view
   * @param {WorldRpc} rpc
   * @param {number} tick
   */
  #deliver({ schema }, { rpc, payload, entity }, tick) {
    const known = schema.rpc(rpc);
    const value = known && schema.decode(known.name, payload, this.#events);
    if (!known || !value) return;
    this.#events.push(["rpc", { name: shortName(known.name), value, entity: entity ? String(entity) : null, tick }]);
  }

  #endView() {
    this.#calls.endView();
    [this.isAttached, this.#isCrossing] = [false, false];
    this.#received = { packet: 0, earlier: 0n };
    this.#settled = 0;
    if (this.#logOut === "sent") this.#logOut = "wanted";
  }

  #oweAck() {
    if (this.#ack === "none") this.#ack = "owed";
  }

  /**
   * Notes a packet for the next acknowledgement. Returns whether it is the newest yet.
   * @param {number} number
   */
  #record(number) {
    this.#oweAck();
    if (!Number.isSafeInteger(number)) throw new WireError("a number is too large");
    /** @type {(bits: bigint, by: number) => bigint} */
    const shifted = (bits, by) => (by < 64 ? BigInt.asUintN(64, bits << BigInt(by)) : 0n);
    const { packet, earlier } = this.#received;
    const gap = number - packet;
    if (gap > 0) this.#received = { packet: number, earlier: shifted(earlier, gap) | shifted(1n, gap - 1) };
    else if (gap < 0) this.#received.earlier |= shifted(1n, -gap - 1);
    return gap > 0;
  }
}
