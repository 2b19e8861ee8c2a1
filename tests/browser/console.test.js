// The console, against a real `dev`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { openPage, startDev, startTerminal, until } from "./harness.js";

const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

/** Presses Tab until the focus is there, which shows that a keyboard can reach it. */
async function tabTo(page, locator, key = "Tab") {
  await locator.waitFor();
  for (let presses = 0; !(await hasFocus(locator)); presses++) {
    assert.ok(presses < 60, `${key} does not reach ${locator}`);
    await page.keyboard.press(key);
  }
}

/** Returns once the page has shown an answer that was asked for after this call. */
async function refreshed(page, route) {
  for (let looks = 0; looks < 3; looks++) await page.waitForResponse((answer) => answer.url().includes(route));
}

async function runningVersion(dev, name) {
  return (await dev.ctl("plugin", "list")).find((plugin) => plugin.name === name && plugin.running)?.version;
}

test("the form and the link sign in, and the token goes nowhere but in its header", async (t) => {
  const dev = await startDev(t);
  const requests = [];
  const page = await openPage(t, `${dev.url}/console`, {
    prepare: (page) => page.on("request", (request) => requests.push(request)),
  });
  const [token, signedIn] = [page.getByLabel("Admin token"), page.getByText("5 nodes healthy")];

  await token.fill("a guess");
  await token.press("Enter");
  await page.getByRole("alert").getByText("The admin token is missing or wrong").waitFor();
  await token.fill(dev.adminToken);
  await token.press("Enter");
  await signedIn.waitFor();
  await page.reload();
  await signedIn.waitFor();

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.reload();
  await token.waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);

  await page.goto("about:blank");
  await page.goto(dev.consoleUrl);
  await signedIn.waitFor();
  assert.equal(page.url(), `${dev.consoleOrigin}/console/`);
  assert.deepEqual(await page.context().cookies(), []);
  for (const request of requests) {
    const { authorization, ...others } = request.headers();
    assert.ok(!JSON.stringify([request.url(), request.postData(), others]).includes(dev.adminToken), request.url());
    assert.equal(authorization !== undefined, request.url().startsWith(`${dev.consoleOrigin}/admin/`), request.url());
  }

  await dev.stop("SIGKILL");
  await page.getByRole("alert").getByText("The server does not answer").waitFor();
  await page.getByText("Not live").waitFor();
});

