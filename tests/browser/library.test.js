// The web client as `dev` serves it, on a blank page.

/* global Connector, play, eventually, failure, busy */

import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage, startDev, startSuccessor, until } from "./harness.js";
import { Relay } from "./relay.js";

/** Runs in the page, and gives it the words that the tests use there. */
async function furnish(transport) {
  const library = await import("/client/index.js");
  const clients = [];
  globalThis.Connector = (options, url = location.origin) => new library.Connector(url, { transport, ...options });

  /** A new guest's client. `heard(name)` lists its events of that name, and `me` is its entity. */
  globalThis.play = async (character, options, account = { guest: true }) => {
    const [client, events] = [await Connector(options).play(account, character), []];
    const names = "entered left schema spawned despawned moved changed removed rpc refused problem";
    for (const name of `${names} waiting resuming resumed announcement closed`.split(" ")) {
      client.on(name, (event) => events.push([name, event]));
    }
    client.heard = (wanted) => events.filter(([name]) => name === wanted).map(([, event]) => event);
    client.story = (...wanted) => events.map(([name]) => name).filter((name) => wanted.includes(name));
    clients.push(client);
    return Object.defineProperty(client, "me", { get: () => client.view.entity(client.view.me) });
  };
  globalThis.hangUp = () => clients.splice(0).forEach((client) => client.close());

  globalThis.eventually = async (probe) => {
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; ) {
      const found = probe();
      if (found) return found;
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    throw new Error(`gave up waiting until ${probe}`);
  };
  globalThis.failure = (promise) =>
    promise.then(
      () => "no failure",
      (error) => `${error instanceof library[error.name] && error.name} ${error.reason}`,
    );
  /** Lets time pass in which the page hears nothing. */
  globalThis.busy = (ms) => {
    for (const end = performance.now() + ms; performance.now() < end; );
  };
}

async function openLibrary(t, transport, { args, webTransport } = {}) {
  const dev = await startDev(t, args);
  const relay = await Relay.start(t, dev);
  const page = await openPage(t, `${dev.url}/healthz`, { webTransport, prepare: (page) => relay.divert(page) });
  await page.evaluate(furnish, transport);
  return { dev, relay, run: (script, argument) => page.evaluate(script, argument) };
}

