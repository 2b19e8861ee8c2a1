// The client's side of the lockstep plugin.
//
// A fresh view may come from a server that has lost the newest frames. So the follower then runs nothing until the
// server has compared their histories, and has either confirmed the frames that it has or sent a snapshot.

import { PACKAGE } from "./inbox.js";
import { Outbox } from "./outbox.js";
import { Playback } from "./playback.js";

/** @import { Session } from "../session/session.js" */
/** @import { Simulation, Step, Value } from "../types.js" */
/** @import { Incoming } from "./inbox.js" */

const MAX_INPUT_BYTES = 512;
const MAX_WAITING_INPUTS = 64;
const SNAPSHOT_PART_BYTES = 32 << 10;
/** More than the longest log has. */
const MAX_READY_FRAMES = 1 << 18;
/** An application that takes no steps loses the oldest notices past this many. */
const MAX_NOTICES = 64;
/** How many inputs are sent at once between two ticks. The rest go with the next answer. */
const PROMPT_INPUTS = 2;

/**
 * One client's simulation of its world's match, across resumes, takeovers and teleports.
 * @template {Simulation} S
 */
export class Follower {
  #session;
  #load;
  #playback;
  #outbox = new Outbox();
  /** @type {"wanted" | "asked" | "live" | "closed"} */
  #status = "wanted";
  #feed = 0;
  /**
   * `history` is the server's name for all frames so far, or 0 if it is to send a snapshot.
   * @type {{ id: number | bigint, history: number | bigint, seat: number | null }}
   */
  #match = { id: 0, history: 0, seat: null };
  #inputDelay = 0;
  /** @type {Step[]} */
  #notices = [];
  #owesReport = false;
  #promptInputs = 0;

  /**
   * @param {Session} session
   * @param {(state: Uint8Array) => S} load
   */
  constructor(session, load) {
    if (session.lockstep.isOpen) throw new Error("this client follows a match already");
    session.lockstep.isOpen = true;
    this.#session = session;
    this.#load = load;
    this.#playback = new Playback(load);
    this.#exchange();
  }

  /**
   * From the first `resynced` step on.
   * @returns {S | null}
   */
  get state() {
    return this.#playback.state;
  }

  /** The frame that the state comes after. */
  get frame() {
    return this.#playback.frame;
  }

  /** How many frames have arrived and are not run yet. */
  get framesReady() {
    return this.#playback.ready.length;
  }

  /** The character's seat, unless it only watches or the match has ended. */
  get seat() {
    return this.#match.seat;
  }