test("each action asks first and then takes effect, through described routes only", async (t) => {
  const dev = await startDev(t, ["--spaces", "2"]);
  const ada = await startTerminal(t, dev, "ada");
  const requests = new Set();
  const { page, dialog, button, row, ...ops } = await openConsole(t, dev, {
    prepare: (page) => page.on("request", (request) => requests.add(`${request.method()} ${request.url().split(/[?#]/)[0]}`)),
  });
  const [world] = await dev.ctl("worlds");

  await t.test("a plugin is removed and added", async () => {
    await ops.visit("Plugins");
    await button("Remove wallet").click();
    await button("Cancel").click();
    assert.ok(await runningVersion(dev, "wallet"));
    await ops.removePlugin("wallet");
    assert.equal(await runningVersion(dev, "wallet"), undefined);
    await row("Plugins", "wallet").getByText("Off").waitFor();
    await ops.addPlugin("wallet");
    assert.ok(await runningVersion(dev, "wallet"));

    await assert.rejects(ops.removePlugin("persistence"), /force/);
    await button("Cancel").click();
  });

  await t.test("a script is loaded, from text and from a file, and rolled back", async () => {
    await ops.openWorld(world.id);
    await ops.loadScript("greeter", "print('one')");
    await button("Load script").click();
    const file = { name: "Greeter.luau", mimeType: "text/plain", buffer: Buffer.from("print('two')") };
    await dialog.getByLabel("from a file").setInputFiles(file);
    await until("the file is read", () => dialog.getByLabel("Luau source").inputValue());
    await ops.agree("Load");
    assert.equal(await runningVersion(dev, "greeter"), "2");

    await button("Roll back greeter").click();
    assert.equal(await dialog.getByLabel("Its source").inputValue(), "print('one')");
    await ops.agree("Roll back");
    assert.equal(await runningVersion(dev, "greeter"), "1");
  });

  await t.test("a world is migrated, and its new space drained", async () => {
    await ops.migrate(world.id);
    const [{ space }] = await dev.ctl("worlds");
    assert.notEqual(space, world.space);
    await row("Worlds", "harbor").getByText(space, { exact: true }).waitFor();

    await ops.visit("Nodes");
    await button(`Drain space ${space}`).click();
    await ops.agree("Drain");
    assert.equal((await dev.ctl("worlds"))[0].space, world.space);
    await row("Nodes", "Drained").getByText(space, { exact: true }).waitFor();
    await row("Moves", "an operator asked for it").getByText("harbor").waitFor();
    await row("Moves", "its space was being emptied").getByText("harbor").waitFor();
    await page.getByText("5 nodes healthy").waitFor();
    await button(`Drain space ${world.space}`).click();
    await dialog.getByText("There is no other healthy space").waitFor();
    await dialog.getByText("Its players are saved and disconnected").waitFor();
    await button("Cancel").click();
  });

  await t.test("a player is kicked, found while offline, banned and unbanned", async () => {
    await ops.visit("Players");
    await page.getByRole("searchbox").fill("ADA");
    await button("Kick ada").click();
    await dialog.getByLabel("Reason").fill("time for bed");
    await ops.agree("Kick");
    const closed = await ada.next("ada is sent away", ({ event }) => event === "closed");
    assert.match(JSON.stringify(closed), /time for bed/);
    await row("Players", "ada").getByText("Offline").waitFor();

    for (const [verb, ban] of [["Ban", ""], ["Unban", null]]) {
      await button(`${verb} ada`).click();
      await ops.agree(verb);
      assert.equal((await dev.ctl("follow", "ada", "--once")).ban, ban);
    }
  });

  const answer = await fetch(`${dev.url}/admin/openapi.json`, { headers: { authorization: `Bearer ${dev.adminToken}` } });
  const described = Object.entries((await answer.json()).paths).flatMap(([path, item]) =>
    Object.keys(item).map((method) => new RegExp(`^${method.toUpperCase()} ${dev.consoleOrigin}${path.replace(/{\w+}/g, "[^/]+")}$`)),
  );
  const others = [...requests].filter((line) => !/^GET http:[^ ]*:\d+\/console/.test(line));
  assert.ok(others.length > 10);
  assert.deepEqual(others.filter((line) => !described.some((route) => route.test(line))), []);
});

test("a world's charts, map and inspector follow it live", async (t) => {
  const dev = await startDev(t);
  const ada = await startTerminal(t, dev, "ada");
  const { page, openWorld, button } = await openConsole(t, dev);
  const [world] = await dev.ctl("worlds");
  await openWorld(world.id);
  const [inspector, map] = [page.getByRole("region", { name: "Inspector" }), page.getByRole("application")];
  const figure = (name) => page.getByRole("figure", { name });

  await figure("Players").getByText("Characters 1").waitFor();
  await figure("Tick time per plugin").getByText(/^replication [\d.]+ [µm]s$/).waitFor();
  await figure("Commit age").getByText(/^Last one took [\d.]+ [µm]?s$/).waitFor();

  await page.getByRole("listbox").selectOption({ label: "ada" });
  await inspector.getByText("credits 100").waitFor();
  await startTerminal(t, dev, "bob");
  ada.send('call Give {"to": "bob", "credits": 30}');
  await inspector.getByText("credits 70").waitFor();
  await figure("Players").getByText("Characters 2").waitFor();

  const before = await findShips(map);
  ada.send("move 20.5 10.5");
  await until("a ship has moved on the map", async () => (await findShips(map)).right > before.right + 20);
  await map.click({ position: { x: before.left, y: before.middle } });
  await inspector.getByRole("heading", { name: "bob" }).waitFor();
  await inspector.getByText("credits 130").waitFor();

  for (let steps = 0; steps < 2; steps++) await button("Zoom in").click();
  await until("the map is zoomed", async () => (await findShips(map)).right > before.right + 50);
  await page.reload();
  await inspector.getByText("credits 130").waitFor();
  await dev.ctl("kick", "bob");
  await inspector.getByText("No longer in this world").waitFor();
});

