#!/usr/bin/env node
// Fails if Rust modules import each other in a circle, if a built-in feature is imported by anything
// in its crate but the catalog, or if a crate has a dependency that it must build without.
//
// An import counts against the file that defines the name, so re-exports make no circle.
// Test modules and comments are left out.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/**
 * @typedef {object} Module
 * @property {string} file
 * @property {Module | undefined} parent
 * @property {Map<string, Module>} children
 * @property {Map<string, string[]>} names What `use` brings in, by the name that it gets.
 * @property {string[][]} globs
 * @property {string[][]} paths Every path that the file's own code depends on.
 * @property {Set<string>} items The names that it defines.
 */

const COMMENT_OR_LITERAL = /\/\/.*|\/\*[^]*?\*\/|\br(#*)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.|[^'\\])'/g;
const TEST_MODULE = /#\[cfg\(test\)\]\s*(?:pub\S* )?mod \w+(?:;| \{[^]*?\n\})/g;
const USE = /(pub\S* )?\buse ([^;<]+);/g;
const ITEM = /\b(?:struct|enum|trait|type|fn|const|static|macro_rules!) (\w+)/g;

const FEATURE_FOLDER = /^space\/plugins\/src\/(?!base\/|testing\/)\w+\//;
const CATALOG = "space/plugins/src/lib.rs";
const FORBIDDEN = {
  "evershard-protocol": /^tokio /,
  "evershard-kernel": /^tokio /,
  "evershard-client": /^(axum |evershard-(?!build |client |protocol |transport ))/,
};

/**
 * Expands `a::{b, c as d}` into pairs of a path and the name that it gets.
 * @param {string} tree
 * @returns {[string[], string][]}
 */
function expand(tree) {
  /** @type {[string[], string][]} */
  const leaves = [];
  /** @type {string[][]} */
  const prefixes = [[]];
  for (const [, text, mark] of `${tree},`.matchAll(/([^{},]*)([{},])/g)) {
    const [written, alias] = text.trim().split(" as ");
    const path = [...prefixes[prefixes.length - 1], ...written.split("::").filter(Boolean)];
    if (mark === "{") prefixes.push(path);
    else if (written) {
      if (path[path.length - 1] === "self") path.pop();
      leaves.push([path, alias ?? path[path.length - 1]]);
    }
    if (mark === "}") prefixes.pop();
  }
  return leaves;
}

/**
 * Reads a module and those below it into `all`.
 * @param {string} file
 * @param {Module | undefined} parent
 * @param {Module[]} all
 * @returns {Module}
 */
function read(file, parent, all) {
  const text = readFileSync(file, "utf8").replace(COMMENT_OR_LITERAL, "").replace(TEST_MODULE, "");
  const code = text.replace(USE, "");
  const items = new Set([...code.matchAll(ITEM)].map((match) => match[1]));
  /** @type {Module} */
  const module = { file, parent, children: new Map(), names: new Map(), globs: [], paths: [], items };
  all.push(module);
  for (const [, visibility, tree] of text.matchAll(USE)) {
    for (const [path, name] of expand(tree)) {
      if (name === "*") module.globs.push(path.slice(0, -1));
      else module.names.set(name, path);
      if (!visibility || (name !== "*" && new RegExp(`\\b${name}\\b`).test(code))) module.paths.push(path);
    }
  }
  for (const [path] of code.matchAll(/\b\w+(?:::\w+)+/g)) module.paths.push(path.split("::"));
  // A name that a glob import brings in.
  const bare = new Set([...code.matchAll(/(?<![\w.:])(?:[A-Z]\w+|\w+(?=\())/g)].map((match) => match[0]));
  const isGlobbed = (/** @type {string} */ name) => !items.has(name) && !module.names.has(name);
  if (module.globs.length) module.paths.push(...[...bare].filter(isGlobbed).map((name) => ["self", name]));
  const folder = /\/(lib|main|mod)\.rs$/.test(file) ? dirname(file) : file.slice(0, -".rs".length);
  for (const [, name] of code.matchAll(/\bmod (\w+);/g)) {
    const child = [join(folder, `${name}.rs`), join(folder, name, "mod.rs")].find(existsSync);
    if (child) module.children.set(name, read(child, module, all));
  }
  return module;
}

/**
 * The module that defines what `path` names, or none if another crate does.
 * @param {Module | undefined} module
 * @param {string[]} path
 * @param {number} hops
 * @returns {Module | undefined}
 */
function resolve(module, path, hops = 0) {
  const [first, ...rest] = path;
  if (!module || hops > 40) return undefined;
  if (first === undefined || first === "*") return module;
  if (first === "crate") return resolve(module.parent ?? module, module.parent ? path : rest, hops);
  if (first === "super") return resolve(module.parent, rest, hops);
  if (first === "self") return resolve(module, rest, hops);
  if (module.children.has(first)) return resolve(module.children.get(first), rest, hops);
  const imported = module.names.get(first);
  if (imported && imported[0] !== first) return resolve(module, [...imported, ...rest], hops + 1);
  if (module.items.has(first)) return module;
  const globs = module.globs.filter((glob) => glob[0] !== first);
  return globs.map((glob) => resolve(module, [...glob, ...path], hops + 10)).find(Boolean);
}

/**
 * @param {Module} module
 * @returns {Set<Module>}
 */
function importsOf(module) {
  return new Set(module.paths.flatMap((path) => resolve(module, path) ?? []).filter((other) => other !== module));
}

/**
 * Each group of modules that reach each other, as lines of "file -> files".
 * @param {Module[]} modules
 * @returns {string[][]}
 */
function circles(modules) {
  const imports = new Map(modules.map((module) => [module, importsOf(module)]));
  /** @type {Map<Module, Set<Module>>} */
  const reach = new Map();
  for (const module of modules) {
    const reached = new Set(imports.get(module));
    for (const next of reached) imports.get(next)?.forEach((further) => reached.add(further));
    reach.set(module, reached);
  }
  const groups = modules.map((a) => modules.filter((b) => reach.get(a)?.has(b) && reach.get(b)?.has(a)));
  return groups
    .filter((group, index) => group[0] === modules[index])
    .map((group) =>
      group.map((module) => {
        const targets = group.filter((other) => imports.get(module)?.has(other));
        return `${module.file} -> ${targets.map((other) => other.file.split("/").slice(-2).join("/")).join(" ")}`;
      }),
    );
}

/** @param {string} problem */
function report(problem) {
  console.error(problem);
  process.exitCode = 1;
}

/** @type {(program: string, ...args: string[]) => string[]} */
const linesFrom = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).split("\n");

const roots = linesFrom("git", "ls-files", "--cached", "--others", "--exclude-standard", "*/lib.rs", "*/main.rs");
for (const root of roots.filter(existsSync)) {
  /** @type {Module[]} */
  const modules = [];
  read(root, undefined, modules);
  for (const circle of circles(modules)) report(`${circle.length} modules import each other:\n  ${circle.join("\n  ")}`);
  for (const module of modules.filter(({ file }) => file !== CATALOG)) {
    for (const { file } of importsOf(module)) {
      const [folder] = file.match(FEATURE_FOLDER) ?? [""];
      if (!module.file.startsWith(folder)) report(`${module.file} imports ${file}, so ${folder} cannot be deleted`);
    }
  }
}

for (const [name, forbidden] of Object.entries(FORBIDDEN)) {
  const tree = linesFrom("cargo", "tree", "--locked", "--package", name, "--edges", "normal", "--prefix", "none");
  const found = tree.find((line) => forbidden.test(line));
  if (found) report(`${name} depends on ${found}`);
}
