// A client whose gateways, network and clock a test plays itself.

import { readFileSync } from "node:fs";

import { Client } from "../src/client.js";
import { Closed } from "../src/errors.js";
import { fromHex } from "../src/hex.js";
import { Writer } from "../src/protobuf/writer.js";
import { Session } from "../src/session/session.js";
import { Connection } from "../src/transport/connection.js";
import { FromGame, FromWorld, ToGame, ToWorld } from "../src/wire/protocol.js";
import { VirtualTime } from "./virtual-time.js";

export const GRACE_MS = 30_000;
const TICK_MS = 50;
const TOLD = ["entered", "left", "waiting", "resuming", "resumed", "closed"];
/** The wire vectors' first frame: a view at tick 100, with the RPCs of their `game.proto`. */
const [{ frame: OPENING }] = JSON.parse(readFileSync(new URL("../../../tests/vectors/opening.json", import.meta.url)));

export const gatewayAt = (address) => ({ address, certificate_hashes: [], websocket: "" });

/** The gateway's end of one connection. */
class Peer {
  hello;
  /** Each `ToWorld`. */
  heard = [];
  #packets = 0;

  constructor(gateway) {
    this.address = gateway.address;
    this.connection = new Connection("webtransport", {
      sendFrame: (_, frame) => {
        const { hello, world, ping } = ToGame.decode(frame);
        this.hello ??= hello;
        this.ping = ping ?? this.ping;
        if (world) this.heard.push(ToWorld.decode(world));
      },
      sendDatagram: (datagram) => this.heard.push(ToWorld.decode(datagram)),
      close() {},
    });
  }

  get calls() {
    return this.heard.flatMap(({ calls }) => calls);
  }

  say(frame) {
    this.connection.receive({ frame: FromGame.encode(frame) });
  }

  admit(ticket = 1) {
    this.say({ welcome: { ticket: Uint8Array.of(ticket), grace_ms: GRACE_MS } });
    this.say({ world: fromHex(OPENING, "the opening") });
  }

  frame(fields) {
    this.say({ world: FromWorld.encode({ view: 1, tick: 100, ...fields }) });
  }

  /** The next tick's state packet, which is empty. */
  packet({ isLost = false } = {}) {
    const writer = new Writer();
    for (const field of [1, ++this.#packets, 100 + this.#packets, 1, 0, 0, 0, 0]) writer.varint(field);
    if (!isLost) this.connection.receive({ datagram: writer.finish() });
  }

  close(reason) {
    this.connection.receive({ closed: new Closed(reason, "") });
  }
}

/**
 * A client that has entered through the gateway "one". `peers` gets each connection that it makes,
 * to the gateways in `network.up`. Discovery names those in `network.named`.
 */
export async function stage(options = {}) {
  const [time, peers, story] = [new VirtualTime(), [], []];
  const network = { up: ["one"], named: ["one"] };
  const dial = async (gateways) => {
    const gateway = gateways.find(({ address }) => network.up.includes(address));
    if (!gateway) throw new Error("no gateway is up");
    peers.push(new Peer(gateway));
    return { gateway, connection: peers.at(-1).connection };
  };
  const discovery = { gateways: async () => network.named.map(gatewayAt) };
  const environment = { time, random: () => 0.5, discovery, dialer: { dial }, resume: true, predict: true, ...options };
  const session = new Session(environment, await dial([gatewayAt("one")]));
  const started = session.start(Uint8Array.of(9));
  peers[0].admit();
  await started;
  const client = new Client(session);
  for (const name of TOLD) client.on(name, () => story.push(name));
  await time.pass(0);

  /** Lets the world tick for `ms`, on the first connection. */
  const play = async (ms, isLost = () => false) => {
    for (let tick = 0; tick < ms / TICK_MS; tick++) {
      await time.pass(TICK_MS);
      peers[0].packet({ isLost: isLost(tick) });
    }
  };
  return { client, time, peers, network, story, play };
}
