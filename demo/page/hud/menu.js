// The dialog for joining a team, paying and logging out.

import { element, onSubmit, show } from "../elements.js";
import { contacts, nameOf } from "../ships.js";
import { refusal } from "./notices.js";

/**
 * @param {import("/client/index.js").Client} client
 * @param {AbortSignal} signal
 */
export function runMenu(client, signal) {
  const menu = element("menu", HTMLDialogElement);
  const opener = element("open-menu", HTMLElement);
  const input = (/** @type {string} */ id) => element(id, HTMLInputElement);

  function open() {
    const pilots = contacts(client).map(({ ship }) => new Option(nameOf(ship)));
    element("pilots", HTMLElement).replaceChildren(...pilots);
    input("team-name").value = client.view.entity(client.view.me)?.components.Team?.name ?? "";
    show("menu-message", "");
    // Or closing would give it the focus back, and Space would open the menu instead of firing.
    opener.blur();
    menu.showModal();
  }

  /**
   * Resolves to whether the world ran the call.
   * @param {string} name
   * @param {Record<string, unknown>} value
   */
  async function ask(name, value) {
    show("menu-message", "");
    const outcome = await client.call(name, value);
    if (outcome.status === "refused") show("menu-message", refusal(client, name, outcome.message));
    if (outcome.status === "unknown") show("menu-message", "The connection dropped, so that may not have happened.");
    return outcome.status === "applied";
  }

  async function joinTeam() {
    if (await ask("JoinTeam", { name: input("team-name").value })) menu.close();
  }

  const give = () => ask("Give", { to: input("give-to").value.trim(), credits: input("give-credits").valueAsNumber });

  // It comes only once the payment is saved.
  client.on("rpc", ({ name, value }) => {
    if (name === "Gave") show("menu-message", `You gave ${value.credits} to ${value.to}.`);
  });
  opener.addEventListener("click", open, { signal });
  onSubmit("join-team", joinTeam, signal);
  onSubmit("give", give, signal);
  // However it ends, the title screen says so.
  const logOut = () => client.logOut().catch(() => {});
  element("log-out", HTMLElement).addEventListener("click", logOut, { signal });
  signal.addEventListener("abort", () => menu.close());
}
