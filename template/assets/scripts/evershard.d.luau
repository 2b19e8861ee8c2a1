-- What Evershard gives a script, for luau-lsp: list this file in `luau-lsp.types.definitionFiles`.
-- Evershard's docs/guides/scripting.md is the manual.

-- An entity's stable id. It stays the same across reloads, so it can be saved.
export type Id = number
-- `y` tells the storeys of a 3D map apart.
export type Point = { x: number, y: number?, z: number }
-- A component or an RPC, by the field names of its .proto file.
export type Fields = { [string]: any }
-- "present": the player was here before this version of the script, or before a reload.
-- "crossed": it has come over the border from another region of the map.
export type JoinCause = "first" | "entered" | "present" | "crossed"
export type Destination = { map: string?, party: string?, x: number?, y: number?, z: number? }
-- Where a ray stops. `entity` is absent for the map itself.
export type Hit = { point: Point, distance: number, normal: Point, entity: Id? }
export type MapInfo = { name: string, kind: "public" | "dungeon", spawn: Point, width: number?, height: number? }
export type MapObject = {
	name: string,
	class: string,
	layer: string,
	id: string,
	x: number,
	y: number,
	z: number,
	width: number,
	height: number,
	properties: { [string]: boolean | number | string },
}

-- Each field's type, by name: "boolean", "integer", "number", "string", "unsigned" or "entity", with
-- "?" after it if it may be absent; { TYPE } for a list, { ["*"] = TYPE } for a map; or more fields.
export type FieldTypes = { [string]: any }
export type Audience = "in_range" | "everyone" | "owner" | "team"

export type Address = { kind: string, key: string }
-- A character's id, a character's name, or an actor.
export type Addressee = Id | string | Address
-- Where a letter comes from. With none of `character`, `actor` and `returned`, the server sent it.
export type Envelope = {
	sent_at: number,
	character: Id?,
	name: string?,
	actor: Address?,
	-- Why it has come back, and the name or address, and the character, that it was for.
	returned: ("no_such_character" | "mailbox_full" | "actor_deleted" | "not_accepted" | "sent_back")?,
	to: string?,
	addressee: Id?,
}

-- A script's own types, defined at the top level.
declare define: {
	-- It is saved unless `saved` is false, and no client sees it unless it has an audience.
	component: (name: string, fields: FieldTypes, options: { audience: Audience?, saved: boolean? }?) -> (),
	-- Clients may call it only if `accept` is true, and their account has the `role`, if one is given.
	rpc: (name: string, fields: FieldTypes, options: { accept: boolean?, per_second: number?, role: string? }?) -> (),
	-- A letter, a question, an answer, a publication or a message to an entity. Without fields, `name` is
	-- a compiled message's full name, such as "ships.Payment", which then goes by its short one.
	message: (name: string, fields: FieldTypes?) -> (),
	-- The table in assets/tables/NAME.csv, with a column for each field.
	table: (
		name: string,
		fields: FieldTypes,
		options: { key: string?, refers: { [string]: string }?, sent_to_clients: boolean? }?
	) -> (),
}

-- The data tables that this world's plugins use. Rows are copies.
declare tables: {
	get: (table: string, key: string | number) -> Fields?,
	count: (table: string) -> number,
	rows: (table: string, first: number?, last: number?) -> { Fields },
}

-- Handlers, registered at the top level, one for each event.
declare on: {
	start: (handler: () -> ()) -> (),
	tick: (handler: (seconds: number) -> ()) -> (),
	join: (handler: (player: Id, cause: JoinCause) -> ()) -> (),
	leave: (handler: (player: Id, crosses: boolean) -> ()) -> (),
	arrive: (handler: (entity: Id, reached: boolean) -> ()) -> (),
	-- These three return the reason for a veto, or nothing to allow.
	move: (handler: (entity: Id) -> ...string?) -> (),
	portal: (handler: (player: Id, portal: { name: string, dest_map: string }) -> ...string?) -> (),
	logout: (handler: (player: Id) -> ...string?) -> (),
	timer: (name: string, handler: (name: string) -> ()) -> (),
	other_timers: (handler: (name: string) -> ()) -> (),
	call: (rpc: string, handler: (player: Id, fields: Fields) -> ()) -> (),
	-- Also for NAME:ANYTHING. The world's own alarms have no owner.
	alarm: (name: string, handler: (name: string, owner: Id?) -> ()) -> (),
	letter: (message: string, handler: (reader: Id, fields: Fields, envelope: Envelope) -> ()) -> (),
	-- From `ghosts.send`, a script's or a compiled plugin's.
	message: (message: string, handler: (entity: Id, fields: Fields) -> ()) -> (),
	answer: (question: string, answer: string, handler: (asker: Id, fields: Fields?, from: Address, problem: string?) -> ()) -> (),
	watched: (message: string, handler: (watchers: { Id }, fields: Fields?, from: Address) -> ()) -> (),
	-- These two are for an actor's script. What they change is undone.
	question: (question: string, answer: string, handler: (fields: Fields) -> Fields) -> (),
	publish: (message: string, handler: () -> Fields?) -> (),
}

