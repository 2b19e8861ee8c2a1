// Drives the console as an operator does: by the names of its links, buttons and fields.

import { openPage } from "./harness.js";

/** Opens the console by the link that signs in. Each action returns once it has taken effect. */
export async function openConsole(t, dev, options) {
  const page = await openPage(t, dev.consoleUrl, options);
  const button = (name) => page.getByRole("button", { name, exact: true });
  const dialog = page.getByRole("dialog");

  async function visit(section) {
    await page.getByRole("navigation").getByRole("link", { name: section }).click();
    await page.getByRole("heading", { level: 1, name: section }).waitFor();
  }

  /** Agrees in the open dialog, and throws what it shows if the change is refused. */
  async function agree(verb) {
    await dialog.getByRole("button", { name: verb, exact: true }).click();
    const outcome = await page.waitForFunction(() => {
      const open = document.querySelector("dialog");
      const refusal = [...(open?.querySelectorAll("[role=alert]") ?? [])].map((line) => line.textContent).join("");
      return (!open || refusal) && { refusal };
    });
    const { refusal } = await outcome.jsonValue();
    if (refusal) throw new Error(refusal);
  }

  async function changePlugin(verb, name) {
    await visit("Plugins");
    await button(`${verb} ${name}`).click();
    await agree(verb);
  }

  await page.getByRole("navigation").waitFor();
  return {
    page,
    dialog,
    button,
    visit,
    agree,
    /** The row of a table that has this text. */
    row: (table, text) => page.getByRole("table", { name: table }).getByRole("row").filter({ hasText: text }),
    addPlugin: (name) => changePlugin("Add", name),
    removePlugin: (name) => changePlugin("Remove", name),

    async openWorld(id) {
      await visit("Worlds");
      await page.getByRole("link", { name: new RegExp(`, world ${id}$`) }).click();
    },

    /** To the least loaded other space. */
    async migrate(world) {
      await visit("Worlds");
      await button(`Migrate world ${world}`).click();
      await agree("Migrate");
    },

    async loadScript(name, source) {
      await button("Load script").click();
      await dialog.getByLabel("Name").fill(name);
      await dialog.getByLabel("Luau source").fill(source);
      await agree("Load");
    },
  };
}
