// The sample game's page, with a Rust client as the other player.

import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { GamePage, SPAWN, isNear, playInBrowser } from "./game-page.js";
import { openPage, startDev, startDevInPlainText, startTerminal, until } from "./harness.js";

// Three asteroids that one shot each destroys, to the right of the spawn point.
const TARGETS = `on.start(function()
  for i = 1, 3 do
    world.spawn(tostring(i), { Asteroid = {}, Hull = { hp = 10 }, Position = { x = 12.5 + i, z = 10.5 } })
  end
end)`;

test("the two links that dev prints lead to a flying ship and a signed-in console", async (t) => {
  const dev = await startDevInPlainText(t);
  const guest = new GamePage(await openPage(t, await dev.link("play:")));
  await guest.page.keyboard.press("Enter");
  await guest.shows("#map-name", "harbor");
  await guest.hold("d", "the ship flies", async () => (await guest.position()).x > SPAWN.x + 1);

  await guest.page.goto(await dev.link("console:"));
  await guest.page.getByRole("link", { name: /^harbor/ }).waitFor();
  assert.ok(!dev.log().includes(dev.adminToken), "the log has the token");
});

// The browser lacks the other one, since on a busy machine either can win the race to connect.
for (const [transport, lacking] of [
  ["WebTransport", "WebSocket"],
  ["WebSocket", "WebTransport"],
]) {
  test(`a browser player and a Rust client see each other move, over ${transport}`, async (t) => {
    const dev = await startDev(t);
    const prepare = (page) => page.addInitScript((name) => delete globalThis[name], lacking);
    const ada = await playInBrowser(t, dev, "ada", { prepare });
    const bob = await startTerminal(t, dev, "bob");

    bob.send("move 14.5 7.5");
    await until("ada sees bob arrive", async () => isNear(await ada.positionOf("bob"), { x: 14.5, z: 7.5 }));
    await ada.draws("bob");

    await ada.page.mouse.click(640, 500);
    await until("bob sees ada fly down", async () => (await bob.sees("ada")).Position.z > SPAWN.z + 3);
    await ada.hold("a", "bob sees ada steer left", async () => (await bob.sees("ada")).Position.x < SPAWN.x - 1);
    await until("they agree where ada is", async () => isNear(await ada.position(), (await bob.sees("ada")).Position));

    await ada.shows("#link", new RegExp(`^\\d+ ms · ↓ [\\d.]+ ↑ [\\d.]+ kB/s · ${transport}$`));
  });
}

test("two pilots make friends, a party and a guild, bank, talk and find a duel", async (t) => {
  const dev = await startDev(t);
  const [ada, bob] = await Promise.all(["ada", "<i>b"].map((name) => playInBrowser(t, dev, name)));
  const click = ({ page }, name) => page.getByRole("button", { name, exact: true }).click();
  await click(ada, "Friends");
  await ada.page.getByLabel("Who", { exact: true }).fill("nobody");
  await click(ada, "Befriend");
  await ada.shows("#social-message", "Nobody has that name.");
  await ada.page.getByLabel("Who", { exact: true }).fill("<i>b");
  await ada.page.locator("#guild-name").fill("Miners");
  await click(ada, "Found");
  for (const name of ["Deposit", "Befriend", "To party", "To guild"]) await click(ada, name);

  await click(bob, "Friends (3 new)");
  for (const list of ["friend", "party", "guild"]) await bob.page.locator(`#${list}-list`).getByText("Accept").click();
  await ada.shows("#friend-list li", "<i>bharbor");
  await bob.shows("#party-list li", "adaleader · harbor");
  await bob.shows("#guild-list li", "<i>bmember");
  await click(bob, "Withdraw");
  await bob.shows("#social-message", "You withdrew 10 credits.");
  await ada.shows("#bank-credits", "0 credits in the bank");

  await click(bob, "Close");
  await bob.say("/g <b>hello</b>");
  await ada.shows("#chat-log li", "<i>b (guild)<b>hello</b>");
  await ada.page.locator("#party-list").getByText("Kick").click();
  await click(bob, "Friends");
  await bob.page.locator("#party-list:empty").waitFor();
  for (const pilot of [ada, bob]) await click(pilot, "Find a duel");
  for (const pilot of [ada, bob]) await pilot.shows("#map-name", "wreck");
});