declare world: {
	exists: (entity: Id) -> boolean,
	is_player: (entity: Id) -> boolean,
	has_role: (player: Id, role: string) -> boolean,
	get: (entity: Id, component: string) -> Fields?,
	-- Fields that are left out keep their values.
	set: (entity: Id, component: string, fields: Fields) -> (),
	remove: (entity: Id, component: string) -> (),
	-- Returns the entity that has this key, and whether it is new.
	spawn: (key: string, components: { [string]: Fields }) -> (Id, boolean),
	spawned: () -> { [string]: Id },
	despawn: (entity: Id) -> (),
	move: (entity: Id, goal: Point) -> (),
	stop: (entity: Id) -> (),
	teleport: (entity: Id, to: Destination) -> (),
	-- All of them go, or none.
	teleport_group: (players: { Id }, to: Destination) -> (),
	-- Makes it a player's follower. `nil` sets it free.
	follow: (entity: Id, player: Id?) -> (),
	followers: (player: Id) -> { Id },
	leader: (entity: Id) -> Id?,
	players: () -> { Id },
	all: (component: string) -> { Id },
	-- Nearest first.
	nearby: (centre: Point, radius: number, having: string?) -> { Id },
	map: () -> MapInfo,
	objects: (class: string?) -> { MapObject },
	is_free: (point: Point) -> boolean,
	-- These two ask about solids, walls and `Blocks`.
	is_clear: (from: Point, to: Point) -> boolean,
	ray: (from: Point, to: Point) -> Hit?,
	-- It also hits each `Hitbox` but the shooter's. In `on.call`, one with a `Rewind` is where the caller saw it.
	shot: (from: Point, to: Point, shooter: Id?) -> Hit?,
	tick: () -> number,
}

-- What is across a region's borders. A world that is no region has no ghosts.
declare ghosts: {
	-- Nearest first.
	nearby: (centre: Point, radius: number, having: string?) -> { Id },
	find: (entity: Id) -> { position: Point?, yaw: number, is_player: boolean, owner: Id? }?,
	-- A replicated component, whatever its audience.
	get: (entity: Id, component: string) -> Fields?,
	-- To an entity of this world, or one that has a ghost here. It comes at most once.
	send: (entity: Id, message: string, fields: Fields) -> (),
}

declare rpc: {
	send: (player: Id, rpc: string, fields: Fields) -> (),
	-- Sent once this tick is saved.
	send_durable: (player: Id, rpc: string, fields: Fields) -> (),
	send_viewers: (entity: Id, rpc: string, fields: Fields) -> (),
	send_near: (point: Point, rpc: string, fields: Fields) -> (),
	-- On a map in regions: to all of them in `on.call`, and otherwise to this one.
	send_all: (rpc: string, fields: Fields) -> (),
	-- In `on.call`: tells the caller why nothing was done.
	refuse: (reason: string) -> (),
}

-- Values that outlast versions and reloads. Each world has its own.
declare saved: {
	get: (key: string) -> any,
	-- `nil` deletes the value.
	set: (key: string, value: any) -> (),
	keys: () -> { string },
}

-- Saved countdowns, in the world's time.
declare timer: {
	after: (name: string, seconds: number) -> (),
	-- A timer that is running keeps its time left.
	every: (name: string, seconds: number) -> (),
	cancel: (name: string) -> (),
	left: (name: string) -> number?,
}

-- Letters, which arrive exactly once. One that cannot be sent fails the handler.
declare mail: {
	-- `from` is a player, or `actor.entity()`.
	send: (from: Id, to: Addressee, message: string, fields: Fields) -> (),
	send_from_server: (to: Addressee, message: string, fields: Fields) -> (),
	-- These three are for the letter that `on.letter` was given.
	reply: (message: string, fields: Fields) -> (),
	send_back: () -> (),
	defer: (seconds: number) -> (),
}

declare actor: {
	at: (kind: string, key: string | number) -> Address,
	-- For a name that a player typed, in any letter case.
	named: (kind: string, name: string) -> Address,
	ask: (asker: Id, whom: Address, question: string, fields: Fields) -> (),
	-- Replaces the actors whose `message` the entity follows.
	watch: (watcher: Id, message: string, actors: { Address }) -> (),
	-- These three are for an actor's script.
	address: () -> Address,
	entity: () -> Id,
	delete: () -> (),
}

-- The time of day, in UTC.
declare clock: {
	-- The seconds since the start of 1970, and the whole days.
	now: () -> number,
	day: () -> number,
}

-- Saved times on the clock. Without an owner, they are the world's.
declare alarm: {
	set: (name: string, time: number, owner: Id?) -> (),
	cancel: (name: string, owner: Id?) -> (),
	get: (name: string, owner: Id?) -> number?,
}
