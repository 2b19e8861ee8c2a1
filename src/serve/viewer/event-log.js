import { describeEntity, describeValue } from "./describe.js";
import { find, make } from "./dom.js";

const LINES_KEPT = 200;

/**
 * Lists what the world says.
 * @param {import("/client/index.js").Client} client
 */
export function runEventLog(client) {
  const log = find("ol", "log");

  /** @param {string} text */
  function add(text, className = "") {
    const isFollowing = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    log.append(make("li", { class: className }, text));
    if (log.children.length > LINES_KEPT) log.firstElementChild?.remove();
    if (isFollowing) log.scrollTop = log.scrollHeight;
  }

  log.replaceChildren();
  client.on("entered", ({ map, world }) => add(`entered ${map} (world ${world})`));
  client.on("rpc", ({ name, value, entity }) => {
    const subject = entity && client.view.entity(entity);
    add(`${name}${subject ? ` from ${describeEntity(subject)}` : ""} ${describeValue(value)}`);
  });
  client.on("announcement", ({ text }) => add(`announcement: ${text}`));
  client.on("refused", ({ name, message }) => add(`${name} was refused: ${message}`, "trouble"));
  client.on("problem", ({ message }) => add(message, "trouble"));
}