/** Ada has 3 ore. */
async function sellByAuction(ada, cleo) {
  for (const { page } of [ada, cleo]) await page.getByRole("button", { name: "Market" }).click();
  await cleo.shows("#no-lots", "Nothing is on offer.");
  await ada.page.getByLabel("Count", { exact: true }).fill("4");
  await ada.page.getByRole("button", { name: "Sell" }).click();
  await ada.shows("#market-message", "You can sell 1 or more, and have 3.");
  await ada.page.getByLabel("Count", { exact: true }).fill("1");
  await ada.page.locator("#sell-seconds").selectOption("3600");
  await ada.page.getByRole("button", { name: "Sell" }).click();
  await cleo.page.getByRole("button", { name: "Bid for lot 1" }).click();
  await cleo.shows("#market-message", "You lead for 1 ore with 5 credits.");
  await cleo.shows("#lots td", "5 (yours)");
  await ada.shows("#lots td", "Your lot");
  await ada.page.keyboard.press("Escape");
}

test("the shop and the market sell, and a script's own types reach the page's client", async (t) => {
  const dev = await startDev(t);
  const load = async (kind, name, text) => {
    await writeFile(join(dev.folder, name), text);
    await dev.ctl(kind, "load", name);
  };
  const ada = await playInBrowser(t, dev, "ada");
  await ada.page.getByRole("button", { name: "Shop" }).click();
  await ada.page.getByLabel("How many").fill("3");
  await ada.page.getByRole("button", { name: "Buy ore" }).click();
  await ada.shows("#shop-message", "You bought 3 ore.");
  await ada.shows("#shop-credits", "85 credits");
  await ada.page.keyboard.press("Escape");
  await sellByAuction(ada, await playInBrowser(t, dev, "cleo"));
  await ada.page.getByRole("button", { name: "Shop" }).click();
  await load("table", "goods.csv", "name,price\n<b>gem</b>,40");
  await ada.shows("#goods tr", "oreNot sold2");
  await ada.page.getByRole("button", { name: "Buy <b>gem</b>" }).click();
  await ada.shows("#shop-message", "<b>gem</b> costs 40 each, and you have 85.");

  const script = (more) => `define.component("Karma", { points = "integer", ${more} }, { audience = "owner" })
    define.rpc("Earn", { points = "integer" }, { accept = true })
    on.call("Earn", function(player, earned) world.set(player, "Karma", earned) end)`;
  await load("plugin", "karma.luau", script(""));
  const bob = await ada.page.evaluateHandle(async () => {
    const { Connector } = await import("/client/index.js");
    const client = await new Connector(location.origin).play({ guest: true }, "bob");
    await client.call("Earn", { points: -7 });
    return client;
  });
  const karma = () => bob.evaluate(({ view }) => view.entity(view.me).components.Karma);
  assert.deepEqual(await karma(), { points: -7 });
  await load("plugin", "karma.luau", script(`tags = { ["*"] = "number" }`));
  await until("the new field shows", async () => (await karma()).tags);
});

test("the repair bay's door opens for a ship that has called its drone", async (t) => {
  const ada = await playInBrowser(t, await startDev(t), "ada");
  const [outside, inside] = [8.5, 2.5].map((z) => ({ x: 31.5, z }));
  await ada.flyTo(outside);
  await ada.draws("LOCKED: BRING A DRONE");
  await ada.clickOnRadar(inside);
  await ada.shows("#toast", "There is no way there.");

  await ada.page.keyboard.press("f");
  await ada.flyTo(inside);
});

