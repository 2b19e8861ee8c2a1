/**
 * The element of index.html that has this id.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${type.name} #${id}`);
}

/**
 * Shows plain text, and leaves the page alone if it is there already.
 * @param {string} id
 * @param {string} text
 */
export function show(id, text) {
  const target = element(id, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
}

/**
 * A new element with plain text in it.
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {string} text
 */
export function withText(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/**
 * Handles a form in the page, until `signal` aborts.
 * @param {string} id
 * @param {() => void} handle
 * @param {AbortSignal} [signal]
 */
export function onSubmit(id, handle, signal) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    handle();
  };
  element(id, HTMLFormElement).addEventListener("submit", submit, { signal });
}
