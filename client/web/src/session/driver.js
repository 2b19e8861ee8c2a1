import { Closed, WireError } from "../errors.js";
import { Silence, every } from "../time.js";
import { FromGame, MAIN_LANE, PROTOCOL_VERSION, ToGame } from "../wire/protocol.js";
import { Meter } from "./meter.js";
import { Resumer, isWorthResuming } from "./resumer.js";

/** @import { Connection, Inbound } from "../transport/connection.js" */
/** @import { Dialled } from "../transport/dialer.js" */
/** @import { GameFrame } from "../wire/protocol.js" */
/** @import { PublicEvent, Viewer } from "../wire/viewer.js" */
/** @import { Environment } from "./session.js" */

const TICK_MS = 100;
/** The least time between acknowledgements, each of which costs the gateway a packet each way. */
const ACK_PAUSE_MS = 175;
/** The same while packets are lost, since the world repairs only what it hears of. */
const HURRIED_ACK_PAUSE_MS = 75;
/** Every second a world sends a state packet, and a gateway answers a ping. */
const GATEWAY_TIMEOUT_MS = 2000;
/**
 * While the gateway still answers, the world is more likely overloaded than lost, and a crowd of
 * resumes would make that worse.
 */
const WORLD_TIMEOUT_MS = 6000;

/**
 * @typedef {object} Owner
 * @property {(event: PublicEvent) => void} tell
 * @property {(wasPacket: boolean) => void} follow The viewer may have changed.
 * @property {(closed: Closed) => void} close
 */

/**
 * Carries a viewer's traffic to and from a game gateway, and replaces the connection when it fails.
 * Whatever is periodic is also done when something arrives, since a hidden tab's timers are slow.
 */
export class Driver {
  /** Whether the gateway has said that silence is to be expected. */
  isWaiting = false;
  isResuming = false;
  meter;
  #time;
  #viewer;
  #owner;
  #resumer;
  /**
   * The latest, even if it has closed.
   * @type {Connection}
   */
  #connection;
  #isWelcome = false;
  #isStopped = false;
  #gatewaySilence;
  #worldSilence;
  #acknowledged = -Infinity;
  #stopTicking = () => {};

  /**
   * @param {Environment} environment
   * @param {Dialled} dialled
   * @param {Viewer} viewer
   * @param {Owner} owner
   */
  constructor(environment, { gateway, connection }, viewer, owner) {
    const { time } = environment;
    this.meter = new Meter(time, connection.transport);
    this.#time = time;
    this.#viewer = viewer;
    this.#owner = owner;
    this.#resumer = new Resumer(environment, viewer, gateway, () => this.#step());
    this.#connection = connection;
    this.#gatewaySilence = new Silence(time);
    this.#worldSilence = new Silence(time);
  }

  /** @param {Uint8Array} token */
  start(token) {
    this.#stopTicking = every(this.#time, TICK_MS, () => this.#handleTick());
    this.#send(MAIN_LANE, ToGame.encode({ hello: { protocol_version: PROTOCOL_VERSION, token } }));
    this.#connection.listen((inbound) => this.#handle(inbound));
  }

  /** @param {Closed} closed */
  stop(closed) {
    this.#isStopped = true;
    this.#stopTicking();
    this.#resumer.stop();
    this.#connection.close(closed);
  }

  handleEntered() {
    this.isWaiting = false;
    this.#resumer.handleEntered();
  }

  /** Sends what the viewer has for the world. */
  flush() {
    for (let transmit; (transmit = this.#viewer.pollTransmit()); ) {
      const { lane, bytes } = transmit;
      this.#send(lane, lane === null ? bytes : ToGame.encode({ world: bytes }));
    }
  }

  /** @param {Inbound} inbound */
  #handle({ frame, datagram, closed }) {
    this.#gatewaySilence.end();
    this.meter.figures.bytesReceived += (frame ?? datagram)?.length ?? 0;
    try {
      if (frame) this.#handleFrame(FromGame.decode(frame));
      if (datagram) this.#handleDatagram(datagram);
    } catch (error) {
      if (!(error instanceof WireError)) throw error;
      this.#owner.close(new Closed("protocol_violation", error.message));
    }
    if (closed) this.#handleLoss(closed);
    this.#step(Boolean(datagram));
  }

