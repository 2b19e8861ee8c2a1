// The title screen's ways into an account: a password, a reset code, or an identity provider's token.

import { element, onSubmit, show } from "./elements.js";
import { atLogin, joinAs } from "./pilot.js";
import { accountFailure } from "./wording.js";

/** @import { Pilot } from "./pilot.js" */

const typed = (/** @type {string} */ id) => element(id, HTMLInputElement).value;

/** @param {(join: () => Promise<Pilot>) => void} play */
export function runSignIn(play) {
  const dialog = element("sign-in", HTMLDialogElement);

  /** @param {() => Promise<Pilot>} join */
  async function attempt(join) {
    if (dialog.ariaBusy === "true") return;
    dialog.ariaBusy = "true";
    show("sign-in-message", "Connecting…");
    try {
      const pilot = await join();
      dialog.close();
      play(async () => pilot);
    } catch (error) {
      show("sign-in-message", accountFailure(error));
    }
    dialog.ariaBusy = "false";
  }

  async function reset() {
    const [code, password] = [typed("reset-code"), typed("reset-password")];
    const account = await atLogin(null, (login) => login.resetPassword(code, password).then(() => login.accountName));
    return joinAs({ account: account ?? "", password });
  }

  element("open-sign-in", HTMLElement).addEventListener("click", () => {
    show("sign-in-message", "");
    dialog.showModal();
  });
  dialog.addEventListener("close", () => dialog.querySelectorAll("form").forEach((form) => form.reset()));
  onSubmit("by-password", () => attempt(() => joinAs({ account: typed("sign-in-name"), password: typed("sign-in-password") })));
  onSubmit("by-code", () => attempt(reset));
}

/** The token that an identity provider has sent the browser back with. It is wiped from the address. */
export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("id_token");
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token;
}