/** The box round the pixels that have the colour of characters. */
function findShips(map) {
  return until("the map shows a ship", () =>
    map.evaluate((canvas) => {
      const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const [xs, ys] = [[], []];
      for (let pixel = 0; pixel < data.length / 4; pixel++) {
        if (data[pixel * 4] !== 0x5c || data[pixel * 4 + 1] !== 0xc8) continue;
        xs.push(pixel % width);
        ys.push(Math.floor(pixel / width));
      }
      return xs.length > 0 && { left: Math.min(...xs), right: Math.max(...xs), middle: ys[ys.length >> 1] };
    }),
  );
}

test("a keyboard alone works it, and refreshes leave focus and typed text alone", async (t) => {
  const dev = await startDev(t);
  const ada = await startTerminal(t, dev, "ada");
  const { page, dialog, button, row } = await openConsole(t, dev);
  const { keyboard } = page;
  const press = async (locator, key) => {
    await tabTo(page, locator, key);
    await keyboard.press("Enter");
  };

  await press(page.getByRole("link", { name: /^harbor/ }));
  const [map, search] = [page.getByRole("application"), page.getByRole("searchbox")];
  const before = await findShips(map);
  await tabTo(page, map);
  await keyboard.press("ArrowLeft");
  await until("the map has panned", async () => (await findShips(map)).left > before.left + 50);

  await tabTo(page, search);
  await keyboard.type("ad");
  await refreshed(page, "/entities");
  await keyboard.type("a");
  assert.equal(await search.inputValue(), "ada");
  await tabTo(page, page.getByRole("listbox"));
  await keyboard.press("ArrowDown");
  await page.getByRole("region", { name: "Inspector" }).getByText("credits 100").waitFor();

  await tabTo(page, button("Remove chat"));
  await refreshed(page, "/admin/plugins");
  await keyboard.press("Enter");
  await dialog.waitFor();
  assert.ok(await hasFocus(button("Cancel")), "a second Enter would remove it");
  await keyboard.press("Escape");
  await until("the focus is back", () => hasFocus(button("Remove chat")));
  await keyboard.press("Enter");
  await press(button("Remove"));
  await until("the button that replaces it has the focus", () => hasFocus(button("Add chat")));
  assert.equal(await runningVersion(dev, "chat"), undefined);

  await press(page.getByRole("link", { name: "Players" }), "Shift+Tab");
  await press(button("Kick ada"));
  await keyboard.type("by ");
  await startTerminal(t, dev, "abe");
  await page.locator("tr", { hasText: "abe" }).waitFor();
  await keyboard.type("keyboard");
  await keyboard.press("Enter");
  assert.match(JSON.stringify(await ada.next("ada is kicked", ({ event }) => event === "closed")), /by keyboard/);
  await row("Players", "Kick").filter({ hasText: "ada" }).waitFor({ state: "detached" });
  await until("the focus is still on the page", () => page.evaluate(() => document.activeElement !== document.body));
});

