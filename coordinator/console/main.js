// Shows the sign-in form until a token is accepted, and the console until it no longer is.

import { Api, messageOf } from "./api/client.js";
import { forgetToken, keepToken, keptToken, takeTokenFromAddress } from "./api/token.js";
import { shell } from "./views/shell.js";
import { signInForm } from "./views/sign-in.js";

const screen = /** @type {HTMLElement} */ (document.getElementById("screen"));
let session = new AbortController();

function endSession() {
  session.abort();
  session = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

/** @param {string} token */
function open(token) {
  endSession();
  const { signal } = session;
  const api = new Api(token, () => {
    if (!signal.aborted) signOut("The admin token is no longer accepted.");
  });
  shell(screen, { api, signal, signOut });
}

/** @param {string} token */
async function signIn(token) {
  await new Api(token, () => {}).checkToken();
  keepToken(token);
  open(token);
}

function signOut(reason = "") {
  endSession();
  forgetToken();
  signInForm(screen, { reason, signIn });
}

/** A link with a wrong token signs nobody out, since any site can make one. */
async function start() {
  const linked = takeTokenFromAddress();
  let reason = "";
  try {
    if (linked) return await signIn(linked);
  } catch (error) {
    reason = messageOf(error);
  }
  const kept = keptToken();
  if (kept) open(kept);
  else signOut(reason);
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#token=")) start();
});
start();
