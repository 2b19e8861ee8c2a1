// The generic viewer, which knows nothing of the sample game that it is shown here.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startDev, startTerminal, until } from "./harness.js";
import { openViewer } from "./viewer-page.js";

test("the viewer shows a game's components, moves, and calls its RPCs", async (t) => {
  const dev = await startDev(t);
  const { page, shows, call } = await openViewer(t, `${dev.url}/viewer`);
  await page.getByText("Use an account").click();
  await page.getByLabel("Account").fill("ada");
  await page.getByLabel("Password").fill("correct horse");
  await page.getByLabel("Create it").check();
  await page.getByRole("button", { name: "Sign in" }).click();
  await shows("#components", "Walletcredits: 100");
  const bob = await startTerminal(t, dev, "<b>bob</b>");
  const adaIs = (what, holds) => until(`ada is ${what}`, async () => holds((await bob.sees("ada")).Position));

  await page.locator("#map").click({ position: { x: 600, y: 250 } });
  await adaIs("to the right", ({ x }) => x > 13);
  await page.keyboard.down("ArrowUp");
  await adaIs("further up", ({ z }) => z < 9);
  await page.keyboard.up("ArrowUp");
  await call("WalkPath", { waypoints: '[{"x": 8.5, "z": 9.5}]' });
  await adaIs("at the waypoint", ({ x, z }) => x === 8.5 && z === 9.5);

  await call("Give", { to: "<b>bob</b>", credits: "30" });
  await shows("#log li", 'Gave {to: "<b>bob</b>", credits: 30}');
  await shows("#components", "credits: 70");
  await call("Give", { credits: "many" });
  await shows("#outcome", /^refused: .*credits/);

  await page.getByLabel("Entities").selectOption((await bob.state()).me);
  await shows("#components", 'name: "<b>bob</b>"');
  assert.doesNotMatch(await page.locator("#components").textContent(), /Wallet/);
  assert.equal(await page.locator("b").count(), 0);

  // A tile is 26 pixels. From the station's spawn, (0, 2) has the bridge over it.
  await call("Enter", { map: "station" });
  await shows("#place", "station");
  await page.getByLabel("Entities").selectOption({ index: 0 });
  const { width, height } = await page.locator("#map").boundingBox();
  await page.locator("#map").click({ position: { x: width / 2 + 8 * 26, y: height / 2 - 4 * 26 } });
  await shows("#components", /x: -?0(\.0\d*)?\s+y: 0\s+z: (2|1\.9)/);
  await page.locator("#map").click({ position: { x: width / 2, y: height / 2 + 2 * 26 }, modifiers: ["Shift"] });
  await shows("#components", /x: -?0(\.0\d*)?\s+y: 4\s+z: (4|3\.9)/);
});

test("the viewer follows plugins as they go and come", async (t) => {
  const dev = await startDev(t);
  const { page, shows, call } = await openViewer(t, `${dev.url}/viewer`);
  await page.getByRole("button", { name: "Play as a guest" }).click();
  await shows("#components", "Wallet");

  await dev.ctl("plugin", "remove", "mines");
  await page.locator("#rpc option[value=LayMine]").waitFor({ state: "detached" });
  await dev.ctl("plugin", "add", "mines");
  await call("LayMine");

  await shows("#outcome", "applied");
  await shows("#entities option", /^Mine #/);
});
