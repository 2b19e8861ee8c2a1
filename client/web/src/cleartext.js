// Where the client may go without TLS. A page cannot learn what a name stands for, so of names
// only `localhost` counts. `URL` has written each address in its one canonical form.

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const PRIVATE_IPV4 = /^(10\.\d+|172\.(1[6-9]|2\d|3[01])|192\.168|169\.254|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))(\.\d+){2}$/;
const PRIVATE_IPV6 = /^\[(f[cd][\da-f]{2}|fe[89ab][\da-f]):/;

/** @param {URL} url */
export function isLoopback({ hostname }) {
  // Browsers keep every name under `localhost` on loopback.
  return LOOPBACK.test(hostname) || hostname.endsWith(".localhost");
}

/**
 * Whether it is on loopback, or at an address that the internet does not route.
 * @param {URL} url
 */
export function isPrivate(url) {
  return isLoopback(url) || PRIVATE_IPV4.test(url.hostname) || PRIVATE_IPV6.test(url.hostname);
}
