// The dialog for joining a team and logging out. wallet.js runs its payments.

import { element, onSubmit, show } from "../elements.js";
import { contacts, nameOf } from "../ships.js";
import { refusal } from "../wording.js";

/**
 * @param {import("/client/index.js").Client} client
 * @param {AbortSignal} signal
 */
export function runMenu(client, signal) {
  const menu = element("menu", HTMLDialogElement);
  const opener = element("open-menu", HTMLElement);
  const teamName = element("team-name", HTMLInputElement);

  function open() {
    const pilots = contacts(client).map(({ ship }) => new Option(nameOf(ship)));
    element("pilots", HTMLElement).replaceChildren(...pilots);
    teamName.value = client.view.entity(client.view.me)?.components.Team?.name ?? "";
    show("menu-message", "");
    // Or closing would give it the focus back, and Space would open the menu instead of firing.
    opener.blur();
    menu.showModal();
  }

  async function joinTeam() {
    const outcome = await client.call("JoinTeam", { name: teamName.value });
    if (outcome.status === "applied") menu.close();
    if (outcome.status === "refused") show("menu-message", refusal(client, "JoinTeam", outcome.message));
    if (outcome.status === "unknown") show("menu-message", "The connection dropped. Set your team again.");
  }

  opener.addEventListener("click", open, { signal });
  onSubmit("join-team", joinTeam, signal);
  // However it ends, the title screen says so.
  const logOut = () => client.logOut().catch(() => {});
  element("log-out", HTMLElement).addEventListener("click", logOut, { signal });
  signal.addEventListener("abort", () => menu.close());
}
