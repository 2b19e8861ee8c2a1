// An application with the sample game's types, and those of a script with awkward names. It is compiled, and never run.

import { Connector } from "evershard-client";
import type { TypedClient } from "evershard-client";

import type { Messages, Wallet } from "./game/messages.js";

const client = (await new Connector("http://127.0.0.1:7450").play({ guest: true })) as TypedClient<Messages>;
const { components } = client.view.entity(client.view.me)!;
const wallet: Wallet | undefined = components.Wallet;
const name: string | undefined = components.Name?.name;
const ore: number | bigint | undefined = components.Cargo?.goods["ore"];
const depths: (number | bigint)[] | undefined = components.Record?.new?.depths;
await client.call("Give", { to: "bob", credits: "18446744073709551615" });
await client.call("delete", { class: { id: client.view.me } });
await client.moveTo(1, 2);
client.on("rpc", (rpc) => rpc.name === "Say" && rpc.value.text.trim());
client.on("spawned", ({ tick }) => tick.toFixed());

// @ts-expect-error There is no such message.
client.call("Gvie", {});
// @ts-expect-error There is no such field.
client.call("Give", { credit: 5 });
// @ts-expect-error That field is text.
client.call("Give", { to: 5 });
// @ts-expect-error This message has no fields.
client.call("LayMine", { x: 1 });
// @ts-expect-error A 64-bit integer may be a bigint.
const credits: number | undefined = wallet?.credits;
// @ts-expect-error A field that holds a message may be absent.
components.Record?.new.depths;
// @ts-expect-error Another message has that field.
client.on("rpc", (rpc) => rpc.name === "Say" && rpc.value.credits);
