// Holds the public Rust API to `released.txt`: see docs/compatibility.md.
//
//   node tests/api/check.js [--write]     after `cargo doc --workspace --all-features --no-deps`
//
// It reads rustdoc's pages, because they alone show what a crate re-exports from another.

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const PUBLIC_CRATES = ["evershard", "evershard_build", "evershard_client"];
/** The standard library's business, and not something that a program names. */
const UNSTABLE_TRAITS = /\b(StructuralPartialEq|Freeze|UnsafeUnpin|Unpin|(Ref)?UnwindSafe) for/;

const here = dirname(fileURLToPath(import.meta.url));
const docs = resolve(here, "../..", process.env.CARGO_TARGET_DIR ?? "target", "doc");
const read = (...path) => readFileSync(join(docs, ...path), "utf8");
const all = (html, pattern) => [...html.matchAll(pattern)].map((match) => match[1]);

function text(html) {
  const entities = { lt: "<", gt: ">", amp: "&", quot: '"', "#39": "'" };
  return html
    .replace(/<summary.*?<\/summary>|<a href="#" class="tooltip".*?<\/a>/gs, "")
    .replace(/<div class="where">/g, " ")
    .replace(/<[^>]*>/g, "")
    .replace(/&(lt|gt|amp|quot|#39);/g, (_, name) => entities[name])
    .replace(/\s+/g, " ")
    .replace(/\( /g, "(")
    .replace(/,\s*(\)|$)/g, "$1")
    .trim();
}

/** The part of a page from a heading to the next. */
function section(html, id) {
  const start = html.indexOf(`<h2 id="${id}"`);
  const end = html.indexOf("<h2 id=", start + 1);
  return start < 0 ? "" : html.slice(start, end < 0 ? undefined : end);
}

/** What a page declares, as HTML: a piece for each thing that a program can rely on. */
function declarations(page) {
  // A heading in an item's own documentation would end a section early.
  const html = page.replace(/<h2 id="[^"]*"><a class="doc-anchor"/g, "");
  const headers = (id, level) =>
    all(section(html, id), new RegExp(`<h${level} class="code-header">(.*?)</h${level}>`, "gs"));
  const [whole = ""] = all(html, /<pre class="rust item-decl">(.*?)<\/pre>/gs);
  const [head] = whole.split("{");
  const canGrow = /non_exhaustive|pub trait/.test(head) || /{[^}]*private fields/.test(whole);
  const fields = all(section(html, "fields"), /class="structfield[^>]*>.*?<code>(.*?)<\/code>/gs);
  const variants = section(html, "variants").split('<section id="variant.').slice(1);
  const variantParts = variants.flatMap((variant) => {
    const [header] = all(variant, /<h3 class="code-header">(.*?)<\/h3>/gs);
    const inside = all(variant, /<span id="variant[^>]*>.*?<code>(.*?)<\/code>/gs);
    if (variant.includes("This variant is marked as non-exhaustive")) {
      return [`${header} { .. }`, ...inside.map((field) => `${header} { ${field}, .. }`)];
    }
    return [inside.length ? `${header} { ${inside.join(", ")} }` : header];
  });
  const required = headers("required-methods", 4).concat(headers("required-associated-consts", 4));
  return [
    // Where nothing can be added without a break, the whole declaration is one piece.
    ...(canGrow ? [head, ...fields, ...variantParts] : [whole]),
    ...(head.includes("Sealed") || !required.length ? required : [`requires ${required.join("; ")}`]),
    ...headers("provided-methods", 4),
    ...headers("implementations", 4),
    ...[...headers("trait-implementations", 3), ...headers("synthetic-implementations", 3)].filter(
      (header) => !UNSTABLE_TRAITS.test(text(header)) && !text(header).includes(" !"),
    ),
  ];
}

const lines = new Set();
const exported = new Set();
const mentioned = new Map();
for (const crate of PUBLIC_CRATES) {
  const [list] = all(read(crate, "all.html"), /<section id="main-content"(.*)/gs);
  for (const file of all(list, /<li><a href="([^"]*)"/g)) {
    const path = `${crate}/${file}`.replace(/\w+\.(\w+)\.html$/, "$1").replaceAll("/", "::");
    const name = path.split("::").at(-1);
    exported.add(name);
    lines.add(path);
    // Each is Bevy's, or has a page outside the prelude too.
    if (path.startsWith("evershard::prelude::")) continue;
    for (const piece of declarations(read(crate, file))) {
      if (piece) lines.add(`${path}: ${text(piece)}`);
      for (const type of all(piece, /title="\w+ (evershard_\w+::[\w:]+)"/g)) mentioned.set(type, path);
    }
  }
}
for (const name of all(read("evershard/prelude/index.html"), /<dt id="reexport\.(\w+)"/g)) {
  lines.add(`evershard::prelude::${name}`);
}

const file = join(here, "released.txt");
const released = readFileSync(file, "utf8").split("\n").filter(Boolean);
const problems = [
  ...[...mentioned]
    .filter(([type]) => !exported.has(type.split("::").at(-1)))
    .map(([type, path]) => `${path} shows ${type}, which a game cannot name`),
  ...released.filter((line) => !lines.has(line)).map((line) => `gone or changed: ${line}`),
];
const added = [...lines].filter((line) => !released.includes(line));
if (process.argv.includes("--write")) {
  writeFileSync(file, [...released, ...added].sort().join("\n") + "\n");
} else {
  problems.push(...added.map((line) => `new, so promise it with --write or hide it: ${line}`));
}
for (const problem of problems) console.error(problem);
console.log(`api: ${lines.size} declarations, ${problems.length} problems`);
process.exitCode = problems.length ? 1 : 0;
