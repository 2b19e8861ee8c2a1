// What browser tests stand on: a real `dev`, the terminal client, Chromium and Firefox.
// Whatever a test starts through this file is stopped when the test ends.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const TIMEOUT_MS = 60_000;
const POLL_MS = 50;
const ADMIN_TOKEN = "the-browser-tests-admin-token";
const BINARY = resolve(
  process.env.EVERSHARD_BINARY ?? fileURLToPath(new URL("../../target/debug/evershard", import.meta.url)),
);
// The developer's own settings must not reach the servers.
const ENVIRONMENT = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("EVERSHARD_"))),
  EVERSHARD_ADMIN_TOKEN: ADMIN_TOKEN,
};

const devAt = (http) => ["dev", "--http", http, "--listen", "127.0.0.1:0"];
const DEV = devAt("127.0.0.1:0");
const DESKTOP = { viewport: { width: 1280, height: 720 } };
const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

/** Asks `probe` until it gives something truthy, and returns that. `what` names it in the failure. */
export async function until(what, probe) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    const found = await probe();
    if (found) return found;
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
    await pause(POLL_MS);
  }
}

/**
 * Starts `dev` on free ports, in a folder of its own, with `args` added.
 * `ctl("worlds")` gives what that command prints as JSON. `startAgain` follows `stop`, at the same URL.
 */
export async function startDev(t, args = []) {
  const folder = await temporaryFolder(t);
  let dev;
  const start = (command) => {
    dev = run(t, folder, [...command, ...args, "--json"]);
    return dev.next("dev is ready", ({ event }) => event === "ready");
  };
  const { url, console_url } = await start(DEV);
  return {
    url,
    folder,
    adminToken: ADMIN_TOKEN,
    consoleUrl: `${url}/console/#token=${ADMIN_TOKEN}`,
    consoleOrigin: new URL(console_url).origin,
    log: () => dev.log(),
    stop: (signal) => dev.stop(signal),
    signal: (name) => dev.signal(name),
    startAgain: () => start(devAt(new URL(url).host)),
    async ctl(...words) {
      const options = { cwd: folder, env: ENVIRONMENT, timeout: TIMEOUT_MS };
      const { stdout } = await promisify(execFile)(BINARY, ["ctl", url, ...words, "--json"], options);
      return stdout.trim() ? JSON.parse(stdout) : undefined;
    },
  };
}

/** Starts `dev` of one of the examples, which are built beside the binary, and gives its URL. */
export async function startExample(t, name) {
  const dev = run(t, await temporaryFolder(t), [...DEV, "--json"], join(dirname(BINARY), "examples", name));
  return (await dev.next("dev is ready", ({ event }) => event === "ready")).url;
}

/** Starts `dev` without `--json`. `link(label)` gives the address that it prints after that label. */
export async function startDevInPlainText(t) {
  const dev = run(t, await temporaryFolder(t), DEV);
  return {
    adminToken: ADMIN_TOKEN,
    log: dev.log,
    async link(label) {
      const line = await dev.find(`dev prints "${label}"`, (text) => text.trim().startsWith(label), 0);
      return line.split(" ").at(-1);
    },
  };
}

/**
 * Enters the game as `name` with the terminal client. `send` types a line, `state` gives its view,
 * and `next(what, matches)` waits for an event later than the last one that it gave.
 */
export async function startTerminal(t, dev, name) {
  const account = ["--account", name, "--password", "correct horse", "--register"];
  const client = run(t, dev.folder, ["client", dev.url, ...account, "--json"]);
  await client.next(`${name} has entered`, ({ event }) => event === "entered");
  const state = () => {
    const from = client.events.length;
    client.send("state");
    return client.find(`${name} prints its view`, ({ event }) => event === "state", from);
  };
  return {
    send: client.send,
    next: client.next,
    events: client.events,
    state,
    /** The components of the entity called `other`, if it is in view. */
    async sees(other) {
      const { entities } = await state();
      return entities.find(({ components }) => components.Name?.name === other)?.components;
    },
  };
}

/** Starts a terminal client that is willing to take over from `dev`. `hosting()` gives its URL once it has. */
export async function startSuccessor(t, dev) {
  const client = run(t, dev.folder, ["client", dev.url, "--guest", "--successor", "--json"]);
  await client.next("the successor has entered", ({ event }) => event === "entered");
  return { hosting: async () => (await client.next("the successor hosts", ({ event }) => event === "hosting")).url };
}

/**
 * Opens `url` in a profile of its own. An uncaught error, or anything that the content security
 * policy blocks, fails the test. `prepare(page)` runs before the page loads. With `proceeds`, it
 * expects a warning about the certificate, and clicks through that.
 */
