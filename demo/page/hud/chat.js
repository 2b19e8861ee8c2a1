import { element, onSubmit, withText } from "../elements.js";
import { colourOf, hueOf, nameOf } from "../ships.js";
import { sentence } from "../wording.js";

const LINES_KEPT = 8;
const MAX_UNSENT = 3;
/** `/p TEXT`, `/g TEXT`, or `/w NAME: TEXT`. */
const COMMAND = /^\/(?:(?<group>[pg]) +|w +(?<pilot>.+?): *)(?<line>.+)$/i;
/** @type {Record<string, string>} */
const SCOPE_LABELS = { PARTY: "party", GUILD: "guild", WHISPER: "whispers" };

/**
 * @param {import("/client/index.js").Client} client
 * @param {AbortSignal} signal
 */
export function runChat(client, signal) {
  const log = element("chat-log", HTMLElement);
  const unsent = element("unsent", HTMLElement);
  const input = element("chat-line", HTMLInputElement);
  let sending = Promise.resolve();

  /**
   * @param {string} speaker
   * @param {string} colour
   * @param {string} text
   */
  function addLine(speaker, colour, text) {
    // `bdi` keeps right-to-left text from rearranging what is beside it.
    const name = withText("bdi", speaker);
    name.className = "speaker";
    name.style.color = colour;
    log.appendChild(document.createElement("li")).append(name, withText("bdi", text));
    if (log.children.length > LINES_KEPT) log.firstElementChild?.remove();
  }

  function say() {
    const text = input.value.trim();
    if (text && unsent.children.length >= MAX_UNSENT) return;
    input.value = "";
    input.blur();
    if (!text) return;
    const line = unsent.appendChild(withText("li", text));
    sending = sending.then(() => (text.startsWith("/") ? command(text) : send(text))).then(() => line.remove());
  }

  /**
   * A line that went down with the connection is sent again: better twice than never. One that is
   * refused goes back to where it was typed.
   * @param {string} text
   */
  async function send(text) {
    let outcome;
    do outcome = await client.call("Say", { text });
    while (outcome.status === "unknown");
    if (outcome.status === "refused") input.value = `${input.value} ${text}`.trim();
  }

  /** @param {string} text */
  async function command(text) {
    const { group, pilot, line } = text.match(COMMAND)?.groups ?? {};
    try {
      if (!line) throw new Error("type /p TEXT, /g TEXT or /w NAME: TEXT");
      if (group) return await (group.toLowerCase() === "p" ? client.party : client.guild).say(line);
      await client.friends.whisper(pilot, line);
      addLine(`To ${pilot}`, "var(--gold)", line);
    } catch (error) {
      addLine("Not sent", "var(--danger)", sentence(/** @type {Error} */ (error).message));
      input.value ||= text;
    }
  }

  log.replaceChildren();
  client.on("rpc", ({ name, value, entity }) => {
    const ship = name === "Say" && entity && client.view.entity(entity);
    if (ship) addLine(nameOf(ship), colourOf(hueOf(client, ship)), value.text);
    if (name === "ChatLine") addLine(`${value.name} (${SCOPE_LABELS[value.scope]})`, "var(--gold)", value.text);
  });
  onSubmit("chat", say, signal);
  input.addEventListener("keydown", ({ key }) => key === "Escape" && input.blur(), { signal });
}
