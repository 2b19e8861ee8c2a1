// Drives the generic viewer.

import { openPage } from "./harness.js";

export async function openViewer(t, url) {
  const page = await openPage(t, url);
  return {
    page,
    shows: (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor(),
    async call(name, fields = {}) {
      await page.getByLabel("RPC").selectOption(name);
      for (const [field, text] of Object.entries(fields)) await page.getByLabel(field, { exact: true }).fill(text);
      await page.getByRole("button", { name: "Call" }).click();
    },
  };
}
