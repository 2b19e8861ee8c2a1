// A client whose messages are a game's own. `M` is the `Messages` that `sdk typescript` writes.

/** @import { Client } from "./client.js" */
/** @import { Entity, Events, Outcome, View } from "./types.js" */

/**
 * What a message can be written from: any field may be left out, and a 64-bit integer may be a string.
 * @template T
 * @typedef {T extends Uint8Array | bigint ? T | string
 *   : T extends (infer Item)[] ? readonly Input<Item>[]
 *   : T extends object ? { [Field in keyof T]?: Input<T[Field]> }
 *   : T} Input
 */

/**
 * @template M
 * @typedef {Omit<Entity, "components"> & { components: Readonly<Partial<M>> }} TypedEntity
 */

/**
 * @template M
 * @typedef {Omit<View, "entities" | "entity"> & {
 *   entities: ReadonlyMap<string, TypedEntity<M>>,
 *   entity(id: string | number): TypedEntity<M> | undefined,
 * }} TypedView
 */

/**
 * Testing the `name` of an `rpc` or a `changed` gives its `value` that type.
 * @template M
 * @template {keyof Events} Kind
 * @typedef {Kind extends "rpc" | "changed"
 *   ? { [Name in keyof M]: Omit<Events[Kind], "name" | "value"> & { name: Name, value: M[Name] } }[keyof M]
 *   : Events[Kind]} TypedEvent
 */

/**
 * @template M
 * @typedef {Omit<Client, "view" | "on" | "call" | "request"> & {
 *   readonly view: TypedView<M>,
 *   on<Kind extends keyof Events>(name: Kind, listener: (event: TypedEvent<M, Kind>) => void): () => void,
 *   call<Name extends keyof M>(name: Name, value?: Input<M[Name]>): Promise<Outcome>,
 *   request<Name extends keyof M>(name: Name, value?: Input<M[Name]>): Promise<import("./types.js").Value>,
 * }} TypedClient
 */

export {};
