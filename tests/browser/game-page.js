// Drives the sample game's page as a player does, and reads only what the page shows.

import { openPage, until } from "./harness.js";

export const SPAWN = { x: 10.5, z: 10.5 };

/** Opens the page and plays as `name`. `options` are those of `openPage`. */
export async function playInBrowser(t, dev, name, options) {
  const page = await openPage(t, dev.url, options);
  await page.getByLabel("Call sign").fill(name);
  await page.getByRole("button", { name: "Play as a guest" }).click();
  const game = new GamePage(page);
  await game.shows("#ship-name", name);
  return game;
}

export class GamePage {
  constructor(page) {
    this.page = page;
  }

  /** Waits until a visible element has this text, or text that matches. */
  shows(selector, text) {
    return this.page.locator(selector).filter({ hasText: text }).first().waitFor();
  }

  async position() {
    return pointIn(await this.page.locator("#position").textContent());
  }

  /** Where the list of the nearest pilots has `name`, if it does. */
  async positionOf(name) {
    const [row] = await this.page.locator("#contacts li").filter({ hasText: name }).allTextContents();
    return row && pointIn(row.slice(name.length));
  }

  /** Holds `key` until `arrived` gives something truthy. */
  async hold(key, what, arrived) {
    await this.page.keyboard.down(key);
    await until(what, arrived);
    await this.page.keyboard.up(key);
  }

  /** The radar is 80 tiles across, with the ship in its middle. */
  async clickOnRadar(point) {
    const [radar, here] = [this.page.locator("#radar"), await this.position()];
    const { width } = await radar.boundingBox();
    const [x, y] = [point.x - here.x, point.z - here.z].map((tiles) => width / 2 + (tiles * width) / 80);
    await radar.click({ position: { x, y } });
  }

  /** A click on the radar counts from the ship, so it would miss if the ship moved meanwhile. */
  async flyTo(point) {
    const standsStill = () =>
      this.page.locator("#position").evaluate(async (shown) => {
        const before = shown.textContent;
        for (let frame = 0; frame < 15; frame++) await new Promise(requestAnimationFrame);
        return shown.textContent === before;
      });
    await until("the ship arrives", async () => {
      if (!(await standsStill())) return false;
      const { x, z } = await this.position();
      return Math.hypot(x - point.x, z - point.z) < 1 || this.clickOnRadar(point);
    });
  }

  async say(text) {
    await this.page.keyboard.press("Enter");
    await this.page.keyboard.insertText(text);
    await this.page.keyboard.press("Enter");
  }

  /** Waits until the scene writes `text` on its canvas. */
  async draws(text) {
    const written = await this.page.evaluateHandle(() => {
      const [pen, texts] = [document.querySelector("#space").getContext("2d"), new Set()];
      pen.fillText = (line, ...place) => {
        texts.add(line);
        CanvasRenderingContext2D.prototype.fillText.call(pen, line, ...place);
      };
      return texts;
    });
    await until(`"${text}" is drawn`, () => written.evaluate((texts, line) => texts.has(line), text));
  }
}

export function isNear(one, other) {
  return Boolean(one && other) && Math.hypot(one.x - other.x, one.z - other.z) < 0.15;
}

function pointIn(text) {
  const [x, z] = text.split(", ").map(parseFloat);
  return { x, z };
}
