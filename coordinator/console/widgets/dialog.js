import { messageOf } from "../api/client.js";
import { el } from "./dom.js";
import { notify, notifyFailure } from "./notices.js";
import { problemLine } from "./parts.js";

/** @import { Child } from "./dom.js" */

/**
 * Asks before a change, and makes it. A refusal is shown in the dialog, with what was typed still
 * there. If the dialog is closed meanwhile, the change goes on and its outcome becomes a notice.
 * @param {object} question
 * @param {string} question.title
 * @param {string} question.consequence
 * @param {Child[]} [question.fields]
 * @param {string} question.verb on the button that agrees
 * @param {boolean} [question.destructive]
 * @param {() => Promise<string>} question.change returns what to tell the operator. It must read
 *   the fields before it waits, since they can be edited meanwhile.
 * @returns {Promise<void>} once it is cancelled, or the change is over
 */
export function askFirst({ title, consequence, fields = [], verb, destructive = false, change }) {
  const problem = problemLine();
  // It comes first, so that a stray Enter in a dialog without fields changes nothing.
  const cancel = el("button", { type: "button", click: () => dialog.close() }, "Cancel");
  const agree = el("button", { class: destructive ? "destructive" : "primary" }, verb);
  const text = [el("h2", {}, title), el("p", { id: "consequence" }, consequence)];
  const form = el("form", { submit }, ...text, ...fields, problem.element, el("footer", {}, cancel, agree));
  /** @type {HTMLDialogElement} */
  const dialog = el("dialog", { "aria-label": title, "aria-describedby": "consequence" }, form);
  /** @type {Promise<void> | null} */
  let changing = null;

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    changing ??= attempt().finally(() => (changing = null));
  }

  async function attempt() {
    problem.report("");
    showBusy(true);
    try {
      notify(await change());
      dialog.close();
    } catch (error) {
      if (dialog.open) problem.report(messageOf(error));
      else notifyFailure(`${verb} failed. ${messageOf(error)}`);
    }
    showBusy(false);
  }

  /** @param {boolean} busy */
  function showBusy(busy) {
    // Not `disabled`, which would drop the focus.
    agree.ariaDisabled = String(busy);
    agree.textContent = busy ? "Working…" : verb;
    cancel.textContent = busy ? "Close" : "Cancel";
  }

  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(changing ?? undefined);
    });
  });
}

/**
 * Shows a secret that the server gives only once.
 * @param {{ title: string, explanation: string, secret: string }} shown
 */
export function showSecret({ title, explanation, secret }) {
  const text = [el("h2", {}, title), el("p", { class: "summary" }, explanation), el("code", { class: "secret" }, secret)];
  const done = el("button", { type: "button", class: "primary", click: () => dialog.close() }, "Done");
  /** @type {HTMLDialogElement} */
  const dialog = el("dialog", { "aria-label": title, close: () => dialog.remove() }, el("form", {}, ...text, el("footer", {}, done)));
  document.body.appendChild(dialog).showModal();
}
