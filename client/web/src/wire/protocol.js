// The messages of `shared/protocol/proto/{login,game,world}.proto`, which document them.

import { message } from "../protobuf/message.js";

/** @import { CloseReason, Refusal } from "../types.js" */

export const PROTOCOL_VERSION = 2;
export const LANES = 8;
/** The lane of logins, and of everything that gives a view its structure. */
export const MAIN_LANE = 0;
/** The lane of values too large for a state packet. */
export const BULK_LANE = 7;
export const CHANNELS = 6;

/**
 * By number.
 * @type {CloseReason[]}
 */
export const CLOSE_REASONS = [
  "unspecified",
  "logged_out",
  "displaced",
  "kicked",
  "protocol_version",
  "protocol_violation",
  "bad_token",
  "bad_ticket",
  "timed_out",
  "too_slow",
  "flooding",
  "character_refused",
  "try_again",
  "shutting_down",
  "lost",
  "login_ended",
];

/**
 * By number.
 * @type {Refusal[]}
 */
export const REFUSALS = [
  "unspecified",
  "protocol_version",
  "out_of_order",
  "bad_account_name",
  "bad_password",
  "account_taken",
  "wrong_credentials",
  "too_many_attempts",
  "bad_character_name",
  "character_name_taken",
  "too_many_characters",
  "creation_too_large",
  "no_such_character",
  "character_in_world",
  "no_game_gateway",
  "try_again",
  "banned",
  "accounts_unavailable",
  "no_registration",
  "no_guests",
  "too_many_accounts",
  "bad_identity_token",
  "bad_reset_code",
  "no_password",
  "not_a_guest",
  "signed_out",
  "export_too_large",
];

/** By number. */
export const PROBLEM_KINDS = /** @type {const} */ (["unspecified", "movement", "teleport", "logout"]);

const Empty = message({});
const Credentials = message({ account: [1, "string"], password: [2, "string"] });
const IdentityToken = message({ jwt: [1, "string"] });
const CharacterChoice = message({ character: [1, "uint64"] });
const Character = message({ id: [1, "uint64"], name: [2, "string"], summary: [3, "bytes"] });

/** @typedef {{ address: string, certificate_hashes: Uint8Array[], websocket: string }} Gateway */
/** @typedef {{ ticket: Uint8Array, grace_ms: number, standby?: Gateway, hosts: Gateway[], host_url: string }} Welcome */
const Gateway = message({
  address: [1, "string"],
  certificate_hashes: [2, "bytes", "repeated"],
  websocket: [3, "string"],
});

export const Request = message({
  hello: [1, message({ protocol_version: [1, "uint32"] }), "oneof"],
  register: [2, Credentials, "oneof"],
  sign_in: [3, Credentials, "oneof"],
  guest: [4, message({ key: [1, "bytes"] }), "oneof"],
  list: [5, Empty, "oneof"],
  create: [6, message({ name: [1, "string"], creation: [2, "bytes"] }), "oneof"],
  delete: [7, CharacterChoice, "oneof"],
  select: [8, CharacterChoice, "oneof"],
  token: [9, IdentityToken, "oneof"],
  reset_password: [10, message({ code: [1, "string"], password: [2, "string"] }), "oneof"],
  change_password: [11, message({ current: [1, "string"], password: [2, "string"], keep_login: [3, "uint64"] }), "oneof"],
  upgrade: [12, message({ credentials: [1, Credentials, "oneof"], token: [2, IdentityToken, "oneof"] }), "oneof"],
  export: [13, Empty, "oneof"],
  erase: [14, message({ password: [1, "string"] }), "oneof"],
});

const Selected = message({ token: [1, "bytes"], game: [2, Gateway], alternatives: [3, Gateway, "repeated"], login: [4, "uint64"] });

export const Reply = message({
  refused: [1, message({ reason: [1, "int32"], message: [2, "string"] }), "oneof"],
  done: [2, Empty, "oneof"],
  signed_in: [3, message({ account: [1, "uint64"], guest_key: [2, "bytes"], name: [3, "string"] }), "oneof"],
  characters: [4, message({ characters: [1, Character, "repeated"] }), "oneof"],
  created: [5, Character, "oneof"],
  selected: [6, Selected, "oneof"],
  exported: [7, message({ json: [1, "string"] }), "oneof"],
});

const Hello = message({
  protocol_version: [1, "uint32"],
  token: [2, "bytes", "oneof"],
  ticket: [3, "bytes", "oneof"],
  attempt: [4, "uint32"],
});

