// The sample's station, whose bridge is 4 m above its hall, on the game's page and in the console.

import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { isNear, playInBrowser } from "./game-page.js";
import { startDev, startTerminal, until } from "./harness.js";

test("the station is reached by a portal, and a click goes under its bridge or onto it", async (t) => {
  const dev = await startDev(t);
  const ada = await playInBrowser(t, dev, "ada");
  const bob = await startTerminal(t, dev, "bob");
  bob.send("enter station");
  await ada.clickOnRadar({ x: 22.5, z: 3 });
  await ada.shows("#map-name", "station");
  const heightOfAda = async () => (await bob.sees("ada"))?.Position.y ?? 0;

  await ada.flyTo({ x: 0, z: 2 });
  await until("ada is under the bridge", async () => {
    const seen = (await bob.sees("ada"))?.Position;
    return isNear(seen, await ada.position()) && (await heightOfAda()) < 0.5;
  });
  await ada.page.keyboard.down("Shift");
  await ada.clickOnRadar({ x: 0, z: 3 });
  await until("ada is on the bridge", async () => (await heightOfAda()) > 3.5);
});

test("the console's map gives the station's decks different colours", async (t) => {
  const dev = await startDev(t);
  const ada = await startTerminal(t, dev, "ada");
  ada.send("enter station");
  const station = await until("the station runs", async () => (await dev.ctl("worlds")).find((it) => it.map === "station"));
  const { page, openWorld } = await openConsole(t, dev);
  await openWorld(station.id);

  // The lowest deck is blue and the highest amber. Marks and labels cover far less than a hundredth.
  const showsBoth = (canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let [blue, amber] = [0, 0];
    for (let at = 0; at < data.length; at += 4) {
      blue += data[at + 2] - data[at] > 30;
      amber += data[at] - data[at + 2] > 8;
    }
    return Math.min(blue, amber) > data.length / 4 / 100;
  };
  await until("both decks are drawn", () => page.getByRole("application").evaluate(showsBoth));
});
