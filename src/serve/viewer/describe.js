// Words for values and entities of a schema that the viewer has never seen.

/**
 * Like JSON, but with bytes and the largest integers, and floats no longer than they are exact.
 * @param {unknown} value
 * @returns {string}
 */
export function describeValue(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number" && !Number.isInteger(value)) return String(Number(value.toPrecision(7)));
  if (value instanceof Uint8Array) return `0x${[...value].map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  if (Array.isArray(value)) return `[${value.map(describeValue).join(", ")}]`;
  return value && typeof value === "object" ? `{${describeFields(value).join(", ")}}` : String(value);
}

/** @param {object} message */
export function describeFields(message) {
  return Object.entries(message).map(([name, value]) => `${name}: ${describeValue(value)}`);
}

/**
 * Its name, or else what it is made of.
 * @param {import("/client/index.js").Entity} entity
 * @returns {string}
 */
export function describeEntity({ components }) {
  return components.Name?.name || Object.keys(components).sort().join(" ");
}
