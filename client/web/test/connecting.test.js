import assert from "node:assert/strict";
import { test } from "node:test";

import { Connector } from "../src/index.js";
import { Dialer } from "../src/transport/dialer.js";
import { VirtualTime } from "./virtual-time.js";

const GATEWAY = { address: "127.0.0.1:1", certificate_hashes: [], websocket: "ws://127.0.0.1:1/" };

/**
 * Gives the test a browser's transports, which connect to nothing. UDP is silent until `letUdpThrough`.
 * `sessions` gets each WebTransport, whose `refuse` fails its handshake.
 */
function fakeTransports(t) {
  const [opened, sessions] = [[], []];
  let letUdpThrough;
  const ready = new Promise((resolve) => (letUdpThrough = resolve));
  const real = Object.getOwnPropertyDescriptor(globalThis, "WebSocket");
  t.after(() => {
    delete globalThis.WebTransport;
    delete globalThis.WebSocket;
    if (real) Object.defineProperty(globalThis, "WebSocket", real);
  });
  globalThis.WebTransport = class {
    ready = Promise.race([ready, new Promise((_, reject) => (this.refuse = () => reject(new Error("refused"))))]);
    number = sessions.push(this);
    closed = new Promise(() => {});
    datagrams = { readable: new ReadableStream(), writable: new WritableStream() };
    incomingUnidirectionalStreams = new ReadableStream();
    close() {
      this.isClosed = true;
      this.refuse();
    }
  };
  globalThis.WebSocket = class {
    constructor(url) {
      opened.push(url);
      queueMicrotask(() => this.onopen());
    }
    send() {}
    close() {}
  };
  return { opened, sessions, letUdpThrough };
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
    assert.deepEqual(opened.splice(0), [GATEWAY.websocket]);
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

test("a plain WebSocket is opened only on loopback", async (t) => {
  const { opened } = fakeTransports(t);
  const dial = (websocket) => new Dialer("websocket", new VirtualTime(), false).dial([{ ...GATEWAY, websocket }]);
  for (const url of ["ws://192.168.1.5/", "ws://127.0.0.1.example/", "ws://localhost@example/", "http://example/"]) {
    await assert.rejects(dial(url), /in clear/, url);
  }
  const safe = ["ws://localhost:1/", "ws://[::1]:1/", "wss://192.168.1.5/"];
  for (const url of safe) await dial(url);
  assert.deepEqual(opened, safe);
});

test("discovery is asked without TLS only at a private address", async (t) => {
  const fetch = t.mock.method(globalThis, "fetch", async () => Response.json({ error: "it was asked" }));
  for (const host of ["203.0.113.9", "172.32.0.1", "100.128.0.1", "10.0.0.1.example", "[2001:db8::1]", "[fc::1]"]) {
    await assert.rejects(new Connector(`http://${host}`).logIn(), { reason: "discovery", message: /use https/ }, host);
  }
  assert.equal(fetch.mock.callCount(), 0);
  for (const host of ["localhost", "10.0.0.1", "172.31.0.1", "192.168.1.5", "100.64.0.1", "[fd00::1]"]) {
    await assert.rejects(new Connector(`http://${host}`).logIn(), /it was asked/, host);
  }
});

test("a handshake outlives the attempt that began it, and is closed if it is through with no taker", async (t) => {
  const [{ sessions, letUdpThrough }, time] = [fakeTransports(t), new VirtualTime()];
  const [dialer, first] = [new Dialer("webtransport", time, false), new AbortController()];
  const given = [GATEWAY, { ...GATEWAY, address: "127.0.0.1:2" }].map((it) => dialer.dial([it], first.signal));
  await time.pass(3000);
  first.abort();
  await Promise.allSettled(given);
  const link = dialer.dial([GATEWAY]);
  await time.pass(100);
  assert.deepEqual(sessions.map(({ isClosed }) => isClosed), [undefined, undefined]);
  letUdpThrough();
  await link;
  await time.pass(0);
  assert.deepEqual(sessions.map(({ isClosed }) => isClosed), [undefined, true]);
});

test("a gateway that refuses costs six handshakes in half a minute, and holds up no other", async (t) => {
  const [{ sessions }, time] = [fakeTransports(t), new VirtualTime()];
  const dialer = new Dialer("webtransport", time, false);
  const handshakesAfterDialling = async (gateway) => {
    const attempt = new AbortController();
    dialer.dial([gateway], attempt.signal).catch(() => {});
    await time.pass(0);
    sessions.at(-1).refuse();
    await time.pass(100);
    attempt.abort();
    return sessions.length;
  };
  for (let attempt = 0; attempt < 300; attempt++) await handshakesAfterDialling(GATEWAY);
  assert.equal(sessions.length, 6);
  assert.equal(await handshakesAfterDialling({ ...GATEWAY, certificate_hashes: [Uint8Array.of(1)] }), 7);
});

test("a mistake in a URL or an option is named at once", () => {
  assert.throws(() => new Connector("localhost:7450"), /"localhost:7450" is not a server's URL/);
  assert.throws(() => new Connector("http://localhost", { transport: "quic" }), /not "quic"/);
});
