// tests/lan runs this on one machine of its network, with the URL and admin token of another's `dev --lan`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { playInBrowser } from "./game-page.js";
import { openInFirefox, openPage } from "./harness.js";

const { LAN_URL: url, LAN_ADMIN_TOKEN: adminToken } = process.env;
const secureUrl = url.replace("http", "https");

/** Runs in the page. */
async function transportOfAGuest() {
  const { Connector } = await import(`${location.origin}/client/index.js`);
  return (await new Connector(location.origin, { transport: "webtransport" }).play({ guest: true })).stats.transport;
}

test("Chromium is sent to HTTPS, is warned once, and plays by WebTransport", async (t) => {
  const { page } = await playInBrowser(t, { url }, "ada", { proceeds: true });
  assert.equal(page.url(), `${secureUrl}/`);
  assert.equal(await page.evaluate(transportOfAGuest), "webtransport");
});

test("without WebTransport, it plays by an encrypted WebSocket", async (t) => {
  const schemes = new Set();
  const prepare = (page) => page.on("websocket", (socket) => schemes.add(new URL(socket.url()).protocol));
  await playInBrowser(t, { url }, "cyd", { proceeds: true, webTransport: false, prepare });
  assert.deepEqual([...schemes], ["wss:"]);
});

test("Firefox plays by WebTransport", async (t) => {
  const page = await openInFirefox(t, url, { proceeds: true });
  assert.equal(page.url(), `${secureUrl}/`);
  assert.equal(await page.evaluate(transportOfAGuest), "webtransport");
});

test("/console/ leads to a console that sends its token over HTTPS", async (t) => {
  const signed = [];
  const prepare = (page) => page.on("request", (request) => request.headers().authorization && signed.push(request.url()));
  const page = await openPage(t, `${url}/console/`, { proceeds: true, prepare });
  await page.getByLabel("Admin token").fill(adminToken);
  await page.getByLabel("Admin token").press("Enter");
  await page.getByText("5 nodes healthy").waitFor();
  assert.notEqual(new URL(page.url()).origin, secureUrl);
  assert.deepEqual(new Set(signed.map((url) => new URL(url).protocol)), new Set(["https:"]));
});
