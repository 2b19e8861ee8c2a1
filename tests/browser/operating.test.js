// What a player's page does while an operator works the console.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { SPAWN, isNear, playInBrowser } from "./game-page.js";
import { startDev, startTerminal, until } from "./harness.js";

/** Minutes of flying to and fro. */
const PATROL = `path ${"22.5 10.5 4.5 10.5 ".repeat(30)}`;

async function passTicks(terminal, count) {
  const { tick } = await terminal.state();
  await until(`${count} ticks have passed`, async () => (await terminal.state()).tick >= tick + count);
}

test("removing and adding movement in the console stops and starts the ships", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");
  const ops = await openConsole(t, dev);
  const positions = async () => [(await bob.sees("ada")).Position, (await bob.sees("bob")).Position];
  bob.send(PATROL);
  await until("ada sees bob fly", async () => (await ada.positionOf("bob"))?.x > SPAWN.x + 1);

  await ops.removePlugin("movement");
  await ada.shows("#notice", "Engines are offline");
  await ada.page.keyboard.down("w");
  await passTicks(bob, 5);
  const stopped = await positions();
  await passTicks(bob, 20);
  assert.deepEqual(await positions(), stopped);
  await until("ada sees bob stand", async () => isNear(await ada.positionOf("bob"), stopped[1]));
  assert.deepEqual(await ada.position(), SPAWN);

  await ops.addPlugin("movement");
  await ada.shows("#notice", /^$/);
  await until("the key that ada still holds takes effect", async () => (await positions())[0].z < SPAWN.z - 1);
  await until("ada sees bob fly on", async () => Math.abs((await ada.positionOf("bob")).x - stopped[1].x) > 1);
});

test("a migration keeps the page playing", async (t) => {
  const dev = await startDev(t, ["--spaces", "2"]);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");
  const ops = await openConsole(t, dev);
  const [before] = await dev.ctl("worlds");
  bob.send('call Give {"to": "ada", "credits": 7}');
  await ada.shows("#credits", "107");
  await ada.say("before");
  await ada.shows("#chat-log li", "before");

  await ops.migrate(before.id);

  assert.notEqual((await dev.ctl("worlds"))[0].space, before.space);
  await bob.next("bob has a fresh view", ({ event }) => event === "entered");
  bob.send("move 14.5 7.5");
  await until("ada sees bob arrive", async () => isNear(await ada.positionOf("bob"), { x: 14.5, z: 7.5 }));
  await ada.hold("w", "bob sees ada fly", async () => (await bob.sees("ada"))?.Position.z < SPAWN.z - 1);
  await ada.shows("#credits", "107");
  // A new login would have cleared it.
  assert.deepEqual(await ada.page.locator("#chat-log li").allTextContents(), ["adabefore"]);
});