test("names, teams and chat lines of HTML show as text", async (t) => {
  const [name, team, line] = ["<img src=x onerror=alert(1)>", "<i>crew</i>", "<b>hi</b><script>alert(1)</script>"];
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "<u>ada</u>");
  const other = await startTerminal(t, dev, name);

  other.send("move 14.5 7.5");
  other.send(`call JoinTeam ${JSON.stringify({ name: team })}`);
  other.send(`call Say ${JSON.stringify({ text: line })}`);
  await ada.shows("#chat-log li", name + line);
  await ada.shows("#contacts li", name);
  await ada.draws(name);
  await ada.draws(team);
  await ada.say("<s>wasd</s>");
  await ada.shows("#chat-log li", "<u>ada</u><s>wasd</s>");
  await other.next("ada is heard", ({ value }) => value?.text === "<s>wasd</s>");

  assert.equal(await ada.page.locator("body").locator("img, i, b, u, s, script").count(), 0);
});

test("a player fires, joins a team, lays a mine, pays and takes a portal", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");
  const { page } = ada;

  bob.send("move 15.5 10.5");
  await ada.hold("Space", "bob is hit", async () => (await bob.sees("bob")).Hull?.hp < 100);

  bob.send('call JoinTeam {"name":"blue"}');
  await page.getByRole("button", { name: "Team and wallet" }).click();
  await page.getByLabel("Pilot", { exact: true }).fill("nobody");
  await page.getByRole("button", { name: "Give" }).click();
  await ada.shows("#toast", "Not delivered to nobody: you have your 10 credits back.");
  await page.getByLabel("Pilot", { exact: true }).fill("ada");
  await page.getByRole("button", { name: "Give" }).click();
  await ada.shows("#menu-message", "You cannot pay yourself.");
  await page.getByLabel("Pilot", { exact: true }).fill("bob");
  await page.getByRole("button", { name: "Give" }).click();
  await ada.shows("#menu-message", "You gave 10 credits to bob.");
  await ada.shows("#credits", /^90$/);
  await page.getByLabel("Team name").fill("blue");
  await page.getByRole("button", { name: "Set team" }).click();
  await ada.shows("#team", "blue");
  await page.getByRole("dialog").waitFor({ state: "hidden" });

  await page.keyboard.press("m");
  await until("bob sees the mine", async () => (await bob.state()).entities.some((it) => it.components.Mine));

  await ada.clickOnRadar({ x: 33, z: 13.5 });
  await ada.shows("#map-name", "belt");

  await dev.ctl("plugin", "remove", "mines");
  await until("the page says why it lays no mine", async () => {
    await page.keyboard.press("m");
    return (await page.locator("#toast").textContent()).includes("Mines are offline in this sector.");
  });
});

test("a player steers over a border of the expanse, and sees another across it", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");
  bob.send("enter expanse");
  await ada.clickOnRadar({ x: 37, z: 18.5 });
  await ada.shows("#map-name", "expanse");
  const regionsInUse = async () => (await dev.ctl("worlds")).filter((it) => it.map === "expanse" && it.players > 0);
  await ada.hold("a", "ada is in another region", async () => (await regionsInUse()).length === 2);

  bob.send("move 130.5 134.5");
  await until("ada sees bob arrive", async () => isNear(await ada.positionOf("bob"), { x: 130.5, z: 134.5 }));
  await until("they agree where ada is", async () => isNear(await ada.position(), (await bob.sees("ada")).Position));
  assert.equal(bob.events.filter(({ event }) => event === "entered").length, 2);
});

test("asteroid kills climb the leaderboard and unlock an achievement", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "<b>ada</b>");
  await ada.shows("#achievement", "☆ prospector 0/3");

  // Shots go the way that a ship faces, which is to the right at first.
  const script = join(await mkdtemp(join(tmpdir(), "evershard-")), "targets.luau");
  t.after(() => rm(dirname(script), { recursive: true }));
  await writeFile(script, TARGETS);
  await dev.ctl("plugin", "load", script);
  await ada.page.keyboard.down("Space");

  await ada.shows("#toast", "Achievement unlocked: Prospector.");
  await ada.shows("#achievement", "★ prospector 3/3");
  await ada.shows("#standings li.own", "1.<b>ada</b>3");
});

