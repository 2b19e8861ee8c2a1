// Sending a character a letter, from a form that is made from the letter's fields.

import { askFirst } from "../widgets/dialog.js";
import { el } from "../widgets/dom.js";
import { field } from "../widgets/parts.js";

/** @import { Api } from "../api/client.js" */
/** @import { FieldSchema } from "../api/rows.js" */

/**
 * @param {Api} api
 * @param {string} name a character's
 */
export async function grant(api, name) {
  const letters = await api.letters();
  if (letters.length === 0) throw new Error("no plugin of the game accepts a letter");
  const choice = el("select", { change: showFields }, ...letters.map(({ letter }) => el("option", {}, letter)));
  const form = el("div", { class: "letter" });
  // One key for as long as the dialog is open, so that pressing again after a lost answer sends nothing twice.
  const key = el("input", { required: true, maxlength: 256, value: `support-${crypto.randomUUID()}` });
  /** @type {{ schema: FieldSchema, input: HTMLInputElement | HTMLSelectElement }[]} */
  let inputs = [];

  function showFields() {
    inputs = letters[choice.selectedIndex].fields.map((schema) => ({ schema, input: inputFor(schema) }));
    form.replaceChildren(...inputs.map(({ schema, input }) => field(schema.name, input)));
  }
  showFields();

  return askFirst({
    title: `Send ${name} a grant`,
    consequence: "The letter waits in their mailbox until a world takes it. An empty field keeps its default.",
    fields: [field("Letter", choice), form, field("Key, such as a ticket's number: each sends one letter", key)],
    verb: "Send",
    async change() {
      const given = inputs.filter(({ input }) => input.value !== "");
      if (given.length === 0 && inputs.length > 0) throw new Error("fill in at least one field");
      const value = Object.fromEntries(given.map(({ schema, input }) => [schema.name, parse(schema, input.value)]));
      const { repeated } = await api.grant({ key: key.value, name, letter: choice.value, value });
      return repeated ? "That grant had been sent already." : `Sent ${name} a grant.`;
    },
  });
}

/** @param {FieldSchema} schema */
function takesJson({ type, repeated }) {
  return repeated || type === "message" || type === "map";
}

/** @param {FieldSchema} schema */
function inputFor(schema) {
  const { type, repeated, values } = schema;
  if (takesJson(schema)) return el("input", { placeholder: repeated ? `JSON: [${type}, …]` : "JSON: {…}", spellcheck: "false" });
  const choices = type === "bool" ? ["false", "true"] : values;
  if (choices.length > 0) return el("select", {}, ...["", ...choices].map((choice) => el("option", {}, choice)));
  return el("input", { placeholder: type === "bytes" ? "base64" : type, autocomplete: "off" });
}

/**
 * Numbers stay text, which the server reads without rounding.
 * @param {FieldSchema} schema
 * @param {string} text
 */
function parse(schema, text) {
  if (schema.type === "bool" && !schema.repeated) return text === "true";
  if (!takesJson(schema)) return schema.type === "string" ? text : text.trim();
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const keepEveryDigit = (_key, value, context) => (/^-?\d{16,}$/.test(context?.source ?? "") ? context?.source : value);
  try {
    return JSON.parse(text, keepEveryDigit);
  } catch {
    throw new Error(`${schema.name} is not JSON`);
  }
}