  /** @param {GameFrame} frame */
  #handleFrame({ welcome, world, waiting, relocate, announcement, pong }) {
    if (pong !== undefined) return this.meter.handlePong(pong);
    this.#hearWorld();
    const { crossings } = this.#viewer;
    if (world) this.#viewer.handleFrame(world);
    // No `entered` ends the wait for a region.
    if (this.isWaiting && this.#viewer.crossings !== crossings) {
      this.isWaiting = false;
      this.#owner.tell(["resumed", {}]);
    }
    if (relocate) this.#resumer.relocate(relocate.games);
    if (announcement) this.#owner.tell(["announcement", announcement]);
    if (welcome) {
      this.#isWelcome = true;
      if (this.#resumer.handleWelcome(welcome)) this.#owner.tell(["host_changed", { url: welcome.host_url }]);
    }
    if (waiting) {
      this.isWaiting = true;
      this.#owner.tell(["waiting", waiting]);
    }
  }

  /** @param {Uint8Array} packet */
  #handleDatagram(packet) {
    this.#hearWorld();
    this.meter.figures.statePackets++;
    this.#viewer.handleDatagram(packet);
    // Now rather than on a timer, so that it shares a packet with the transport's own.
    const now = this.#time.now();
    if (now - this.#acknowledged < (this.#viewer.isLosingPackets ? HURRIED_ACK_PAUSE_MS : ACK_PAUSE_MS)) return;
    this.#acknowledged = now;
    this.#viewer.acknowledge();
  }

  #hearWorld() {
    this.#worldSilence.end();
    if (this.#resumer.callOff()) this.#tellResumed();
  }

  /** @param {Closed} closed */
  #handleLoss(closed) {
    const resumer = this.#resumer;
    // Its own next connection displaces a client too. If it was somebody else, the server turns
    // that connection away.
    if (closed.reason === "displaced" && resumer.hasSuperseded) {
      closed = this.#connection.closed = new Closed("lost", "the connection was lost while resuming");
    }
    const mayResume = this.#viewer.view || resumer.isTrying || closed.reason === "shutting_down";
    if (!(mayResume && resumer.isPossible && isWorthResuming(closed))) return this.#owner.close(closed);
    if (closed.reason === "lost") resumer.handleTimeout();
    this.#viewer.handleDisconnect();
    this.#startResuming();
  }

  #handleTick() {
    const { closed } = this.#connection;
    // With a connection, it is for the server to say when it is over.
    if (closed && this.#resumer.isGraceOver) return this.#owner.close(closed);
    const [gateway, world] = [this.#gatewaySilence.check(), this.#worldSilence.check()];
    const isOverdue = this.#time.now() - this.#acknowledged >= ACK_PAUSE_MS + HURRIED_ACK_PAUSE_MS;
    if (isOverdue || world >= HURRIED_ACK_PAUSE_MS) this.#viewer.acknowledge();
    const isSilent = gateway >= GATEWAY_TIMEOUT_MS || world >= WORLD_TIMEOUT_MS;
    if (isSilent && this.#viewer.isAttached && !this.isWaiting && this.#resumer.isPossible) this.#startResuming();
    this.#step();
  }

  #step(wasPacket = false) {
    if (this.#isStopped) return;
    const ping = this.#isWelcome ? this.meter.pollPing() : undefined;
    if (ping) this.#send(MAIN_LANE, ToGame.encode({ ping }));
    this.meter.updateRates();
    this.#owner.follow(wasPacket);

    const next = this.#resumer.poll();
    if (next && "refusal" in next) this.#owner.close(next.refusal);
    else if (next) this.#takeOver(next.dialled.connection, next.first);
  }

  #startResuming() {
    if (!this.#resumer.start() || this.isResuming) return;
    this.isResuming = true;
    this.#owner.tell(["resuming", {}]);
  }

  #tellResumed() {
    this.isResuming = false;
    this.#owner.tell(["resumed", {}]);
  }

  /**
   * @param {Connection} connection
   * @param {Inbound} first
   */
  #takeOver(connection, first) {
    this.#connection.close();
    this.#connection = connection;
    this.#isWelcome = false;
    this.#viewer.handleDisconnect();
    this.meter.handleResume(connection.transport);
    this.#tellResumed();
    this.#handle(first);
    connection.listen((inbound) => this.#handle(inbound));
  }

  /**
   * @param {number | null} lane
   * @param {Uint8Array} bytes
   */
  #send(lane, bytes) {
    if (!this.#connection.closed) this.meter.figures.bytesSent += bytes.length;
    this.#connection.send(lane, bytes);
  }
}