test("HTML in names, components, reasons and plugin errors shows as text", async (t) => {
  const [name, team, line] = ["<img src=x id=made>", "<b id=made>red", "<h1 id=made>hello</h1>"];
  const dev = await startDev(t);
  const mallory = await startTerminal(t, dev, name);
  const { page, dialog, button, row, ...ops } = await openConsole(t, dev);
  const showsAsText = async (part, text) => {
    await part.getByText(text).first().waitFor();
    assert.equal(await page.locator("#made").count(), 0);
  };

  mallory.send(`call JoinTeam ${JSON.stringify({ name: team })}`);
  await ops.openWorld((await dev.ctl("worlds"))[0].id);
  await page.getByRole("listbox").selectOption({ label: name });
  for (const text of [name, team]) await showsAsText(page.getByRole("region", { name: "Inspector" }), text);

  await assert.rejects(ops.loadScript("broken", `error("${line}")`), /broken\.luau:1/);
  await showsAsText(dialog.getByRole("alert"), line);
  await button("Cancel").click();
  await ops.loadScript("parrot", 'on.call("Say", function(_, said) error(said.text) end)');
  mallory.send(`call Say ${JSON.stringify({ text: line })}`);
  await showsAsText(row("Plugins", "parrot"), line);

  await ops.visit("Players");
  await button("Announce").click();
  await dialog.getByLabel("Text").fill(line);
  await ops.agree("Announce");
  await showsAsText(page.getByRole("status"), line);
  await page.getByRole("searchbox").fill(name);
  await button(`Ban ${name}`).click();
  await showsAsText(dialog, name);
  await dialog.getByLabel("Reason").fill(line);
  await ops.agree("Ban");
  for (const text of [name, line]) await showsAsText(row("Players", "Banned"), text);
});

test("another site's page gets nothing, even with the token, and nor does a foreign host name", async (t) => {
  const dev = await startDev(t, ["--admin-hosts", "ops.example,ops2.example"]);
  const site = createServer((_, answer) => answer.setHeader("content-type", "text/html").end("<p>Another site"));
  t.after(() => site.close().closeAllConnections());
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await openPage(t, `http://localhost:${site.address().port}/`);

  const outcome = await page.evaluate(({ url, adminToken }) => {
    const request = { method: "DELETE", headers: { authorization: `Bearer ${adminToken}` } };
    return fetch(`${url}/admin/plugins/chat`, request).then(({ status }) => status, () => "blocked");
  }, { url: dev.url, adminToken: dev.adminToken });
  assert.equal(outcome, "blocked");
  await startTerminal(t, dev, "ada");
  assert.ok(await runningVersion(dev, "chat"));

  const framed = page.waitForResponse(`${dev.consoleOrigin}/console/`);
  await page.evaluate((src) => document.body.append(Object.assign(document.createElement("iframe"), { src })), `${dev.url}/console/`);
  assert.equal((await framed).status(), 403);
  await page.evaluate((link) => location.assign(link), dev.consoleUrl);
  await page.getByText("5 nodes healthy").waitFor();

  for (const [host, status] of [["rebound.example", 403], ["ops2.example:7450", 200]]) {
    const headers = { host, authorization: `Bearer ${dev.adminToken}` };
    const [answer] = await once(get(`${dev.url}/admin/nodes`, { headers, agent: false }), "response");
    assert.equal(answer.resume().statusCode, status, host);
  }
});

test("the game's page cannot reach the console's token, nor stand in for the console", async (t) => {
  const dev = await startDev(t);
  const { page } = await openConsole(t, dev);
  const stored = () => page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));
  assert.ok((await stored()).includes(dev.adminToken));

  await page.goto(dev.url);
  assert.ok(!(await stored()).includes(dev.adminToken));
  const opened = page.context().waitForEvent("page");
  await page.evaluate((link) => void (globalThis.popup = open(link)), dev.consoleUrl);
  await (await opened).getByText("5 nodes healthy").waitFor();
  const read = await page.evaluate(async () => JSON.stringify(globalThis.popup.sessionStorage)).catch(() => "nothing");
  assert.ok(!read?.includes(dev.adminToken), read);

  const registration = page.evaluate(() => navigator.serviceWorker.register("/guest.js", { type: "module" }));
  await assert.rejects(registration, /403/);
  for (const path of ["/index.html", "/client/index.js", "/viewer/"]) {
    assert.equal((await fetch(dev.consoleOrigin + path)).status, 404, path);
  }
});
