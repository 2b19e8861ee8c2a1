import assert from "node:assert/strict";
import { test } from "node:test";

import { Connector } from "../src/index.js";
import { Dialer } from "../src/transport/dialer.js";
import { VirtualTime } from "./virtual-time.js";

const GATEWAY = { address: "127.0.0.1:1", certificate_hashes: [], websocket: "ws://127.0.0.1:1/" };

/** Gives the test a browser's transports, which connect to nothing. UDP is silent until `letUdpThrough`. */
function fakeTransports(t) {
  const opened = [];
  let letUdpThrough;
  const ready = new Promise((resolve) => (letUdpThrough = resolve));
  const real = Object.getOwnPropertyDescriptor(globalThis, "WebSocket");
  t.after(() => {
    delete globalThis.WebTransport;
    delete globalThis.WebSocket;
    if (real) Object.defineProperty(globalThis, "WebSocket", real);
  });
  globalThis.WebTransport = class {
    ready = ready;
    closed = new Promise(() => {});
    datagrams = { readable: new ReadableStream(), writable: new WritableStream() };
    incomingUnidirectionalStreams = new ReadableStream();
    close = () => opened.push("webtransport given up");
  };
  globalThis.WebSocket = class {
    constructor(url) {
      opened.push(url);
      queueMicrotask(() => this.onopen());
    }
    send() {}
    close() {}
  };
  return { opened, letUdpThrough };
}

test("no WebSocket is opened if WebTransport answers within its head start", async (t) => {
  const [{ opened, letUdpThrough }, time] = [fakeTransports(t), new VirtualTime()];
  const link = new Dialer("auto", time, false).dial([GATEWAY]);
  await time.pass(799);
  letUdpThrough();
  await time.pass(5000);
  assert.deepEqual([(await link).connection.transport, opened], ["webtransport", []]);
});

test("silent UDP costs 800 ms once, and 200 ms from then on", async (t) => {
  const [{ opened }, time] = [fakeTransports(t), new VirtualTime()];
  const dialer = new Dialer("auto", time, false);
  for (const headStart of [800, 200]) {
    const link = dialer.dial([GATEWAY]);
    await time.pass(headStart - 1);
    assert.deepEqual(opened, []);
    await time.pass(1);
    assert.deepEqual(opened.splice(0), [GATEWAY.websocket, "webtransport given up"]);
    assert.equal((await link).connection.transport, "websocket");
  }
});

test("a server that is asked over HTTPS is never reached by a plain WebSocket", async (t) => {
  const { opened } = fakeTransports(t);
  delete globalThis.WebTransport;
  t.mock.method(globalThis, "fetch", async () => Response.json(GATEWAY));
  await assert.rejects(new Connector("https://127.0.0.1:1").logIn(), { reason: "gateway", message: /not encrypted/ });
  assert.deepEqual(opened, []);

  const encrypted = { ...GATEWAY, websocket: "wss://127.0.0.1:1/" };
  await new Dialer("auto", new VirtualTime(), true).dial([encrypted]);
  assert.deepEqual(opened, [encrypted.websocket]);
});

test("a mistake in a URL or an option is named at once", () => {
  assert.throws(() => new Connector("localhost:7450"), /"localhost:7450" is not a server's URL/);
  assert.throws(() => new Connector("http://localhost", { transport: "quic" }), /not "quic"/);
});
