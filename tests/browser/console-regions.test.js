// A map that has been played on is cut into regions, and the console draws it whole.

import assert from "node:assert/strict";
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { openConsole } from "./console-page.js";
import { startDev, startTerminal, temporaryFolder, until } from "./harness.js";

/** The ids and places of the mines and players in all running worlds. */
async function places(dev) {
  const lists = await Promise.all((await dev.ctl("worlds")).map(({ id }) => dev.ctl("entities", id)));
  const kept = lists.flat().filter(({ character, components }) => character || components.includes("Mine"));
  return kept.map(({ id, x, z }) => `${id} ${x} ${z}`).sort();
}

const pixelOfFirstRegion = (canvas) => [...canvas.getContext("2d").getImageData(canvas.width * 0.4, canvas.height * 0.1, 1, 1).data];

test("region_size is set on a stored map, whose regions show by space and by load", async (t) => {
  const assets = await temporaryFolder(t);
  await cp(new URL("../../assets", import.meta.url), assets, { recursive: true });
  const dev = await startDev(t, ["--spaces", "2", "--assets", assets]);
  (await startTerminal(t, dev, "ada")).send("call LayMine {}");
  const before = await until("the mine is laid", async () => ((it) => it.length === 2 && it)(await places(dev)));
  await dev.stop("SIGTERM");

  const list = join(assets, "worlds.csv");
  const rows = (await readFile(list, "utf8")).trim().split("\n").map((line) => line.split(","));
  const column = rows[0].includes("region_size") ? rows[0].indexOf("region_size") : rows[0].push("region_size") - 1;
  rows.slice(1).forEach((row) => (row[column] = row[0] === "harbor" ? "64" : (row[column] ?? "")));
  await writeFile(list, rows.join("\n"));
  await dev.startAgain();
  await startTerminal(t, dev, "ada");
  await until("all four regions run", async () => (await dev.ctl("worlds")).length === 4);
  assert.deepEqual(await places(dev), before);

  const { page } = await openConsole(t, dev);
  await page.getByRole("link", { name: "All of harbor" }).click();
  await page.getByText("4 regions on 2 spaces, with 1 player.").waitFor();
  const canvas = page.getByRole("region", { name: "By space" }).locator("canvas");
  await until("a region is coloured", async () => Math.max(...(await canvas.evaluate(pixelOfFirstRegion)).slice(0, 3)) > 90);
  const { width, height } = await canvas.boundingBox();
  await canvas.click({ position: { x: width * 0.6, y: height * 0.3 } });
  await page.getByText("region 1,0").waitFor();
});
