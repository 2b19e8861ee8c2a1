// Paying another pilot, one payment at a time, and the receipts.

import { element, onSubmit, show, withText } from "../elements.js";
import { credits, refusal } from "../wording.js";

/** @typedef {{ kind: string, name: string, credits: number | bigint }} Receipt */
/** @typedef {"idle" | "asking" | "saving"} State */

const UNCERTAIN = "The connection dropped. If the payment was made, it is listed below.";

/**
 * @param {import("../ships.js").Client} client
 * @param {AbortSignal} signal
 */
export function runWallet(client, signal) {
  const [to, amount] = ["give-to", "give-credits"].map((id) => element(id, HTMLInputElement));
  const own = () => client.view.entity(client.view.me)?.components ?? {};
  /** @type {() => Receipt[]} */
  const receipts = () => own().Receipts?.latest ?? [];
  /** @type {State} */
  let state = "idle";
  // A call would wait out a reconnection, and then each click would pay.
  const canPay = () => state === "idle" && client.status === "playing";

  /**
   * @param {State} next
   * @param {string} message
   */
  function become(next, message) {
    state = next;
    show("menu-message", message);
    refresh();
  }

  async function give() {
    if (client.status !== "playing" && state === "idle") show("menu-message", "Wait until you are connected again.");
    if (!canPay()) return;
    const name = to.value.trim();
    // A quick answer can come between the two halves of a double click. The second finds no name.
    to.value = "";
    become("asking", "Paying…");
    const outcome = await client.call("Give", { to: name, credits: amount.valueAsNumber });
    if (state !== "asking") return;
    if (outcome.status === "refused") {
      to.value ||= name;
      become("idle", refusal(client, "Give", outcome.message));
    } else if (outcome.status === "unknown") become("idle", UNCERTAIN);
    else become("saving", "Paying…");
  }

  /**
   * Only a receipt tells a payment that has arrived from one in the post.
   * @param {Record<string, any>} gave
   */
  function confirmation({ to: name, credits: count }) {
    const last = receipts().findLast(({ kind }) => kind === "GAVE" || kind === "POSTED");
    if (last?.kind === "GAVE" && last.name === name) return `You gave ${credits(count)} to ${name}.`;
    return `On the way to ${name}: ${credits(count)}.`;
  }

  function refresh() {
    // Not `disabled`, which would drop the focus.
    element("pay", HTMLElement).ariaDisabled = String(!canPay());
    const rows = receipts().map((receipt) => withText("li", describe(receipt)));
    element("receipt-list", HTMLElement).replaceChildren(...rows.toReversed());
    const waiting = (own().Uncashed?.credits ?? []).map(BigInt).reduce(add, 0n);
    show("uncashed", waiting ? `Your wallet is full. Waiting for room: ${credits(waiting)}.` : "");
  }

  client.on("rpc", ({ name, value }) => {
    // Both come only once the payment is saved.
    if (name === "Gave") become("idle", confirmation(value));
    if (name === "Received" && value.returned) become(state === "saving" ? "idle" : state, describeMail(value));
  });
  // A `Gave` that was still owed is lost with its view.
  client.on("entered", () => state === "saving" && become("idle", UNCERTAIN));
  client.on("changed", ({ name }) => ["Receipts", "Uncashed"].includes(name) && refresh());
  client.on("removed", ({ name }) => name === "Uncashed" && refresh());
  for (const event of /** @type {const} */ (["resuming", "resumed", "waiting", "entered"])) client.on(event, refresh);
  onSubmit("give", give, signal);
  refresh();
}

/** @param {Record<string, any>} received */
export function describeMail({ from, credits: count, returned }) {
  if (returned) return `Not delivered to ${from}: you have your ${credits(count)} back. Check the name.`;
  return from ? `${from} sent you ${credits(count)} by mail.` : `You were granted ${credits(count)}.`;
}

/** @param {Receipt} receipt */
function describe({ kind, name, credits: count }) {
  const amount = count.toLocaleString();
  if (kind === "GAVE") return `−${amount} to ${name}`;
  if (kind === "POSTED") return `−${amount} by mail to ${name}`;
  if (kind === "RETURNED") return `+${amount} back, not delivered to ${name}`;
  return name ? `+${amount} from ${name}` : `+${amount} granted`;
}

/** @type {(one: bigint, other: bigint) => bigint} */
const add = (one, other) => one + other;
