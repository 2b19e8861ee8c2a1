// The shop's dialog: the table `goods`, what the hold has of each, and one purchase at a time.

import { element, show, withText } from "../elements.js";
import { accepts } from "../ships.js";
import { credits, refusal } from "../wording.js";

const UNCERTAIN = "The connection dropped. If the purchase was made, it is in your hold.";

/**
 * @param {import("../ships.js").Client} client
 * @param {AbortSignal} signal
 */
export function runShop(client, signal) {
  const dialog = element("shop", HTMLDialogElement);
  const opener = element("open-shop", HTMLElement);
  const count = element("buy-count", HTMLInputElement);
  const list = element("goods", HTMLTableSectionElement);
  const own = () => client.view.entity(client.view.me)?.components ?? {};
  let isBuying = false;

  /** @param {string} message */
  function finish(message) {
    isBuying = false;
    show("shop-message", message);
  }

  /** @param {string} good */
  async function buy(good) {
    if (isBuying || !count.reportValidity()) return;
    // A call would wait out a reconnection, and then each click would buy.
    if (client.status !== "playing") return finish("Wait until you are connected again.");
    isBuying = true;
    show("shop-message", "Buying…");
    const outcome = await client.call("Buy", { good, count: count.valueAsNumber });
    if (outcome.status === "refused") finish(refusal(client, "Buy", outcome.message));
    if (outcome.status === "unknown") finish(UNCERTAIN);
  }

  /** @param {string} good */
  function addRow(good) {
    const row = list.insertRow();
    row.append(withText("th", good), withText("td", ""), withText("td", ""));
    const button = row.insertCell().appendChild(withText("button", "Buy"));
    button.ariaLabel = `Buy ${good}`;
    // A quick answer can come between the two halves of a double click.
    button.addEventListener("click", (event) => /** @type {MouseEvent} */ (event).detail <= 1 && buy(good));
    return row;
  }

  function refresh() {
    opener.hidden = !accepts(client, "Buy");
    show("shop-credits", credits(own().Wallet?.credits ?? 0));
    const prices = new Map((client.view.tables.get("goods") ?? []).map(({ name, price }) => [name, price]));
    const hold = new Map(Object.entries(own().Cargo?.goods ?? {}));
    // Rows are kept, so that a button keeps the focus.
    const rows = new Map(Array.from(list.rows, (row) => [row.cells[0].textContent, row]));
    for (const good of new Set([...prices.keys(), ...hold.keys()])) {
      const [, price, carried, action] = (rows.get(good) ?? addRow(good)).cells;
      price.textContent = prices.get(good)?.toLocaleString() ?? "Not sold";
      carried.textContent = (hold.get(good) ?? 0).toLocaleString();
      action.style.visibility = prices.has(good) ? "" : "hidden";
      rows.delete(good);
    }
    for (const row of rows.values()) row.remove();
  }

  function open() {
    if (!isBuying) show("shop-message", "");
    // Or closing would give it the focus back, and Space would open the shop instead of firing.
    opener.blur();
    dialog.showModal();
  }

  // It comes only once the purchase is saved.
  client.on("rpc", ({ name, value }) => name === "Bought" && finish(`You bought ${value.count.toLocaleString()} ${value.good}.`));
  // A `Bought` that was still owed is lost with its view.
  client.on("entered", () => isBuying && finish(UNCERTAIN));
  client.on("changed", ({ name }) => ["Wallet", "Cargo"].includes(name) && refresh());
  client.on("table", refresh);
  client.on("schema", refresh);
  opener.addEventListener("click", open, { signal });
  signal.addEventListener("abort", () => {
    dialog.close();
    list.replaceChildren();
  });
  refresh();
}
