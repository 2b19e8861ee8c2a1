// An application of the packed library. It is compiled, and never run.

import { CallFailed, Closed, Connector, LoginRefused, Unreachable } from "evershard-client";
import type { Character, Client, Entity, Events, Login, Outcome, Pose, Refusal, Stats, View } from "evershard-client";

const connector = new Connector(["http://127.0.0.1:7450"], { transport: "websocket", predict: false });
const client: Client = await connector.play({ guest: true, onKey: (key) => key.toUpperCase() }, "ada");
const view: View = client.view;
const me: Entity | undefined = view.entity(view.me);
const stats: Stats = client.stats;
const pose: Pose | null = client.pose(view.me);
const stopListening: () => void = client.on("changed", ({ name, tick }) => name.repeat(tick));
const outcome: Outcome = await client.call("Give", { to: "bob", credits: 5n });
const why: string | undefined = outcome.status === "refused" ? outcome.message : undefined;
const closed: Events["closed"] = await client.closed;

const match = client.lockstep((state) => ({ turns: state.length, step() {}, save: () => state }));
const step = await match.nextStep();
const turns: number | undefined = step.kind === "ran" ? match.state?.turns : undefined;

const login: Login = await connector.logIn();
const characters: Character[] = await login.characters();
await login.enter(characters[0].id).catch((error: unknown) => {
  if (error instanceof LoginRefused) return error.reason satisfies Refusal;
  if (error instanceof Closed || error instanceof CallFailed || error instanceof Unreachable) return error.reason;
});

// @ts-expect-error There is no such transport.
new Connector("http://127.0.0.1:7450", { transport: "quic" });
// @ts-expect-error A named account needs a password.
connector.play({ account: "ada" });
// @ts-expect-error There is no such event.
client.on("change", () => {});
// @ts-expect-error This event has no value.
client.on("spawned", ({ value }) => value);
// @ts-expect-error An entity may have no pose.
client.pose(view.me).x;
// @ts-expect-error Only an outcome that is `replied` has a reply.
outcome.reply;
// @ts-expect-error The view is not for writing.
view.entities.clear();
// @ts-expect-error Only the front door is exported.
await import("evershard-client/src/wire/viewer.js");
