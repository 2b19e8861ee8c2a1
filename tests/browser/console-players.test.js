// Finding and banning the right person, in the console.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { openPage, startDev } from "./harness.js";

test("a search shows the character that was named, and a ban hits its account and is listed", async (t) => {
  const dev = await startDev(t);
  const players = await openPage(t, dev.url);
  // The account "ada" plays "main", and has "spare". Someone else has a character called "ada".
  await players.evaluate(async () => {
    const { Connector } = await import("/client/index.js");
    const connector = new Connector(location.origin);
    const play = (account, character) => connector.play({ account, password: "correct horse", register: true }, character);
    await (await play("eve", "ada")).logOut();
    await (await play("ada", "spare")).logOut();
    globalThis.playing = await play("ada", "main");
  });
  const { page, dialog, button, row, ...ops } = await openConsole(t, dev);
  await ops.visit("Players");
  await page.getByText("Nobody is banned.").waitFor();

  await page.getByRole("searchbox").fill("spare");
  await row("Players", "spare").getByText("while its account plays main").waitFor();
  assert.equal(await button("Kick spare").count(), 0);

  await page.getByRole("searchbox").fill("ada");
  await row("Players", "of the account ada").getByText("Connected").waitFor();
  await button("Ban ada").click();
  await dialog.getByLabel("Reason").fill("impostor");
  await ops.agree("Ban");
  const bans = async () => Promise.all(["eve", "main"].map(async (name) => (await dev.ctl("follow", name, "--once")).ban));
  assert.deepEqual(await bans(), ["impostor", null]);

  await page.getByRole("searchbox").fill("");
  await row("Bans", "impostor").getByRole("button").click();
  await ops.agree("Unban");
  await page.getByText("Nobody is banned.").waitFor();
  assert.deepEqual(await bans(), [null, null]);
});
