// What the console says of stored plugins, of changes that take a while, and of worlds that have gone.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { startDev, startTerminal, until } from "./harness.js";

test("with no world running, stored choices show, and a rollback starts from the version in use", async (t) => {
  const dev = await startDev(t);
  const { dialog, button, row, ...ops } = await openConsole(t, dev);
  await ops.visit("Plugins");
  for (const version of [1, 2, 3, 4]) await ops.loadScript("greeter", `print(${version})`);
  await dev.ctl("plugin", "remove", "greeter", "--map", "belt");
  await dev.ctl("plugin", "rollback", "greeter");
  await dev.ctl("plugin", "remove", "chat", "--map", "wreck");
  assert.deepEqual(await dev.ctl("worlds"), []);
  await row("Plugins", "chat").getByText("Removed on wreck").waitFor();
  await row("Plugins", "greeter").getByText("Version 3 everywhere").waitFor();

  await button("Roll back greeter").click();
  assert.equal(await dialog.getByLabel("Its source").inputValue(), "print(2)");
  await ops.agree("Roll back");
  await row("Plugins", "greeter").getByText("Version 2 everywhere").waitFor();
  const choices = (await dev.ctl("plugin", "choices")).map(({ name, map, enabled }) => [name, map, enabled]);
  assert.deepEqual(choices, [["greeter", null, true], ["greeter", "belt", false], ["chat", "wreck", false]]);

  await startTerminal(t, dev, "ada");
  await row("Plugins", "chat").getByText("Running", { exact: true }).waitFor();
  await ops.addPlugin("chat");
  await row("Plugins", "chat").getByText("Removed on wreck").waitFor({ state: "detached" });
});

test("a file that is chosen again is read again, and a notice quotes what was sent", async (t) => {
  const dev = await startDev(t);
  const { page, dialog, button, ...ops } = await openConsole(t, dev);
  await ops.visit("Plugins");
  await button("Load script").click();
  const [file, input] = [join(dev.folder, "greeter.luau"), dialog.getByLabel("from a file")];
  for (const source of ["print('one')", "print('two')"]) {
    await writeFile(file, source);
    await input.setInputFiles(file);
    await until("the file is read", async () => (await dialog.getByLabel("Luau source").inputValue()) === source);
    // A browser's own picker reports a file only if the input does not have it already.
    assert.equal(await input.inputValue(), "");
  }

  const editMeanwhile = (label) => async (route) => {
    await dialog.getByLabel(label).fill("edited");
    await route.continue();
  };
  await page.route("**/admin/plugins/*", editMeanwhile("Name"));
  await ops.agree("Load");
  await page.getByRole("status").getByText("Loaded greeter everywhere.").waitFor();
  await page.route("**/admin/announce", editMeanwhile("Text"));
  await ops.visit("Players");
  await button("Announce").click();
  await dialog.getByLabel("Text").fill("as sent");
  await ops.agree("Announce");
  await page.getByRole("status").getByText("Announced: as sent").waitFor();
});

test("a grant with no value is refused, and leaves its key unused", async (t) => {
  const dev = await startDev(t);
  await startTerminal(t, dev, "ada");
  await assert.rejects(dev.ctl("grant", "ada", "Payment", "--key", "1"), /a Payment needs a value/);
  const [grant] = await dev.ctl("grant", "ada", "Payment", '{"credits": 5}', "--key", "1");
  assert.equal(grant.repeated, false);
});

test("the page of a world that has closed says so, and offers no change", async (t) => {
  const dev = await startDev(t);
  await startTerminal(t, dev, "ada");
  const { page, button, openWorld } = await openConsole(t, dev);
  const [world] = await dev.ctl("worlds");
  await openWorld(world.id);
  await button("Remove chat").waitFor();

  await dev.ctl("drain", world.space);
  await page.getByText(/This world has closed.* Below is how it was at/).waitFor();
  assert.ok(await page.getByText("Migrate", { exact: true }).isHidden());
  assert.equal(await page.locator("[inert] [aria-label='Remove chat']").count(), 1);

  await page.reload();
  await page.getByText("This world has closed").waitFor();
  assert.ok(await page.getByText("Live map").isHidden());
});

test("a scripted actor's state shows, and so do the letters that wait for it or were set aside", async (t) => {
  const dev = await startDev(t);
  await startTerminal(t, dev, "ada");
  const { page, button, row, ...ops } = await openConsole(t, dev);
  const messages = `define.message("ships.Payment") define.message("ships.Say")`;
  await ops.visit("Plugins");
  await ops.loadScript("actor.till", `${messages} on.letter("Say", function(_, it) saved.set("last", it.text) mail.defer(600) end)`);
  await ops.loadScript("payer", `${messages} on.join(function(player)
    mail.send(player, actor.at("till", "<b>a</b>"), "Say", { text = "hello" })
    mail.send_from_server(actor.at("till", "<b>a</b>"), "Payment", { credits = 77 })
  end)`);
  await ops.visit("Actors");
  await button("Show till/<b>a</b>").click();
  await page.getByText("hello").waitFor();
  await row("Letters set aside", "77").waitFor();
  await button("Discard letter 1").click();
  await ops.agree("Discard");
  await page.getByText("No letter has been set aside.").waitFor();
  await page.evaluate(() => (location.hash = "#/players/ada"));
  await row("Letters under way", "till/<b>a</b>").filter({ hasText: "hello" }).waitFor();
});
