// "See it in a browser" of docs/tutorial.md. tests/new-game runs this with the game that it has made.

import { test } from "node:test";

import { startDev } from "./harness.js";
import { openViewer } from "./viewer-page.js";

test("a new game can be played in the viewer, with no front-end work", async (t) => {
  const dev = await startDev(t);
  const { page, shows, call } = await openViewer(t, dev.url);
  await page.getByRole("button", { name: "Play as a guest" }).click();
  await shows("#place", "meadow");
  await shows("#log li", "This is visit 1.");
  await shows("#components", "Visitscount: 1");

  await dev.ctl("plugin", "add", "gems");
  await call("Dig");

  await shows("#log li", "Found {total: 1}");
  await shows("#components", "Baggems: 1");
  await shows("#entities option", /^Hole #/);
});
