// The market's dialog: the lots on offer in all sectors, bidding, and selling from the hold.

import { element, onSubmit, show, withText } from "../elements.js";
import { accepts } from "../ships.js";
import { credits, refusal } from "../wording.js";

const UNCERTAIN = "The connection dropped. Your wallet and your hold show whether it went through.";

/** @typedef {number | bigint} Whole */
/** @typedef {{ good: string, count: Whole, least_bid: Whole, seller: Whole, bidder: Whole, bid: Whole, ends_at: number }} Lot */

/** @param {Record<string, any>} news */
export function marketNews({ kind, good, count, price, credits: carried }) {
  const lot = `${count.toLocaleString()} ${good}`;
  /** @type {Record<string, string | undefined>} */
  const texts = {
    LISTED: `Your ${lot} are on offer.`,
    LOT_REFUSED: `The market is full, or you have too many lots there. Your ${lot} are back.`,
    SOLD: `You sold ${lot} for ${credits(price)}.`,
    UNSOLD: `Nobody bid for your ${lot}. They are back in your hold.`,
    LEADING: `You lead for ${lot} with ${credits(price)}.`,
    BID_REFUSED: `Your bid was too low or too late. You have ${credits(carried)} back.`,
    OUTBID: `You were outbid for ${lot}. You have ${credits(carried)} back.`,
    WON: `You won ${lot} for ${credits(price)}.`,
  };
  return texts[kind] ?? "";
}

/** @param {number} milliseconds */
function countdown(milliseconds) {
  const seconds = Math.ceil(milliseconds / 1000);
  if (seconds <= 0) return "Ending";
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/**
 * @param {import("../ships.js").Client} client
 * @param {AbortSignal} signal
 */
export function runMarket(client, signal) {
  const dialog = element("market", HTMLDialogElement);
  const opener = element("open-market", HTMLElement);
  const list = element("lots", HTMLTableSectionElement);
  const choice = element("sell-good", HTMLSelectElement);
  const own = () => client.view.entity(client.view.me)?.components ?? {};
  const number = (/** @type {string} */ id) => element(id, HTMLInputElement).valueAsNumber;
  /** The server's time, less this page's. */
  let clockOffset = 0;
  let isCalling = false;

  /**
   * @param {string} name
   * @param {object} value
   */
  async function call(name, value) {
    if (isCalling) return;
    // A call would wait out a reconnection, and then each click would count.
    if (client.status !== "playing") return show("market-message", "Wait until you are connected again.");
    isCalling = true;
    show("market-message", "Sending…");
    const outcome = await client.call(name, value);
    isCalling = false;
    if (outcome.status === "refused") show("market-message", refusal(client, name, outcome.message));
    if (outcome.status === "unknown") show("market-message", UNCERTAIN);
  }

  /**
   * @param {string} lot
   * @param {Lot} terms
   */
  function addRow(lot, { good, count }) {
    const row = list.insertRow();
    row.dataset.lot = lot;
    row.append(withText("th", `${count.toLocaleString()} ${good}`), withText("td", ""), withText("td", ""));
    const form = row.insertCell().appendChild(document.createElement("form"));
    const amount = Object.assign(document.createElement("input"), { type: "number", max: "1000000000000000", required: true, ariaLabel: `Credits for lot ${lot}` });
    form.append(amount, Object.assign(withText("button", "Bid"), { ariaLabel: `Bid for lot ${lot}` }));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      call("Bid", { lot: Number(lot), credits: amount.valueAsNumber });
    });
    return row;
  }

  /**
   * @param {HTMLTableRowElement} row
   * @param {Lot} lot
   */
  function fillRow(row, lot) {
    const [, price, left, action] = row.cells;
    const isMe = (/** @type {Whole} */ id) => String(id) === String(client.view.me);
    const leader = isMe(lot.bidder) ? " (yours)" : "";
    price.textContent = lot.bid ? lot.bid.toLocaleString() + leader : `From ${lot.least_bid.toLocaleString()}`;
    left.textContent = countdown(lot.ends_at - Date.now() - clockOffset);
    const amount = action.querySelector("input");
    const least = String(lot.bid ? BigInt(lot.bid) + 1n : lot.least_bid);
    if (isMe(lot.seller)) action.textContent = "Your lot";
    // The amount stays while it is being typed, and otherwise follows the price.
    else if (amount && amount.min !== least) Object.assign(amount, { min: least }, amount !== document.activeElement && { value: least });
  }

  function showLots() {
    /** @type {[string, Lot][]} */
    const lots = Object.entries(own().MarketBoard?.lots ?? {});
    // Rows are kept, so that an amount keeps the focus.
    const rows = new Map(Array.from(list.rows, (row) => [row.dataset.lot, row]));
    for (const [lot, terms] of lots) {
      fillRow(rows.get(lot) ?? addRow(lot, terms), terms);
      rows.delete(lot);
    }
    for (const row of rows.values()) row.remove();
    show("no-lots", lots.length > 0 ? "" : own().MarketBoard ? "Nothing is on offer." : "Asking the market…");
  }

  function showHold() {
    opener.hidden = !accepts(client, "Bid");
    show("market-credits", credits(own().Wallet?.credits ?? 0));
    const chosen = choice.value;
    const hold = Object.entries(own().Cargo?.goods ?? {});
    choice.replaceChildren(...hold.map(([good, count]) => new Option(`${good} (${count.toLocaleString()})`, good, false, good === chosen)));
    if (hold.length === 0) choice.append(new Option("Empty hold", ""));
  }

  /** The world forgets who is browsing when it is left or reloaded. */
  const browse = () => accepts(client, "BrowseMarket") && client.call("BrowseMarket", { browsing: dialog.open });

  function open() {
    show("market-message", "");
    // Or closing would give it the focus back, and Space would open the market instead of firing.
    opener.blur();
    dialog.showModal();
    browse();
    showLots();
  }

  function sell() {
    const seconds = Number(element("sell-seconds", HTMLSelectElement).value);
    call("SellLot", { good: choice.value, count: number("sell-count"), least_bid: number("sell-price"), seconds });
  }

  // It comes only once it is saved.
  client.on("rpc", ({ name, value }) => {
    const text = name === "MarketNews" && marketNews(value);
    if (text) show("market-message", text);
  });
  client.on("changed", ({ name }) => {
    if (name === "Wallet" || name === "Cargo") showHold();
    if (name !== "MarketBoard") return;
    clockOffset = (own().MarketBoard?.now ?? 0) - Date.now();
    showLots();
  });
  client.on("entered", () => dialog.open && browse());
  client.on("schema", showHold);
  opener.addEventListener("click", open, { signal });
  dialog.addEventListener("close", browse, { signal });
  onSubmit("sell", sell, signal);
  const ticking = setInterval(() => dialog.open && showLots(), 1000);
  signal.addEventListener("abort", () => {
    clearInterval(ticking);
    dialog.close();
    list.replaceChildren();
  });
  showHold();
}
