// What browsers do differently: which certificates they take, and what a dead gateway costs a page.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openInFirefox, openPage, startDev, until } from "./harness.js";

const OUTAGES = 2;
const QUESTIONS_AN_OUTAGE = 8;
/** After this many, Chromium holds each handshake back for about five seconds. */
const MOST_FAILURES = 10;

/** Runs in the page: plays as a guest, and counts failed handshakes and questions to discovery. */
async function play(transport) {
  const counts = (globalThis.counts = { failures: 0, questions: 0 });
  const construct = (Real, parameters) => {
    const session = new Real(...parameters);
    session.ready.catch(() => counts.failures++);
    return session;
  };
  globalThis.WebTransport = new Proxy(WebTransport, { construct });
  globalThis.fetch = new Proxy(fetch, { apply: (real, _, parameters) => (counts.questions++, real(...parameters)) });
  const { Connector } = await import(`${location.origin}/client/index.js`);
  globalThis.client = await new Connector(location.origin, { transport }).play({ guest: true });
}

/** Runs in the page: makes a call, and waits for datagrams. */
async function exercise() {
  const { client } = globalThis;
  const [before, { status }] = [client.stats.statePackets, await client.call("Say", { text: "ahoy" })];
  while (client.stats.statePackets === before && client.status === "playing") await new Promise(requestAnimationFrame);
  return [client.stats.transport, status, client.status];
}

for (const [name, open] of Object.entries({ Chromium: openPage, Firefox: openInFirefox })) {
  test(`${name} plays by either transport`, async (t) => {
    const page = await open(t, `${(await startDev(t)).url}/healthz`);
    for (const transport of ["webtransport", "websocket"]) {
      await page.evaluate(play, transport);
      assert.deepEqual(await page.evaluate(exercise), [transport, "applied", "playing"]);
    }
  });

  test(`${name} resumes by WebTransport after its server has been dead for long, twice`, async (t) => {
    const dev = await startDev(t, ["--websocket", "false", "--grace", "300"]);
    const page = await open(t, `${dev.url}/healthz`);
    const count = (name) => page.evaluate((name) => globalThis.counts[name], name);
    await page.evaluate(play, "auto");

    for (let outage = 1; outage <= OUTAGES; outage++) {
      const asked = await count("questions");
      await dev.stop();
      await until("it has tried again and again", async () => (await count("questions")) >= asked + QUESTIONS_AN_OUTAGE);
      await dev.startAgain();
      const hasResumed = (outage) => globalThis.client.stats.resumes >= outage && globalThis.client.status === "playing";
      await until("it has resumed", () => page.evaluate(hasResumed, outage));
      assert.deepEqual(await page.evaluate(exercise), ["webtransport", "applied", "playing"]);
    }
    const failures = await count("failures");
    t.diagnostic(`${failures} failed handshakes`);
    assert.ok(failures <= MOST_FAILURES, `${failures} failed handshakes`);
  });
}

test("Firefox follows /console/ to the console, and signs in by the link", async (t) => {
  const dev = await startDev(t);
  const page = await openInFirefox(t, dev.consoleUrl);
  await until("it is signed in", () => page.evaluate(() => document.body.textContent.includes("5 nodes healthy")));
  assert.equal(await page.evaluate(() => location.href), `${dev.consoleOrigin}/console/`);
});