  /**
   * Takes the next step, if there is one, which runs one frame at most. Call it at least once a tick, since it also
   * answers the server.
   * @returns {Step | null}
   */
  tryStep() {
    this.#exchange();
    const step = this.#notices.shift() ?? (this.#status === "live" ? this.#playback.step() : null);
    if (step?.kind === "ran") this.#outbox.addHash(step.frame, step.hash);
    if (step?.kind === "failed") {
      this.#forgetMatch();
      // It stays on the server's list, to hear of the next match.
      [this.#status, this.#feed] = ["asked", 0];
    }
    return step;
  }

  /**
   * Waits for the next step. Rejects with `Closed` once the connection has ended.
   * @returns {Promise<Step>}
   */
  async nextStep() {
    const session = this.#session;
    for (;;) {
      const step = this.tryStep();
      if (step) return step;
      if (this.#status === "closed") throw new Error("this follower is closed");
      if (session.status === "closed") throw await session.whenClosed;
      await session.until(() => session.lockstep.messages.length > 0 || this.#hasStep());
    }
  }

  /**
   * Sends an input, and returns the frame that it is for. Throws a `RangeError` if it cannot be taken.
   * @param {Uint8Array} input
   */
  submit(input) {
    if (!(input instanceof Uint8Array)) throw new TypeError("an input is a Uint8Array");
    if (input.length > MAX_INPUT_BYTES) throw new RangeError(`an input has ${input.length} bytes; the limit is ${MAX_INPUT_BYTES}`);
    if (this.seat === null) throw new RangeError("this character has no seat in a running match");
    const { inputs } = this.#outbox;
    if (inputs.length >= MAX_WAITING_INPUTS) throw new RangeError(`${MAX_WAITING_INPUTS} inputs are still waiting for their frames`);
    const frame = this.#playback.received + this.#inputDelay;
    inputs.push({ frame, data: input.slice() });
    if (this.#promptInputs-- > 0) this.#owesReport = true;
    this.#exchange();
    return frame;
  }

  /** Stops following. */
  close() {
    if (this.#status === "closed") return;
    [this.#status, this.#match.seat] = ["closed", null];
    Object.assign(this.#session.lockstep, { isOpen: false, messages: [] });
    this.#call("LockstepFollow", {});
  }

  /** `submit` may have read the inbox while `nextStep` waited. */
  #hasStep() {
    return this.#status === "closed" || this.#notices.length > 0 || (this.#status === "live" && this.framesReady > 0);
  }

  #exchange() {
    if (this.#status === "closed") return;
    const inbox = this.#session.lockstep;
    for (const message of inbox.messages.splice(0)) this.#handle(message);
    if (this.framesReady > MAX_READY_FRAMES && this.#match.history !== 0) [this.#status, this.#match.history] = ["wanted", 0];
    const { received } = this.#playback;
    if (this.#status === "wanted") {
      [this.#status, this.#feed] = ["asked", ++inbox.lastFeed];
      const request = { feed: this.#feed, match_id: this.#match.id, frame: received, history: this.#match.history };
      if (!this.#call("LockstepFollow", request)) this.#noMatch("this world does not run the lockstep plugin");
    } else if (this.#status === "live" && this.#owesReport) {
      this.#owesReport = false;
      this.#call("LockstepReport", { feed: this.#feed, received, ...this.#outbox.report() });
    }
  }

  /** @param {Incoming} message */
  #handle({ name, value }) {
    const [isAsked, isLive] = [this.#status === "asked", this.#status === "live"];
    if (name === "LockstepResync") this.#status = "wanted";
    else if (name === "refused" && isAsked) this.#noMatch(value.message);
    else if (name === "LockstepBacklog" && value.frames) this.#handle({ name: "LockstepFrames", value: value.frames });
    else if (name === "LockstepDesync") {
      this.#notify({ kind: "desync", frame: Number(value.frame), odd: value.odd.map(String), outvoted: value.outvoted });
    } else if (value.feed === this.#feed) {
      if (name === "LockstepSync" && isAsked) this.#handleSync(value);
      if (name === "LockstepFrames" && isLive) this.#handleFrames(value);
      if (name === "LockstepSnapshotWanted" && isLive) this.#upload(value.frame);
    }
  }

  /** @param {Value} sync */
  #handleSync(sync) {
    if (sync.match_id === 0) return this.#noMatch("no match has started in this world");
    if (sync.match_id !== this.#match.id) this.#outbox = new Outbox();
    if (sync.snapshot) {
      this.#playback.restart(sync);
      this.#outbox.hashes = [];
    }
    [this.#status, this.#match.id, this.#inputDelay] = ["live", sync.match_id, sync.input_delay];
    if (sync.frames) this.#handleFrames(sync.frames);
  }

  /** @param {Value} message */
  #handleFrames(message) {
    [this.#owesReport, this.#promptInputs] = [true, PROMPT_INPUTS];
    this.#outbox.acknowledge(message);
    const known = this.#playback.received + 1 - Number(message.first);
    // One that leaves a gap comes again, and one that ends early is out of date.
    if (known < 0 || known > message.frames.length) return;
    for (const frame of message.frames.slice(known)) this.#playback.push(frame);
    [this.#match.history, this.#match.seat] = [message.history, message.seat ?? null];
    if (this.seat === null) this.#outbox.dropInputs();
  }

  /** @param {number} frame */
  #upload(frame) {
    const saved = this.#playback.checkpoints.find((it) => it.frame === frame)?.saved ?? new Uint8Array();
    for (let at = 0; at <= saved.length; at += SNAPSHOT_PART_BYTES) {
      this.#call("LockstepSnapshotPart", { feed: this.#feed, frame, data: saved.subarray(at, at + SNAPSHOT_PART_BYTES) });
    }
  }

  /**
   * Returns whether the world has that RPC.
   * @param {string} name
   * @param {Value} value
   */
  #call(name, value) {
    const isKnown = Boolean(this.#session.view.schema.callable(`${PACKAGE}.${name}`));
    if (isKnown) void this.#session.call(`${PACKAGE}.${name}`, value);
    return isKnown;
  }

  /** @param {string} reason */
  #noMatch(reason) {
    this.#forgetMatch();
    this.#notify({ kind: "no_match", reason });
  }

  #forgetMatch() {
    this.#match = { id: 0, history: 0, seat: null };
    this.#playback = new Playback(this.#load);
  }

  /** @param {Step} notice */
  #notify(notice) {
    if (this.#notices.push(notice) > MAX_NOTICES) this.#notices.shift();
  }
}
