// The dialog in which a guest gets an account, and a player changes, downloads or erases theirs.

import { element, onSubmit, show } from "../elements.js";
import { atLogin } from "../pilot.js";
import { accountFailure } from "../wording.js";

const typed = (/** @type {string} */ id) => element(id, HTMLInputElement).value;

/**
 * @param {import("../pilot.js").Pilot} pilot
 * @param {AbortSignal} signal
 */
export function runAccount(pilot, signal) {
  const dialog = element("account", HTMLDialogElement);

  /** @param {string} message */
  function showForms(message) {
    dialog.querySelectorAll("form").forEach((form) => form.reset());
    element("upgrade", HTMLElement).hidden = !("guest" in pilot.account);
    element("change-password", HTMLElement).hidden = !("password" in pilot.account);
    show("account-message", message);
  }

  /**
   * @param {(login: import("/client/index.js").Login) => Promise<string>} act Resolves to what the player is told.
   */
  async function attempt(act) {
    if (dialog.ariaBusy === "true") return;
    dialog.ariaBusy = "true";
    show("account-message", "Working…");
    await atLogin(pilot.account, act).then(showForms, (error) => show("account-message", accountFailure(error)));
    dialog.ariaBusy = "false";
  }

  function upgrade() {
    const [account, password] = [typed("upgrade-name"), typed("upgrade-password")];
    attempt(async (login) => {
      await login.upgrade(account, password);
      pilot.account = { account, password };
      pilot.forget?.();
      return `From now on, sign in as ${login.accountName}.`;
    });
  }

  function changePassword() {
    const [current, password] = [typed("current-password"), typed("new-password")];
    attempt(async (login) => {
      await login.changePassword(current, password, pilot.client);
      pilot.account = { account: login.accountName ?? "", password };
      return "Your password is changed.";
    });
  }

  function download() {
    attempt(async (login) => {
      const href = URL.createObjectURL(new Blob([await login.exportAccount()], { type: "application/json" }));
      Object.assign(document.createElement("a"), { href, download: "account.json" }).click();
      signal.addEventListener("abort", () => URL.revokeObjectURL(href));
      return "Saved as account.json.";
    });
  }

  function erase() {
    attempt(async (login) => {
      const erased = login.eraseAccount("password" in pilot.account ? pilot.account.password : "");
      // The flight ends before the answer comes.
      pilot.farewell = erased.then(() => "Your account is erased.", accountFailure);
      await erased.catch((error) => {
        pilot.farewell = undefined;
        throw error;
      });
      pilot.forget?.();
      return "";
    });
  }

  function open() {
    element("menu", HTMLDialogElement).close();
    showForms("");
    dialog.showModal();
  }

  element("open-account", HTMLElement).addEventListener("click", open, { signal });
  element("export", HTMLElement).addEventListener("click", download, { signal });
  onSubmit("upgrade", upgrade, signal);
  onSubmit("change-password", changePassword, signal);
  onSubmit("erase", erase, signal);
  signal.addEventListener("abort", () => dialog.close());
}
