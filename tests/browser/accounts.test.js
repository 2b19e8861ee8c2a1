// One player's account, from the sample game's page and from the console's support desk.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { playInBrowser } from "./game-page.js";
import { startDev } from "./harness.js";

test("a guest gets an account, is helped by the support desk, and erases it", async (t) => {
  const dev = await startDev(t);
  const game = await playInBrowser(t, dev, "Pilot");
  const press = (name) => game.page.getByRole("button", { name, exact: true }).click();
  const fill = (label, text) => game.page.getByRole("dialog").getByLabel(label, { exact: true }).fill(text);
  const openAccount = () => press("Team and wallet").then(() => press("Account"));

  await openAccount();
  await fill("Account", "ada");
  await fill("Password", "first");
  await press("Create");
  await game.shows("#account-message", "sign in as ada");
  await fill("Current password", "first");
  await fill("New password", "forgotten");
  await press("Change");
  await game.shows("#account-message", "changed");
  const [download] = await Promise.all([game.page.waitForEvent("download"), press("Download my data")]);
  assert.deepEqual(JSON.parse(await readFile(await download.path(), "utf8")).character_names, ["Pilot"]);

  const { page, dialog, button, row, ...ops } = await openConsole(t, dev);
  await ops.visit("Players");
  await page.getByRole("link", { name: "Pilot" }).click();
  await page.getByRole("region", { name: "Stored components" }).getByText("credits 100").waitFor();
  await button("Rename").click();
  await dialog.getByLabel("New name").fill("<b>Ace/1");
  await dialog.getByRole("button", { name: "Rename" }).click();
  await page.getByRole("heading", { level: 1, name: "<b>Ace/1" }).waitFor();
  await game.shows("#join-message", "now named");

  await button("Send a grant").click();
  await dialog.getByLabel("Letter", { exact: true }).selectOption("ships.Payment");
  await dialog.getByLabel("credits").fill("many");
  await assert.rejects(ops.agree("Send"), /not a Payment/);
  await dialog.getByLabel("credits").fill("25");
  await ops.agree("Send");
  await row("Unread letters", "credits 25").waitFor();
  await page.getByRole("button", { name: "Reset password" }).click();
  await button("Make code").click();
  const code = await page.locator(".secret").textContent();
  await button("Done").click();
  await ops.visit("Operators");
  await row("Audit log", "/account/reset").getByText("Done").waitFor();

  await press("Sign in");
  await fill("Code", code);
  await fill("New password", "third");
  await press("Reset");
  await game.shows("#credits", "125");
  await openAccount();
  await fill("Type ERASE", "ERASE");
  await press("Erase my account");
  await game.shows("#join-message", "Your account is erased.");
  await assert.rejects(dev.ctl("account", "show", "ada"));
});
