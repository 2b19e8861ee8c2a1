// Where the admin token is kept: in this tab's storage, which goes when the tab closes. It is
// never a cookie, so no other site's request can carry it.

const KEY = "evershard admin token";
const PREFIX = "#token=";

/** The token of a sign-in link, which is wiped from the address and from its history entry. */
export function takeTokenFromAddress() {
  if (!location.hash.startsWith(PREFIX)) return null;
  const text = location.hash.slice(PREFIX.length);
  history.replaceState(null, "", location.pathname);
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export const keptToken = () => withStorage((storage) => storage.getItem(KEY));

export const keepToken = (/** @type {string} */ token) => withStorage((storage) => storage.setItem(KEY, token));

export const forgetToken = () => withStorage((storage) => storage.removeItem(KEY));

/**
 * Where storage is switched off, a reload just asks for the token again.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}
