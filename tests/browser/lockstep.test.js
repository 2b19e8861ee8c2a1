// Three pages play `examples/lockstep`, whose referee runs the Rust simulation and checks their every hash.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage, startExample } from "./harness.js";

/** Runs in the page. */
async function playForGems() {
  const { Connector } = await import("/client/index.js");
  const { message } = await import("/client/protobuf/message.js");

  const [TILE, SIDE, THRUST] = [1n << 16n, 16n << 16n, (1n << 16n) / 12n];
  const Vector = message({ x: [1, "sint64"], z: [2, "sint64"] });
  const Puck = message({ seat: [1, "uint32"], name: [2, "string"], gems: [3, "uint32"], place: [4, Vector], speed: [5, Vector], push: [6, Vector] });
  const Saved = message({ pucks: [1, Puck, "repeated"], seed: [2, "fixed64"] });

  const vector = (x, z) => ({ x: BigInt(x), z: BigInt(z) });
  const plus = (one, other) => vector(one.x + other.x, one.z + other.z);
  const to = (one, other) => vector(other.x - one.x, other.z - one.z);
  const times = ({ x, z }, over, under) => vector((x * over) / under, (z * over) / under);
  const length = ({ x, z }) => BigInt(Math.floor(Math.sqrt(Number(x * x + z * z))));
  const withLength = (it, wanted) => times(it, wanted, length(it) || 1n);

  class Arena {
    constructor(bytes) {
      Object.assign(this, Saved.decode(bytes));
      this.seed = BigInt(this.seed);
      for (const puck of this.pucks) for (const key of ["place", "speed", "push"]) puck[key] = vector(puck[key].x, puck[key].z);
    }

    get gem() {
      return vector(...[44n, 24n].map((shift) => BigInt.asUintN(32, this.seed >> shift) % SIDE));
    }

    save() {
      return Saved.encode({ pucks: this.pucks, seed: this.seed });
    }

    step(_, operations) {
      for (const { kind, seat, data } of operations) {
        const [place, still] = [vector((BigInt(seat) * 5n * TILE) % SIDE, SIDE / 2n), vector(0, 0)];
        if (kind === "join") this.pucks.push({ seat, name: new TextDecoder().decode(data), gems: 0, place, speed: still, push: still });
        if (kind === "input") this.pucks.find((it) => it.seat === seat).push = withLength(vector(...Int8Array.from(data)), THRUST);
      }
      const places = this.pucks.map(({ place }) => place);
      for (const puck of this.pucks) {
        const bumps = places.map((other) => to(other, puck.place)).filter((away) => length(away) < TILE);
        puck.speed = times([puck.push, ...bumps.map((away) => withLength(away, THRUST * 2n))].reduce(plus, puck.speed), 7n, 8n);
        puck.place = plus(puck.place, puck.speed);
        for (const axis of ["x", "z"].filter((it) => puck.place[it] < 0n || puck.place[it] > SIDE)) {
          [puck.place[axis], puck.speed[axis]] = [puck.place[axis] < 0n ? 0n : SIDE, -puck.speed[axis]];
        }
      }
      const distance = ({ place }) => Number(length(to(place, this.gem)));
      const [nearest] = this.pucks.toSorted((one, other) => distance(one) - distance(other));
      if (nearest && distance(nearest) < TILE) {
        nearest.gems++;
        this.seed = BigInt.asUintN(64, this.seed * 6_364_136_223_846_793_005n + 1n);
      }
    }

    chase(seat) {
      const { place, speed } = this.pucks.find((it) => it.seat === seat);
      const { x, z } = withLength(to(plus(place, times(speed, 6n, 1n)), this.gem), 127n);
      return Uint8Array.of(Number(x), Number(z));
    }
  }

  /** Only `ada` chases the gem, and `cleo` cheats once. */
  async function play(name, transport) {
    const client = await new Connector(location.origin, { transport }).play({ guest: true }, name);
    const [game, story] = [client.lockstep((bytes) => new Arena(bytes)), []];
    client.on("rpc", (rpc) => story.push(`the application heard ${rpc.name}`));
    for (;;) {
      const step = await game.nextStep();
      if (step.kind === "resynced") story.push(`resynced: ${step.cause}`);
      if (step.kind === "desync") story.push(`desync at ${step.frame}: ${step.odd.map((id) => client.view.entity(id).components.Name.name)}`);
      if (step.kind === "ended") return { story, cause: step.cause, gems: Math.max(...game.state.pucks.map((it) => it.gems)) };
      if (step.kind !== "ran") continue;
      if (name === "cleo" && step.frame === 10) game.state.pucks[0].name = "cleo's";
      // The match outlasts the first snapshot, which mends the cheat's state.
      const mayScore = step.frame > 100 || game.state.pucks.every(({ gems }) => gems < 2);
      if (name === "ada" && game.seat !== null && game.framesReady === 0) game.submit(mayScore ? game.state.chase(game.seat) : Uint8Array.of(0, 0));
    }
  }
  return Promise.all([play("ada", "webtransport"), play("bob", "websocket"), play("cleo", "webtransport")]);
}

test("pages agree with a Rust referee, and one that cheats is named and resynced", async (t) => {
  const page = await openPage(t, `${await startExample(t, "lockstep")}/healthz`);
  const honest = { story: ["resynced: new_match", "desync at 11: cleo"], cause: "finished", gems: 4 };
  assert.deepEqual(await page.evaluate(playForGems), [honest, honest, { ...honest, story: [...honest.story, "resynced: desync"] }]);
});