const BEHAVIOURS = {
  async "a login takes each step, and goes on after a refusal"({ run }) {
    const { refusals, ...rest } = await run(async () => {
      const login = await Connector().logIn();
      const refusals = [await failure(login.characters())];
      refusals.push(await failure(login.register("", "correct horse")), await failure(login.register("ada", "")));
      refusals.push(await failure(login.signIn("ada", "correct horse")), await failure(login.guest("not a key")));
      await login.register("ada", "correct horse");
      const [kept, dropped] = await Promise.all([login.createCharacter("Åda"), login.createCharacter("spare")]);
      refusals.push(await failure(login.createCharacter("åDA")), await failure(login.createCharacter("")));
      await login.deleteCharacter(dropped.id);
      refusals.push(await failure(login.enter(dropped.id)));
      const listed = (await login.characters()).map(({ name }) => name);
      const client = await login.enter(kept.id);
      refusals.push(await failure(login.characters()));

      const second = await Connector().logIn();
      refusals.push(await failure(second.register("ada", "another one")));
      second.close();
      await client.logOut();
      return { refusals, listed, isMe: client.view.me === kept.id };
    });
    assert.deepEqual(rest, { listed: ["Åda"], isMe: true });
    assert.deepEqual(refusals, [
      "LoginRefused out_of_order",
      "LoginRefused bad_account_name",
      "LoginRefused bad_password",
      "LoginRefused wrong_credentials",
      "LoginRefused wrong_credentials",
      "LoginRefused character_name_taken",
      "LoginRefused bad_character_name",
      "LoginRefused no_such_character",
      "Closed unspecified",
      "LoginRefused account_taken",
    ]);
  },

  async "a guest's key leads back to what was saved, and a second login displaces the first"({ run, transport }) {
    const seen = await run(async () => {
      let key;
      const first = await play(undefined, {}, { guest: true, onKey: (given) => (key = given) });
      first.call("JoinTeam", { name: "blue" });
      await first.logOut();
      const second = await play(undefined, {}, { guest: true, key });
      const team = await eventually(() => second.me.components.Team);
      const third = await play(undefined, {}, { guest: true, key });
      return {
        story: first.story("entered", "left", "closed"),
        ends: [(await first.closed).reason, (await second.closed).reason, third.status],
        afterwards: (await first.call("LayMine")).status,
        characters: new Set([first, second, third].map(({ view }) => view.me)).size,
        team,
        transport: third.stats.transport,
      };
    });
    assert.deepEqual(seen, {
      story: ["entered", "left", "closed"],
      ends: ["logged_out", "displaced", "playing"],
      afterwards: "refused",
      characters: 1,
      team: { name: "blue" },
      transport,
    });
  },

  async "listeners hear another player come, change and go, but not its secrets"({ run }) {
    const seen = await run(async () => {
      const cy = await play("cy");
      const di = await play("di");
      const aboutDi = (name) => cy.heard(name).filter(({ entity }) => entity === di.view.me);
      await di.call("JoinTeam", { name: "red" });
      await eventually(() => aboutDi("changed").some(({ name }) => name === "Team"));
      await di.call("JoinTeam", { name: "" });
      await eventually(() => aboutDi("removed").length);
      await di.logOut();
      await eventually(() => aboutDi("despawned").length);
      return {
        first: cy.story("entered", "schema", "spawned").slice(0, 3),
        own: cy.heard("changed").find(({ name }) => name === "Wallet").value,
        spawned: aboutDi("spawned").length,
        changed: Object.fromEntries(aboutDi("changed").map(({ name, value }) => [name, value])),
        removed: aboutDi("removed").map(({ name }) => name),
        isInView: cy.view.entities.has(di.view.me),
      };
    });
    assert.deepEqual(seen, {
      first: ["entered", "schema", "spawned"],
      own: { credits: 100 },
      spawned: 1,
      changed: { Name: { name: "di" }, Hull: { hp: 100 }, Team: { name: "red" } },
      removed: ["Team"],
      isInView: false,
    });
  },

  async "calls are applied in order or refused with a reason, and the world calls back"({ run }) {
    const seen = await run(async () => {
      const [ed, flo] = [await play("ed"), await play("flo")];
      const outcomes = await Promise.all([
        ed.call("Give", { to: "flo", credits: 60 }),
        ed.call("ships.Give", { to: "flo", credits: 60n }),
        ed.call("Give", { to: "flo", credits: -1 }),
        ed.call("Say", { text: "héllo 🚀" }),
      ]);
      const requests = [ed.request("Say", { text: "" }), ed.request("LayMine"), ed.request("Gave")];
      const failures = await Promise.all(requests.map(failure));
      const [said, gave] = await Promise.all([
        eventually(() => flo.heard("rpc").find(({ name }) => name === "Say")),
        eventually(() => ed.heard("rpc").find(({ name }) => name === "Gave")),
        eventually(() => flo.me.components.Wallet.credits === 160),
      ]);
      const refused = ed.heard("refused").map(({ name }) => name);
      return { outcomes, failures, refused: refused.sort(), said: [said.value, said.entity === ed.view.me], gave: gave.value };
    });
    assert.deepEqual(seen, {
      outcomes: [
        { status: "applied" },
        { status: "refused", message: "you can give 1 credit or more, and have 40" },
        { status: "refused", message: "that is not a valid Give: credits must be an unsigned integer of 64 bits" },
        { status: "applied" },
      ],
      failures: ["CallFailed refused", "CallFailed no_reply", "CallFailed refused"],
      refused: ["Gave", "Give", "Give", "Say"],
      said: [{ text: "héllo 🚀" }, true],
      gave: { to: "flo", credits: 60 },
    });
  },

  async "the clock follows the world's, and others move between packets"({ run }) {
    const { readings, tickHz, speed } = await run(async () => {
      const [gus, hal] = [await play("gus"), await play("hal")];
      const { view } = gus;
      await eventually(() => gus.stats.roundTripMs > 0 && gus.stats.bytesReceivedPerSecond > 0);
      for (const goal of [24.5, 2.5, 24.5, 2.5, 24.5]) {
        await hal.moveTo(goal, 10.5);
        const isInStep = () => Math.abs(gus.serverTick - view.tick) < 3 && gus.shownTick < view.tick;
        const shownX = () => gus.pose(hal.view.me)?.x;
        await eventually(() => shownX() === goal || (isInStep() && shownX() > 12 && shownX() < 15));
        const readings = Array.from({ length: 5 }, () => {
          busy(5);
          return { before: gus.shownTick, x: shownX(), after: gus.shownTick, server: gus.serverTick };
        });
        // A stalled machine may have missed the walk.
        if (readings.every(({ x }) => x !== goal)) return { readings, tickHz: view.tickHz, speed: view.speed };
      }
      throw new Error("the clock was never in step with the world");
    });
    for (const [index, now] of readings.slice(1).entries()) {
      const last = readings[index];
      assert.ok(now.server > last.server && now.server > now.after && now.before > last.after, "the hands advance");
      const ticks = (Math.abs(now.x - last.x) / speed) * tickHz;
      assert.ok(ticks > now.before - last.after - 1e-3 && ticks < now.after - last.before + 1e-3, "at its speed");
    }
  },

  async "the own character sets off at once, by the server's route, and rests where the server says"({ run }) {
    const seen = await run(async () => {
      const [ivy, jo] = [await play("ivy"), await play("jo", { predict: false })];
      const drawn = (client) => client.pose(client.view.me);
      const { findRoute } = await import("/client/terrain/route.js");
      const [start, behindWall] = [drawn(ivy), { x: 36.5, z: 2.5 }];
      for (const client of [ivy, jo]) client.moveTo(behindWall.x, behindWall.z);
      busy(100);
      const early = { predicted: drawn(ivy), confirmed: ivy.me.pose, unpredicted: drawn(jo) };
      const route = await eventually(() => ivy.me.waypoints.length > 0 && ivy.me.waypoints);
      const foreseen = findRoute(ivy.view.grid, start, behindWall).slice(-route.length);
      const restsAt = ({ x, z }) => eventually(() => [drawn(ivy), ivy.me.pose].every((at) => at.x === x && at.z === z));
      await restsAt(behindWall);

      await ivy.steer(-1, -1);
      await restsAt({ x: 35.0625, z: 1.0625 });
      await ivy.walk([{ x: 35.5, z: 1.5 }, behindWall]);
      await restsAt(behindWall);
      await ivy.walk([{ x: 20.5, z: 2.5 }]);
      const throughWall = await eventually(() => ivy.heard("problem")[0]);
      await restsAt(behindWall);
      return { start, early, route, foreseen, throughWall };
    });
    assert.ok(seen.early.predicted.x > seen.start.x);
    assert.deepEqual([seen.early.confirmed, seen.early.unpredicted], [seen.start, seen.start]);
    assert.equal(seen.throughWall.kind, "movement");
    assert.deepEqual(seen.route, seen.foreseen);
  },

  async "a teleport gives a fresh view, which a call made on the way reaches"({ run }) {
    const seen = await run(async () => {
      const kit = await play("kit");
      const harbor = kit.view;
      const nowhere = await failure(kit.enter("nowhere"));
      const onTheWay = new Promise((resolve) => kit.on("left", () => resolve(kit.call("JoinTeam", { name: "away" }))));
      await kit.enter("wreck");
      const { x, z } = kit.pose(kit.view.me);
      return {
        nowhere,
        portals: harbor.portals[0],
        maps: [harbor.map, kit.view.map],
        at: { x, z },
        story: kit.story("entered", "left"),
        onTheWay: [await onTheWay, await eventually(() => kit.me.components.Team)],
      };
    });
    assert.deepEqual(seen, {
      nowhere: "CallFailed refused",
      portals: { x: 32, z: 12, width: 2, height: 3, destMap: "belt" },
      maps: ["harbor", "wreck"],
      at: { x: 3.5, z: 3.5 },
      story: ["entered", "left", "entered"],
      onTheWay: [{ status: "applied" }, { name: "away" }],
    });
  },

  async "an operator's plugin change, announcement and ban reach the player"({ run, dev }) {
    await run(async () => {
      globalThis.lu = await play("lu", {}, { account: "lu", password: "correct horse", register: true });
    });
    await dev.ctl("plugin", "remove", "wallet");
    await run(() => eventually(() => !globalThis.lu.me.components.Wallet));
    assert.match(await run(async () => (await globalThis.lu.call("Give")).message), /accepts no RPC named "Give"/);
    await dev.ctl("plugin", "add", "wallet");
    assert.deepEqual(await run(() => eventually(() => globalThis.lu.me.components.Wallet)), { credits: 100 });

    await dev.ctl("announce", "closing soon");
    assert.deepEqual(await run(() => eventually(() => globalThis.lu.heard("announcement")[0])), { text: "closing soon" });
    await dev.ctl("ban", "lu", "--reason", "for piracy");
    const { reason, message } = await run(() => globalThis.lu.closed);
    assert.equal(reason, "kicked");
    assert.match(message, /for piracy/);
    const again = await run(() => failure(play("lu", {}, { guest: false, account: "lu", password: "correct horse" })));
    assert.equal(again, "LoginRefused banned");
  },

  async "a client resumes after its link was cut, unless it is told not to"({ run, relay }) {
    await run(async () => {
      globalThis.players = [await play("mo"), await play("ned", { resume: false })];
      await globalThis.players[0].call("JoinTeam", { name: "before" });
    });
    relay.cut();
    await run(async () => {
      const [mo, ned] = globalThis.players;
      globalThis.intoTheVoid = mo.call("JoinTeam", { name: "lost" });
      await eventually(() => mo.status === "resuming");
      await ned.closed;
    });
    relay.mend();
    const seen = await run(async () => {
      const [mo, ned] = globalThis.players;
      await eventually(() => mo.stats.resumes > 0 && mo.heard("entered").length > 1);
      return {
        story: mo.story("entered", "resuming", "resumed", "closed").slice(-3),
        team: await eventually(() => mo.me?.components.Team),
        outcomes: [(await globalThis.intoTheVoid).status, (await mo.call("LayMine")).status],
        ends: [mo.status, (await ned.closed).reason],
      };
    });
    assert.deepEqual(seen, {
      story: ["resuming", "resumed", "entered"],
      team: { name: "before" },
      outcomes: ["unknown", "applied"],
      ends: ["playing", "lost"],
    });
  },
};