export const ToGame = message({
  hello: [1, Hello, "oneof"],
  world: [2, "bytes", "oneof"],
  ping: [3, "uint32", "oneof"],
});

const Welcome = message({
  ticket: [1, "bytes"],
  grace_ms: [2, "uint32"],
  standby: [3, Gateway],
  hosts: [4, Gateway, "repeated"],
  host_url: [5, "string"],
});

/**
 * @typedef {object} GameFrame
 * @property {Welcome} [welcome]
 * @property {Uint8Array} [world]
 * @property {{ message: string }} [waiting]
 * @property {{ games: Gateway[] }} [relocate]
 * @property {{ text: string }} [announcement]
 * @property {number} [pong]
 */
export const FromGame = message({
  welcome: [1, Welcome, "oneof"],
  world: [2, "bytes", "oneof"],
  waiting: [3, message({ message: [1, "string"] }), "oneof"],
  relocate: [4, message({ games: [1, Gateway, "repeated"] }), "oneof"],
  announcement: [5, message({ text: [1, "string"] }), "oneof"],
  pong: [6, "uint32", "oneof"],
});

const Ack = message({ packet: [1, "uint64"], earlier: [2, "fixed64"], frames: [3, "uint64"], bulk_frames: [4, "uint64"] });
const Call = message({ rpc: [1, "uint32"], payload: [2, "bytes"], number: [3, "uint64"], seen_tick: [4, "uint64"] });

export const ToWorld = message({
  view: [1, "uint32"],
  ack: [2, Ack],
  calls: [3, Call, "repeated"],
  log_out: [4, "bool"],
  wants_mesh: [21, "bool"],
  wants_chunks: [22, "uint32", "repeated"],
});

const Portal = message({
  x: [1, "float"],
  z: [2, "float"],
  width: [3, "float"],
  height: [4, "float"],
  dest_map: [5, "string"],
  y: [6, "float"],
  rise: [7, "float"],
});

export const NavMesh = message({
  vertices: [1, "sint32", "repeated"],
  corner_counts: [2, "uint32", "repeated"],
  corners: [3, "uint32", "repeated"],
  triangle_counts: [4, "uint32", "repeated"],
  triangles: [5, "sint32", "repeated"],
  links: [6, "sint32", "repeated"],
  both_ways: [7, "bool", "repeated"],
  agent_radius: [8, "float"],
  agent_height: [9, "float"],
});

/**
 * @typedef {{ hash: Uint8Array, x: number, z: number, side: number, columns: number, rows: number, reach: number,
 *   width: number, height: number }} ChunkLayout
 */
const ChunkLayout = message({
  hash: [1, "bytes"],
  x: [2, "sint32"],
  z: [3, "sint32"],
  side: [4, "uint32"],
  columns: [5, "uint32"],
  rows: [6, "uint32"],
  reach: [7, "uint32"],
  width: [8, "uint32"],
  height: [9, "uint32"],
});

/**
 * @typedef {{ index: number, blocked: Uint8Array, mesh: Uint8Array, vertex_ids: number[], polygon_ids: number[],
 *   link_ids: number[] }} TerrainChunk
 */
const TerrainChunk = message({
  index: [1, "uint32"],
  blocked: [2, "bytes"],
  mesh: [3, "bytes"],
  vertex_ids: [4, "uint32", "repeated"],
  polygon_ids: [5, "uint32", "repeated"],
  link_ids: [6, "uint32", "repeated"],
});

/**
 * @typedef {object} Entered
 * @property {number | bigint} world
 * @property {string} map
 * @property {number | bigint} me
 * @property {number} tick_hz
 * @property {{ width: number, height: number, blocked: Uint8Array }} [grid]
 * @property {{ x: number, z: number, width: number, height: number, y: number, rise: number, dest_map: string }[]} portals
 * @property {ChunkLayout} [chunks]
 * @property {number} x
 * @property {number} z
 * @property {number} speed
 * @property {boolean} teleported
 * @property {string} teleport_failure
 * @property {Uint8Array} mesh_hash
 * @property {number | undefined} former_tick
 */
