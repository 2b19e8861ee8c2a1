// The sample game's page when a player is hasty, the link drops, or the server is another.

import assert from "node:assert/strict";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { playInBrowser } from "./game-page.js";
import { startDev, startTerminal, until } from "./harness.js";
import { Relay } from "./relay.js";

const texts = (page, selector) => page.locator(selector).allTextContents();

/** Returns once the world has handled all that the page has asked for so far. */
async function settle(game) {
  await game.page.getByLabel("Team name").fill("settled");
  await game.page.getByRole("button", { name: "Set team" }).click();
  await game.page.getByRole("dialog").waitFor({ state: "hidden" });
  await game.shows("#team", "settled");
}

test("a double click pays once, a wrong name is never confirmed, and receipts outlast a reload", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  await startTerminal(t, dev, "bob");
  const { page } = ada;
  const [pilot, give] = [page.getByLabel("Pilot", { exact: true }), page.getByRole("button", { name: "Give" })];
  const said = await page.locator("#menu-message").evaluateHandle((line) => {
    const all = [];
    new MutationObserver(() => all.push(line.textContent)).observe(line, { childList: true });
    return all;
  });

  await page.getByRole("button", { name: "Team and wallet" }).click();
  await pilot.fill("bob");
  await give.dblclick();
  await ada.shows("#menu-message", "You gave 10 credits to bob.");
  await give.click();
  await pilot.fill("bobb");
  await give.click();
  await ada.shows("#menu-message", "Not delivered to bobb");
  assert.deepEqual((await said.jsonValue()).filter((line) => line.includes("gave")), ["You gave 10 credits to bob."]);

  await page.reload();
  await page.getByRole("button", { name: "Team and wallet" }).click();
  await ada.shows("#receipts li", "bobb");
  assert.deepEqual(await texts(page, "#receipts li"), ["+10 back, not delivered to bobb", "−10 by mail to bobb", "−10 to bob"]);
  await ada.shows("#credits", /^90$/);
});

test("while the link is down, Give pays nothing and chat waits", async (t) => {
  const dev = await startDev(t, ["--grace", "600"]);
  const relay = await Relay.start(t, dev);
  const ada = await playInBrowser(t, dev, "ada", { prepare: (page) => relay.divert(page) });
  const bob = await startTerminal(t, dev, "bob");
  const { page } = ada;

  relay.cut();
  await ada.say("into the void");
  await ada.shows("#notice", "Reconnecting");
  await ada.say("still there?");
  assert.deepEqual(await texts(page, "#unsent li"), ["into the void", "still there?"]);
  await page.getByRole("button", { name: "Team and wallet" }).click();
  await page.getByLabel("Pilot", { exact: true }).fill("bob");
  for (let clicks = 0; clicks < 3; clicks++) await page.getByRole("button", { name: "Give" }).click({ force: true });
  await ada.shows("#menu-message", "Wait until you are connected again.");

  relay.mend();
  await bob.next("the last line is heard", ({ value }) => value?.text === "still there?");
  assert.deepEqual(bob.events.flatMap(({ value }) => value?.text ?? []), ["into the void", "still there?"]);
  await settle(ada);
  assert.equal((await bob.sees("bob")).Wallet.credits, 100);
});

test("toasts stand side by side, and those that do not fit get their turn", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada", { prepare: (page) => page.clock.install() });
  await ada.page.clock.pauseAt(Date.now() + 2000);
  for (const text of ["one", "two", "three", "four"]) await dev.ctl("announce", text);
  await ada.shows("#toast", "three");
  assert.deepEqual(await texts(ada.page, "#toast p"), ["one", "two", "three"]);
  await ada.page.clock.resume();
  await ada.shows("#toast", "four");
});

