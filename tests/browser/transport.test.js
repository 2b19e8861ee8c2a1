// The gateways against the browser's own WebTransport and WebSocket, with no library between.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { openPage, startDev } from "./harness.js";

const TRANSPORTS = ["webtransport", "websocket"];
/** A `login.Request` that says hello in version 1. It is refused, and the connection is closed. */
const HELLO = [0x0a, 2, 0x08, 1];
const REFUSAL = "the client speaks protocol version 1, and the server 2";
const CLOSE_REASON_PROTOCOL_VERSION = 4;

/** Runs in the page: sends one frame, and gives all that comes back, as text, with the close. */
async function ask({ transport, gateway, frame }) {
  let heard = "";
  const hear = (bytes) => (heard += new TextDecoder().decode(bytes));
  if (transport === "websocket") {
    const socket = Object.assign(new WebSocket(gateway.websocket), { binaryType: "arraybuffer" });
    return new Promise((resolve) => {
      socket.onerror = () => resolve("refused");
      socket.onopen = () => socket.send(Uint8Array.of(0, ...frame));
      socket.onmessage = ({ data }) => hear(data);
      socket.onclose = ({ code, reason }) => resolve({ heard, code: code - 4000, reason });
    });
  }
  const serverCertificateHashes = gateway.certificate_hashes.map((hash) => ({
    algorithm: "sha-256",
    value: Uint8Array.from(hash.match(/../g), (byte) => parseInt(byte, 16)),
  }));
  const session = new WebTransport(`https://${gateway.address}/`, { serverCertificateHashes });
  const talk = async () => {
    await session.ready;
    const lane = await session.createUnidirectionalStream();
    await lane.getWriter().write(Uint8Array.of(0, 0, 0, frame.length, ...frame));
    for await (const incoming of session.incomingUnidirectionalStreams) {
      for await (const bytes of incoming) hear(bytes);
    }
  };
  const [closed] = await Promise.allSettled([session.closed, talk()]);
  return closed.value ? { heard, code: closed.value.closeCode, reason: closed.value.reason } : "refused";
}

const discover = (page, dev) =>
  page.evaluate(
    (url) =>
      fetch(`${url}/login`).then(
        (response) => response.json(),
        () => "refused",
      ),
    dev.url,
  );

async function serveBlankPage(t) {
  const server = createServer((_, response) => response.end("blank")).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

test("allowed pages hear a gateway's last frame and its reason, and others are refused", async (t) => {
  const [invited, foreign] = [await serveBlankPage(t), await serveBlankPage(t)];
  const dev = await startDev(t, ["--allowed-origins", invited]);
  const page = await openPage(t, `${dev.url}/healthz`);
  const gateway = await discover(page, dev);

  for (const origin of [dev.url, dev.url.replace("127.0.0.1", "localhost"), invited]) {
    await page.goto(`${origin}/healthz`);
    assert.deepEqual(await discover(page, dev), gateway, origin);
    for (const transport of TRANSPORTS) {
      const { heard, ...closed } = await page.evaluate(ask, { transport, gateway, frame: HELLO });
      assert.deepEqual(closed, { code: CLOSE_REASON_PROTOCOL_VERSION, reason: REFUSAL }, `${origin}, ${transport}`);
      assert.ok(heard.includes(REFUSAL), `the last frame over ${transport} came before the close`);
    }
  }

  await page.goto(foreign);
  assert.equal(await discover(page, dev), "refused");
  for (const transport of TRANSPORTS) {
    assert.equal(await page.evaluate(ask, { transport, gateway, frame: HELLO }), "refused", transport);
  }
  assert.match(dev.log(), /a page was refused/);
});