const Entered = message({
  world: [1, "uint64"],
  map: [2, "string"],
  me: [3, "uint64"],
  tick_hz: [4, "uint32"],
  grid: [5, message({ width: [1, "uint32"], height: [2, "uint32"], blocked: [3, "bytes"] })],
  portals: [6, Portal, "repeated"],
  speed: [7, "float"],
  teleported: [8, "bool"],
  teleport_failure: [9, "string"],
  mesh_hash: [10, "bytes"],
  former_tick: [11, "uint64", "optional"],
  chunks: [22, ChunkLayout],
  x: [23, "float"],
  z: [24, "float"],
});

/** @typedef {{ number: number, bits: number, min: number, max: number }} PackedField */
const PackedField = message({ number: [1, "uint32"], bits: [2, "uint32"], min: [3, "float"], max: [4, "float"] });

/** @typedef {{ id: number, name: string, packed: PackedField[] }} ComponentType */
const ComponentType = message({ id: [1, "uint32"], name: [2, "string"], packed: [3, PackedField, "repeated"] });

/**
 * @typedef {{ id: number, name: string, accepted: boolean, unreliable: boolean, channel: number,
 *   reply: string, world_bound: boolean }} RpcType
 */
const RpcType = message({
  id: [1, "uint32"],
  name: [2, "string"],
  accepted: [3, "bool"],
  unreliable: [4, "bool"],
  channel: [5, "uint32"],
  reply: [6, "string"],
  world_bound: [7, "bool"],
});

/** @typedef {{ descriptors: Uint8Array, components: ComponentType[], rpcs: RpcType[] }} ListedSchema */
const Schema = message({
  descriptors: [1, "bytes"],
  components: [2, ComponentType, "repeated"],
  rpcs: [3, RpcType, "repeated"],
});

/** @typedef {{ name: string, row_type: string, descriptors: Uint8Array, rows: Uint8Array[] }} SentTable */
const Table = message({
  name: [1, "string"],
  row_type: [2, "string"],
  descriptors: [3, "bytes"],
  rows: [4, "bytes", "repeated"],
});

/** @typedef {{ rpc: number, payload: Uint8Array, entity: number | bigint }} WorldRpc */
export const Rpc = message({ rpc: [1, "uint32"], payload: [2, "bytes"], entity: [3, "uint64"] });

/** @typedef {{ channel: number, number: number, refusal?: string, reply?: Uint8Array }} Verdict */
const Outcome = message({
  channel: [1, "uint32"],
  number: [2, "uint64"],
  refusal: [3, "string", "optional"],
  reply: [4, "bytes", "optional"],
});

/** @typedef {{ slot: number, component: number, age: number | bigint, deltas: Uint8Array[] }} Patch */
const Patch = message({
  slot: [1, "uint32"],
  component: [2, "uint32"],
  age: [3, "uint64"],
  deltas: [4, "bytes", "repeated"],
});

/**
 * @typedef {object} WorldFrame
 * @property {number} view
 * @property {number} tick
 * @property {number} lane
 * @property {number[]} after
 * @property {Entered} [entered]
 * @property {ListedSchema} [schema]
 * @property {number[]} despawns
 * @property {{ slot: number, id: number | bigint }[]} spawns
 * @property {Uint8Array} state
 * @property {WorldRpc[]} rpcs
 * @property {Verdict[]} outcomes
 * @property {{ kind: number, message: string }[]} problems
 * @property {boolean} left
 * @property {boolean} moving
 * @property {boolean} crossing
 * @property {boolean} caught_up
 * @property {Patch[]} patches
 * @property {SentTable[]} tables
 * @property {Uint8Array} mesh
 * @property {TerrainChunk[]} chunks
 */
export const FromWorld = message({
  view: [1, "uint32"],
  tick: [2, "uint64"],
  lane: [3, "uint32"],
  after: [4, "uint64", "repeated"],
  entered: [5, Entered],
  schema: [6, Schema],
  despawns: [7, "uint32", "repeated"],
  spawns: [8, message({ slot: [1, "uint32"], id: [2, "uint64"] }), "repeated"],
  state: [9, "bytes"],
  rpcs: [10, Rpc, "repeated"],
  outcomes: [11, Outcome, "repeated"],
  problems: [12, message({ kind: [1, "int32"], message: [2, "string"] }), "repeated"],
  left: [13, "bool"],
  moving: [14, "bool"],
  patches: [15, Patch, "repeated"],
  crossing: [16, "bool"],
  caught_up: [17, "bool"],
  tables: [20, Table, "repeated"],
  mesh: [21, "bytes"],
  chunks: [22, TerrainChunk, "repeated"],
});