for (const transport of ["webtransport", "websocket"]) {
  test(`over ${transport}`, async (t) => {
    const library = await openLibrary(t, transport);
    for (const [name, behaviour] of Object.entries(BEHAVIOURS)) {
      await t.test(name, () => behaviour({ ...library, transport }));
      await library.run(() => globalThis.hangUp());
    }
  });
}

test("the view heals while UDP packets are lost", async (t) => {
  const { run, relay } = await openLibrary(t, "webtransport");
  await run(async () => void (globalThis.players = [await play("ada"), await play("bob")]));
  relay.losesOneIn = 5;
  const wallets = await run(async () => {
    const [ada, bob] = globalThis.players;
    for (let paid = 1; paid <= 8; paid++) {
      await ada.call("Give", { to: "bob", credits: 1 });
      await eventually(() => bob.me.components.Wallet.credits === 100 + paid);
    }
    return [ada, bob].map(({ me }) => me.components.Wallet.credits);
  });
  assert.deepEqual(wallets, [92, 108]);
});

test("a client falls back to the WebSocket when UDP is dropped, from the start or in play", async (t) => {
  const { run, relay } = await openLibrary(t, "auto");
  const transportOf = (name) => run((name) => globalThis[name].stats.transport, name);
  relay.passes.tcp = false;
  await run(async () => void (globalThis.ada = await play("ada")));
  assert.equal(await transportOf("ada"), "webtransport");

  relay.passes = { udp: false, tcp: true };
  await run(async () => void (globalThis.bob = await play("bob")));
  assert.equal(await transportOf("bob"), "websocket");
  await until("ada has resumed by WebSocket", async () => (await transportOf("ada")) === "websocket");
  const said = await run(async () => {
    await globalThis.ada.call("Say", { text: "still here" });
    return (await eventually(() => globalThis.bob.heard("rpc")[0])).value;
  });
  assert.deepEqual(said, { text: "still here" });
});

