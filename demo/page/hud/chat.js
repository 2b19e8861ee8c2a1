import { element, onSubmit, withText } from "../elements.js";
import { colourOf, hueOf, nameOf } from "../ships.js";

const LINES_KEPT = 8;

/**
 * @param {import("/client/index.js").Client} client
 * @param {AbortSignal} signal
 */
export function runChat(client, signal) {
  const log = element("chat-log", HTMLElement);
  const input = element("chat-line", HTMLInputElement);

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
    if (text) client.call("Say", { text });
    input.value = "";
    input.blur();
  }

  log.replaceChildren();
  client.on("rpc", ({ name, value, entity }) => {
    const ship = name === "Say" && entity && client.view.entity(entity);
    if (ship) addLine(nameOf(ship), colourOf(hueOf(client, ship)), value.text);
  });
  onSubmit("chat", say, signal);
  input.addEventListener("keydown", ({ key }) => key === "Escape" && input.blur(), { signal });
}
