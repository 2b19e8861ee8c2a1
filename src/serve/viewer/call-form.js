// A form for any RPC that the world accepts, made from its fields.

import { describeValue } from "./describe.js";
import { find, make, write } from "./dom.js";

/** @typedef {import("/client/index.js").Client} Client */
/** @typedef {import("/client/index.js").FieldInfo} Field */
/** @typedef {{ field: Field, input: HTMLInputElement | HTMLSelectElement }} Row */

/**
 * @param {Client} client
 * @param {AbortSignal} signal
 */
export function runCallForm(client, signal) {
  const choice = find("select", "rpc");
  const outcome = find("output", "outcome");
  /** @type {Row[]} */
  let rows = [];
  const accepted = () => client.view.schema.rpcs.filter((rpc) => rpc.accepted);
  const chosenFields = () => accepted().find(({ name }) => name === choice.value)?.fields ?? [];

  function listRpcs() {
    const [chosen, names] = [choice.value, accepted().map(({ name }) => name)];
    choice.replaceChildren(...names.sort().map((name) => new Option(name, name, false, name === chosen)));
    // What was typed outlives a teleport, or another plugin's arrival.
    if (JSON.stringify(chosenFields()) !== JSON.stringify(rows.map(({ field }) => field))) listFields();
  }

  function listFields() {
    rows = chosenFields().map((field) => ({ field, input: inputFor(field) }));
    find("div", "fields").replaceChildren(...rows.map(({ field, input }) => make("label", {}, field.name, input)));
    write(outcome, "");
  }

  /** @param {Event} event */
  async function call(event) {
    event.preventDefault();
    write(outcome, "…");
    try {
      // An empty field is left unset.
      const given = rows.filter(({ input }) => input.value !== "");
      const value = Object.fromEntries(given.map(({ field, input }) => [field.name, parse(field, input.value)]));
      const result = await client.call(choice.value, value);
      if (result.status === "replied") write(outcome, `replied ${describeValue(result.reply)}`);
      else write(outcome, result.status === "refused" ? `refused: ${result.message}` : result.status);
    } catch (error) {
      write(outcome, error instanceof Error ? error.message : String(error));
    }
  }

  listRpcs();
  listFields();
  client.on("schema", listRpcs);
  client.on("entered", listRpcs);
  choice.addEventListener("change", listFields, { signal });
  find("form", "call").addEventListener("submit", call, { signal });
}

/** @param {Field} field */
function takesJson({ type, repeated }) {
  return repeated || type === "message" || type === "map";
}

/**
 * @param {Field} field
 * @returns {Row["input"]}
 */
function inputFor(field) {
  const { type, repeated } = field;
  if (takesJson(field)) return make("input", { placeholder: repeated ? `JSON: [${type}, …]` : "JSON: {…}" });
  const choices = type === "bool" ? ["false", "true"] : field.values;
  if (choices) return make("select", {}, ...["", ...choices].map((name) => new Option(name)));
  return make("input", { placeholder: type === "bytes" ? "base64" : type, autocomplete: "off" });
}

/**
 * @param {Field} field
 * @param {string} text
 */
function parse(field, text) {
  // Integers stay text, which the client reads without rounding.
  if (!takesJson(field) && !["bool", "float", "double"].includes(field.type)) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${field.name} is not ${takesJson(field) ? "JSON" : "a number"}`);
  }
}