test("a page follows its game to another player's host", async (t) => {
  const dev = await startDev(t, ["--successors"]);
  const [successor, page] = await Promise.all([startSuccessor(t, dev), openPage(t, `${dev.url}/healthz`)]);
  await page.evaluate(furnish, "webtransport");
  await page.evaluate(async () => {
    const [ada] = (globalThis.players = [await play("ada"), await play("bob", { transport: "websocket" })]);
    for (const player of globalThis.players) player.on("host_changed", ({ url }) => (player.hostUrl = url));
    await ada.call("Give", { to: "bob", credits: 3 });
    await eventually(() => ada.heard("rpc").some(({ name }) => name === "Gave"));
  });

  await dev.stop("SIGKILL");

  const seen = await page.evaluate(async () => {
    const { players } = globalThis;
    await eventually(() => players.every((it) => it.hostUrl));
    await players[0].call("Give", { to: "bob", credits: 1 });
    await eventually(() => players[1].me?.components.Wallet?.credits === 104);
    return players.map((it) => [it.hostUrl, it.stats.transport]);
  });
  const url = await successor.hosting();
  assert.deepEqual(seen, [[url, "webtransport"], [url, "websocket"]]);
});

test("a client that has no way in says which step failed", async (t) => {
  const { run, dev } = await openLibrary(t, "auto", { args: ["--websocket", "false"], webTransport: false });
  const complaint = (url) =>
    run((url) => Connector({}, url).logIn().catch((error) => ({ ...error, text: error.message })), url);

  const { text, ...gateway } = await complaint(`${dev.url}/not-here,${dev.url}`);
  assert.deepEqual(gateway, { name: "Unreachable", reason: "gateway" });
  assert.match(text, /webtransport: this browser or page does not have it; websocket: the gateway offers none/);
  await dev.stop();
  assert.equal((await complaint(dev.url)).reason, "discovery");
});