export async function openPage(t, url, { phone = false, webTransport = true, prepare, proceeds = false } = {}) {
  const browser = await (belongings(t).browser ??= launchChromium(t, url));
  const context = await browser.newContext(phone ? PHONE : DESKTOP);
  context.setDefaultTimeout(TIMEOUT_MS);
  const faults = [];
  atEnd(t, async () => {
    await context.close();
    assert.deepEqual(faults, [], "the page had errors");
  });
  context.on("weberror", (fault) => faults.push(fault.error().stack));
  await context.exposeFunction("reportViolation", (text) => faults.push(text));
  await context.addInitScript(() =>
    addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI }) =>
      globalThis.reportViolation(`${violatedDirective} blocked ${blockedURI}`),
    ),
  );
  if (!webTransport) await context.addInitScript(() => delete globalThis.WebTransport);
  const page = await context.newPage();
  await prepare?.(page);
  if (proceeds) {
    await assert.rejects(page.goto(url), /ERR_CERT_AUTHORITY_INVALID/);
    await page.locator("#details-button").click();
    await Promise.all([page.waitForURL(/^https:/), page.locator("#proceed-link").click()]);
  } else await page.goto(url);
  return page;
}

/** Opens `url` in Firefox, and gives Puppeteer's page. With `proceeds`, it accepts any certificate. */
export async function openInFirefox(t, url, { proceeds = false } = {}) {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: findBrowser("EVERSHARD_FIREFOX", ["firefox-esr", "firefox"]),
    acceptInsecureCerts: proceeds,
    timeout: 2 * TIMEOUT_MS,
    // It reaches nothing but the addresses that a test gives it.
    extraPrefsFirefox: { "network.proxy.type": 0, "network.dns.disabled": true },
  });
  atEnd(t, () => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  await page.setViewport(DESKTOP.viewport);
  await page.goto(url);
  return page;
}

function findBrowser(variable, names) {
  const onPath = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const path = process.env[variable] ?? onPath.find(existsSync);
  assert.ok(path, `${names[0]} is not on PATH: install it, or name it in ${variable}`);
  return path;
}

async function launchChromium(t, url) {
  const browser = await chromium.launch({
    executablePath: findBrowser("EVERSHARD_CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]),
    args: [
      "--disable-gpu",
      "--no-proxy-server",
      `--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE ${new URL(url).hostname}`,
    ],
  });
  atEnd(t, () => browser.close());
  return browser;
}

export async function temporaryFolder(t) {
  const folder = await mkdtemp(join(tmpdir(), "evershard-"));
  atEnd(t, () => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** Runs a command of the binary, and collects the lines that it prints: parsed, if they are JSON. */
function run(t, cwd, args, binary = BINARY) {
  assert.ok(existsSync(binary), `${binary} is missing: run \`cargo build --bins --examples\`, or set EVERSHARD_BINARY`);
  const child = spawn(binary, args, { cwd, env: ENVIRONMENT });
  const events = [];
  let [log, ended, read] = ["", false, 0];
  const closed = once(child, "close").then(() => (ended = true));
  createInterface(child.stdout).on("line", (line) => events.push(args.includes("--json") ? JSON.parse(line) : line));
  child.stderr.on("data", (text) => (log += text));
  child.stdin.on("error", (error) => (log += `stdin: ${error.message}\n`));

  const stop = (signal = "SIGTERM") => {
    child.kill(signal);
    return closed;
  };
  atEnd(t, () => stop("SIGKILL"));
  const find = (what, matches, from) =>
    until(what, () => {
      const found = events.slice(from).find(matches);
      assert.ok(found || !ended, `\`${args[0]}\` ended before ${what}:\n${log}`);
      return found;
    });
  return {
    events,
    find,
    stop,
    signal: (name) => void child.kill(name),
    log: () => log,
    send: (line) => void child.stdin.write(`${line}\n`),
    async next(what, matches) {
      const found = await find(what, matches, read);
      read = events.indexOf(found) + 1;
      return found;
    },
  };
}

const byTest = new WeakMap();

function belongings(t) {
  if (!byTest.has(t)) {
    const endings = [];
    byTest.set(t, { endings });
    // One hook, because Node skips the hooks that follow one that fails.
    t.after(async () => {
      const failures = [];
      for (const end of endings.reverse()) await end().catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
    });
  }
  return byTest.get(t);
}

/** Runs `end` when the test is over, latest first. */
function atEnd(t, end) {
  belongings(t).endings.push(end);
}