test("a guest keeps its ship although another server has had the address meanwhile", async (t) => {
  const dev = await startDev(t, ["--data", "in-use"]);
  const ada = await playInBrowser(t, dev, "ada");
  await dev.ctl("grant", "ada", "Payment", '{"credits": 7}', "--key", "1");
  await ada.shows("#toast", "You were granted 7 credits.");

  async function switchServer(from, to) {
    await ada.page.getByRole("button", { name: "Team and wallet" }).click();
    await ada.page.getByRole("button", { name: "Log out" }).click();
    await ada.shows("#join-message", "Your ship is saved.");
    await dev.stop();
    await rename(join(dev.folder, "in-use"), join(dev.folder, from));
    if (to) await rename(join(dev.folder, to), join(dev.folder, "in-use"));
    await dev.startAgain();
    await ada.page.reload();
    await ada.page.getByRole("button", { name: "Play as a guest" }).click();
  }
  await switchServer("first");
  await ada.shows("#credits", /^100$/);
  await switchServer("second", "first");
  await ada.shows("#credits", /^107$/);
});

test("a key that is held through a portal steers no further", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const { page } = ada;
  await ada.clickOnRadar({ x: 13.5, z: 29.5 });
  await until("ada is above the portal", async () => (await ada.position()).z > 28.5);

  await page.keyboard.down("s");
  await ada.shows("#map-name", "wreck");
  // The keyboard repeats it.
  await page.keyboard.down("s");
  await ada.hold("d", "another key steers", async () => (await ada.position()).x > 4.5);
  assert.equal((await ada.position()).z, 3.5);
});

test("a player is told why in a player's words", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  await ada.page.getByPlaceholder("in radar range").waitFor();
  assert.match(await ada.page.locator("#link").innerText(), /^\d+ ms$/);

  await ada.clickOnRadar({ x: -5, z: -5 });
  await ada.shows("#toast", "There is no way there.");
  await until("the rate limit is met", async () => {
    await ada.page.locator("#chat-line").fill("spam");
    await ada.page.keyboard.press("Enter");
    return (await ada.page.locator("#toast").textContent()).includes("Not so fast.");
  });
});

const PARTS = ["ship", "sector", "notices", "chat-log", "chat", "keys", "stick", "mine", "fire", "link"];

test("no two parts overlap on any screen, and a keyboard always has its help", async (t) => {
  const dev = await startDev(t);
  for (const [phone, name, sizes] of [
    [false, "W".repeat(32), [[1280, 720], [920, 600], [850, 700], [500, 700], [850, 400]]],
    [true, "M".repeat(32), [[320, 568], [390, 760], [568, 320], [844, 390], [1024, 768]]],
  ]) {
    const game = await playInBrowser(t, dev, name, { phone });
    await dev.ctl("grant", name, "Payment", '{"credits": 1000000000000}', "--key", name);
    for (const line of ["one", "two", "and a third line that is rather longer than a phone is wide"]) await game.say(line);
    await game.shows("#chat-log li", "third");
    for (const [width, height] of sizes) {
      await game.page.setViewportSize({ width, height });
      await dev.ctl("announce", `The screen is now ${width} by ${height}, and the server restarts in five minutes.`);
      const boxes = await game.page.evaluate(
        (ids) => ids.map((id) => ({ id, ...document.getElementById(id).getBoundingClientRect().toJSON() })),
        PARTS,
      );
      const shown = boxes.filter((box) => box.width > 0 && box.height > 0);
      const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      const faults = shown.flatMap((box, index) => [
        ...(box.left < 0 || box.top < 0 || box.right > width || box.bottom > height ? [`${box.id} is off the screen`] : []),
        ...shown.slice(0, index).flatMap((other) => (overlap(box, other) ? `${box.id} overlaps ${other.id}` : [])),
      ]);
      assert.deepEqual(faults, [], `${width} by ${height}`);
      assert.ok(shown.some(({ id }) => id === (phone ? "stick" : "keys")), `${width} by ${height}`);
    }
    await game.page.close();
  }
});
