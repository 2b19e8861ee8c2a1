// The web client as the primary of the ball of `examples/authority.rs`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage, startExample } from "./harness.js";

/** Runs in the page. */
async function passTheBall(transport) {
  const { Connector } = await import("/client/index.js");
  const play = (name) => new Connector(location.origin, { transport }).play({ guest: true }, name);
  const eventually = async (probe, meanwhile) => {
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; ) {
      const found = probe();
      if (found) return found;
      meanwhile?.();
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    throw new Error(`gave up waiting until ${probe}`);
  };
  const write = (client, values, copies = 1) =>
    client.authority.write(client.authority.grants.flatMap((grant) => Array(copies).fill({ grant, values })));
  const failure = (action) => Promise.resolve().then(action).catch(({ message }) => message);

  const [ada, bob, corrections] = [await play("ada"), await play("bob"), []];
  ada.on("rpc", ({ name, value }) => name === "AuthorityTerm" && value.correction && corrections.push(value.correction));
  const ball = await eventually(() => [...bob.view.entities.values()].find((it) => it.components.Name.name === "the ball"));

  const requested = await ada.authority.request(ball.id);
  const [{ components }] = ada.authority.grants;
  const values = { Position: { x: 2, z: 1 }, Name: { name: "a red ball" } };
  // More than one datagram holds.
  await eventually(
    () => ball.pose.x === 2 && ball.components.Name.name === "a red ball",
    () => write(ada, values, 30),
  );
  await eventually(
    () => corrections.length > 0,
    () => write(ada, { Name: { name: "a cube" } }),
  );
  const failures = [
    await failure(() => write(ada, { Spin: {} })),
    await failure(() => write(ada, { Name: { name: "n".repeat(1000) } })),
  ];

  ada.close();
  const accepted = await bob.authority.accept(await eventually(() => bob.authority.offers[0]));
  const released = await bob.authority.release(bob.authority.grants[0], { Name: { name: "bob's ball" } });
  return {
    outcomes: [requested, accepted, released].map(({ status }) => status),
    components,
    correction: corrections[0],
    failures: failures.map((message) => message.replace(/.*; /, "")),
    name: ball.components.Name.name,
    held: [ada, bob].map((client) => client.authority.grants.length),
  };
}

for (const transport of ["webtransport", "websocket"]) {
  test(`pages take, write, are corrected and pass a ball on, over ${transport}`, async (t) => {
    const page = await openPage(t, `${await startExample(t, "authority")}/healthz`);

    assert.deepEqual(await page.evaluate(passTheBall, transport), {
      outcomes: ["applied", "applied", "applied"],
      components: ["Position", "Name"],
      correction: "it is still a ball",
      failures: ['this world has no component named "Spin"', "the limit is 1000"],
      name: "bob's ball",
      held: [0, 0],
    });
  });
}