test("a player is told that their ship was wrecked", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");

  bob.send("path 5.5 10.5 6.5 10.5");
  bob.send('call SetFiring {"firing": true}');

  await ada.shows("#toast", "Your ship was wrecked");
});

test("one click starts a guest, a reload returns to its ship, and logging out lasts", async (t) => {
  const dev = await startDev(t);
  const page = await openPage(t, dev.url);
  const guest = new GamePage(page);
  const name = await page.getByLabel("Call sign").inputValue();
  await page.getByRole("button", { name: "Play as a guest" }).click();
  await guest.shows("#ship-name", name);
  const bob = await startTerminal(t, dev, "bob");
  bob.send(`call Give ${JSON.stringify({ to: name, credits: 7 })}`);
  await guest.shows("#credits", "107");

  await page.reload();
  await guest.shows("#credits", "107");

  await page.getByRole("button", { name: "Team and wallet" }).click();
  await page.getByRole("button", { name: "Log out" }).click();
  await guest.shows("#join-message", "Your ship is saved.");
  await page.reload();
  assert.equal(await page.getByLabel("Call sign").inputValue(), name);
  await page.getByLabel("Call sign").fill("bob");
  await page.getByRole("button", { name: "Play as a guest" }).click();
  await guest.shows("#join-message", /name/);
  await page.getByLabel("Call sign").fill(name);
  await page.getByRole("button", { name: "Play as a guest" }).click();
  await guest.shows("#credits", "107");
});

test("a notice shows while the page resumes, and a kick gives its reason", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");

  dev.signal("SIGSTOP");
  await ada.shows("#notice", "Reconnecting");
  dev.signal("SIGCONT");
  await ada.shows("#notice", /^$/);
  await ada.hold("w", "bob sees ada fly on", async () => (await bob.sees("ada"))?.Position.z < SPAWN.z - 1);

  await dev.ctl("kick", "ada", "--reason", "time for bed");
  await ada.shows("#join-message", "time for bed");
});

test("dev stops although a page keeps dialling it", async (t) => {
  const dev = await startDev(t, ["--grace", "3600"]);
  await playInBrowser(t, dev, "ada");

  let stopped = false;
  dev.stop().then(() => (stopped = true));
  await until("dev has stopped", () => stopped);
});

test("a phone has everything on its screen, and plays by touch", async (t) => {
  const dev = await startDev(t);
  const { page } = await playInBrowser(t, dev, "ada", { phone: true });
  const bob = await startTerminal(t, dev, "bob");
  const screen = page.viewportSize();
  const touches = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => touches.send("Input.dispatchTouchEvent", { type, touchPoints });
  const middles = {};
  for (const id of ["ship", "sector", "stick", "mine", "fire", "chat", "link"]) {
    const { x, y, width, height } = await page.locator(`#${id}`).boundingBox();
    assert.ok(x >= 0 && y >= 0 && x + width <= screen.width && y + height <= screen.height, `#${id} fits`);
    middles[id] = { x: x + width / 2, y: y + height / 2 };
  }

  await page.touchscreen.tap(screen.width / 2 + 100, screen.height / 2);
  await until("a tap moves the ship", async () => (await bob.sees("ada")).Position.x > SPAWN.x + 3);

  const isFiring = async () => (await bob.state()).entities.some(({ components }) => components.Shot);
  const trigger = { id: 0, ...middles.fire };
  await touch("touchStart", trigger);
  await until("one thumb fires", isFiring);
  await touch("touchStart", trigger, { id: 1, x: middles.stick.x + 40, y: middles.stick.y });
  await until("the other steers meanwhile", async () => (await bob.sees("ada")).Position.x > SPAWN.x + 6);
  await touch("touchEnd");
  await until("the firing stops", async () => !(await isFiring()));
});
