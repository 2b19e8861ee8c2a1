// tests/cargo-install runs this with the binary that it has installed.

import assert from "node:assert/strict";
import { readFile, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { openConsole } from "./console-page.js";
import { playInBrowser } from "./game-page.js";
import { startDev } from "./harness.js";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const FOLDERS = {
  "/": "demo/page",
  "/client/": "client/web/src",
  "/console/": "coordinator/console",
  "/viewer/": "src/serve/viewer",
};

test("every file of every page is served as the checkout has it", async (t) => {
  const dev = await startDev(t);
  for (const [prefix, folder] of Object.entries(FOLDERS)) {
    for (const name of await readdir(join(CHECKOUT, folder), { recursive: true })) {
      const path = join(CHECKOUT, folder, name);
      if ((await stat(path)).isDirectory()) continue;
      const served = await fetch(dev.url + prefix + name);
      assert.ok((await readFile(path)).equals(Buffer.from(await served.arrayBuffer())), prefix + name);
    }
  }
});

test("a guest plays in the browser, and the console lists them", async (t) => {
  const dev = await startDev(t);
  await playInBrowser(t, dev, "ada");

  const operator = await openConsole(t, dev);
  await operator.visit("Players");
  await operator.row("Players", "ada").waitFor();
});
