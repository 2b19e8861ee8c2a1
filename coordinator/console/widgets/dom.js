// Builds and updates elements. A string is always a text node, so nothing shown can be markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

const CONTROLS = "a, button, input, select, textarea";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes a function listens to the event of that name
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes `parent` show `children`, and touches only what differs, so that focus, selected text and
 * scrolling stay. A control that looks the same keeps its old listeners, so they may close over
 * no more than its label tells.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const place = focused ? [...parent.querySelectorAll(CONTROLS)].indexOf(focused) : -1;
  patch(parent, toNodes(children));
  if (focused && !focused.isConnected) {
    const controls = [...parent.querySelectorAll(CONTROLS)];
    const heir = controls[place] ?? controls.at(-1) ?? parent.closest("[tabindex]");
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}

/**
 * Gives `parent` one child for each item, and keeps the child that an item had before.
 * @template Item
 * @template {HTMLElement} Kept
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {{ key: (item: Item) => string, create: () => Kept, update: (child: Kept, item: Item) => void }} how
 */
export function renderList(parent, items, { key, create, update }) {
  const wanted = new Set(items.map(key));
  const kept = new Map();
  for (const child of /** @type {Kept[]} */ ([...parent.children])) {
    if (wanted.has(child.dataset.key ?? "")) {
      kept.set(child.dataset.key, child);
      continue;
    }
    const heir = child.contains(document.activeElement) && parent.closest("[tabindex]");
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
    child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = kept.get(key(item)) ?? create();
    child.dataset.key = key(item);
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, item);
  }
}

/**
 * @param {Node} parent
 * @param {Node[]} fresh
 */
function patch(parent, fresh) {
  const old = [...parent.childNodes];
  old.slice(fresh.length).forEach((node) => node.remove());
  fresh.forEach((node, index) => {
    const before = old[index];
    if (!before) parent.appendChild(node);
    else if (before.isEqualNode(node)) return;
    else if (isSameContainer(before, node)) patch(before, [...node.childNodes]);
    else before.replaceWith(node);
  });
}

/**
 * @param {Node} one
 * @param {Node} other
 */
function isSameContainer(one, other) {
  return one instanceof Element && !one.matches(CONTROLS) && one.cloneNode().isEqualNode(other.cloneNode());
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  toNodes(children).forEach((child) => element.appendChild(child));
  return element;
}

/** @param {Child[]} children */
function toNodes(children) {
  const shown = children.filter((child) => child !== false && child != null && child !== "");
  return shown.map((child) => (child instanceof Node ? child : new Text(String(child))));
}
