import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFile, cp, mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const BINARY = resolve(process.env.EVERSHARD_BINARY ?? join(PACKAGE, "../../target/debug/evershard"));
const AWKWARD_SCRIPT = `define.component("Record", { new = { depths = { "integer" } } }, { audience = "owner" })
  define.rpc("delete", { class = "entity" }, { accept = true })`;
const TSC = createRequire(import.meta.url).resolve("typescript/bin/tsc");

async function run(cwd, program, ...args) {
  const running = promisify(execFile)(program, args, { cwd });
  return (await running.catch(({ message, stdout }) => assert.fail(message + stdout))).stdout;
}

test("the packed library installs, loads, and has types that a strict application compiles against", async (t) => {
  const app = await mkdtemp(join(tmpdir(), "evershard-"));
  t.after(() => rm(app, { recursive: true, force: true }));
  await run(PACKAGE, "npm", "pack", "--pack-destination", app);
  const [tarball] = await readdir(app);
  await writeFile(join(app, "package.json"), JSON.stringify({ type: "module" }));
  await run(app, "npm", "install", "--offline", "--no-audit", `./${tarball}`);

  const shipped = await readdir(join(app, "node_modules/evershard-client"));
  assert.deepEqual(shipped.sort(), ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "package.json", "src", "types"]);
  const listExports = 'import("evershard-client").then((library) => console.log(Object.keys(library).join(" ")))';
  const exported = await run(app, process.execPath, "--eval", listExports);
  assert.equal(exported.trim(), "CallFailed Closed Connector FloorPlan LoginRefused Unreachable");

  await cp(join(PACKAGE, "../../assets"), join(app, "assets"), { recursive: true });
  await mkdir(join(app, "assets/scripts"), { recursive: true });
  await writeFile(join(app, "assets/scripts/awkward.luau"), AWKWARD_SCRIPT);
  await run(app, BINARY, "sdk", "typescript", "game", "--assets", "assets");

  const consumers = ["consumer.ts", "typed-consumer.ts"];
  for (const name of consumers) await copyFile(join(PACKAGE, "test", name), join(app, name));
  const strictly = ["--strict", "--noEmit", "--skipDefaultLibCheck", "--module", "nodenext", "--target", "es2022"];
  await run(app, process.execPath, TSC, ...strictly, ...consumers);
});
