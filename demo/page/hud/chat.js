import { element, onSubmit, withText } from "../elements.js";
import { colourOf, hueOf, nameOf } from "../ships.js";

const LINES_KEPT = 8;
const MAX_UNSENT = 3;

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
    sending = sending.then(() => send(text)).then(() => line.remove());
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

  log.replaceChildren();
  client.on("rpc", ({ name, value, entity }) => {
    const ship = name === "Say" && entity && client.view.entity(entity);
    if (ship) addLine(nameOf(ship), colourOf(hueOf(client, ship)), value.text);
  });
  onSubmit("chat", say, signal);
  input.addEventListener("keydown", ({ key }) => key === "Escape" && input.blur(), { signal });
}
