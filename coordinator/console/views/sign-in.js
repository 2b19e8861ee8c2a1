import { messageOf } from "../api/client.js";
import { el } from "../widgets/dom.js";
import { field, problemLine } from "../widgets/parts.js";

/**
 * @param {HTMLElement} screen
 * @param {{ reason: string, signIn: (token: string) => Promise<void> }} options
 */
export function signInForm(screen, { reason, signIn }) {
  const token = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const problem = problemLine();

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    problem.report("");
    try {
      await signIn(token.value.trim());
    } catch (error) {
      problem.report(messageOf(error));
      token.select();
    }
  }

  const code = (/** @type {string} */ text) => el("code", {}, text);
  const form = el(
    "form",
    { class: "panel", submit },
    el("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
    el("h1", {}, "Evershard console"),
    field("Admin token", token),
    problem.element,
    el("button", { class: "primary" }, "Sign in"),
    el("p", { class: "summary" }, "Give the server's ", code("EVERSHARD_ADMIN_TOKEN"), ", or open the link that ", code("dev"), " prints."),
  );
  screen.replaceChildren(el("main", { class: "sign-in" }, form));
  document.title = "Sign in · Evershard console";
  problem.report(reason);
  token.focus();
}
