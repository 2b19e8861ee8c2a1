// The types of the public API that are not classes.

/**
 * @typedef {"unspecified" | "logged_out" | "displaced" | "kicked" | "protocol_version"
 *   | "protocol_violation" | "bad_token" | "bad_ticket" | "timed_out" | "too_slow" | "flooding"
 *   | "character_refused" | "try_again" | "shutting_down" | "lost" | "login_ended"} CloseReason
 */

/**
 * @typedef {"unspecified" | "protocol_version" | "out_of_order" | "bad_account_name" | "bad_password"
 *   | "account_taken" | "wrong_credentials" | "too_many_attempts" | "bad_character_name"
 *   | "character_name_taken" | "too_many_characters" | "creation_too_large" | "no_such_character"
 *   | "character_in_world" | "no_game_gateway" | "try_again" | "banned" | "accounts_unavailable"
 *   | "no_registration" | "no_guests" | "too_many_accounts" | "bad_identity_token" | "bad_reset_code"
 *   | "no_password" | "not_a_guest" | "signed_out" | "export_too_large"} Refusal
 */

/** @typedef {"refused" | "unknown" | "no_reply" | "elsewhere" | "superseded"} CallFailure */

/** @typedef {"webtransport" | "websocket"} Transport */

/**
 * @typedef {object} Options
 * @property {Transport | "auto"} [transport] By default WebTransport, and a WebSocket where that fails.
 * @property {boolean} [resume] Whether a client resumes when its link drops. On by default.
 * @property {boolean} [predict] Whether the own character answers to a move before the server has. On by default.
 */

/**
 * @typedef {object} NamedAccount
 * @property {string} account
 * @property {string} password
 * @property {boolean} [register] Creates the account if it is missing.
 * @property {Uint8Array} [creation] The game's own choices, for a character that has to be created.
 */

/**
 * @typedef {object} GuestAccount
 * @property {true} guest
 * @property {string | null} [key] That of an earlier guest, to return to its account.
 * @property {(key: string) => void} [onKey] Is given a new guest's key, which is a secret.
 * @property {Uint8Array} [creation] The game's own choices, for a character that has to be created.
 */

/**
 * @typedef {object} TokenAccount
 * @property {string} token A JWT from the studio's identity provider.
 * @property {Uint8Array} [creation] The game's own choices, for a character that has to be created.
 */

/** @typedef {NamedAccount | GuestAccount | TokenAccount} Account */

/**
 * @typedef {object} Character
 * @property {string} id Also the id of its entity in a view.
 * @property {string} name
 * @property {Uint8Array} summary What the game saved for this list, such as a level.
 */

/**
 * A place, or a direction along the ground. One tile is one unit, and so is a metre. Only a 3D map heeds `y`.
 * @typedef {{ x: number, y?: number, z: number }} Point
 */

/** @typedef {{ x: number, y: number, z: number }} Point3 */

/**
 * A place, with `y` as height, and a heading in radians from the x axis towards the z axis.
 * `orientation` and `flying` are there only if the entity has them.
 * @typedef {{ x: number, y: number, z: number, yaw: number, orientation?: Quaternion, flying?: boolean }} Pose
 */

/** @typedef {{ x: number, y: number, z: number, w: number }} Quaternion */

/**
 * A protobuf message, with fields as in its .proto file.
 * @typedef {Record<string, any>} Value
 */

/**
 * @typedef {object} Grid
 * @property {number | null} width In tiles, or null on an open plane.
 * @property {number | null} height
 * @property {(i: number, j: number) => boolean} isBlocked Every tile that is outside the map or not known is.
 * @property {(i: number, j: number) => boolean} isKnown Of a map in regions, a client has only the tiles near it.
 * @property {(point: Point) => boolean} isFree Whether an entity may stand there.
 */

/**
 * A convex piece of floor, and the triangles that give its height.
 * @typedef {{ corners: Point3[], surface: Point3[][] }} MeshPolygon
 */

/** @typedef {{ from: Point3, to: Point3, bothWays: boolean }} Link A jump or a ladder. */

/**
 * Where a walker may be on a 3D map.
 * @typedef {object} Mesh
 * @property {readonly MeshPolygon[]} polygons
 * @property {readonly Link[]} links
 * @property {(point: Point) => boolean} isFree Whether an entity may stand there.
 * @property {(point: Point) => Point3 | null} snap Where a walk to that point would end.
 */

/**
 * On a 3D map it is a box, with `rise` as its extent along y.
 * @typedef {{ x: number, z: number, width: number, height: number, y?: number, rise?: number }} Area
 */

/** @typedef {Area & { destMap: string }} Portal */

/**
 * @typedef {object} FieldInfo
 * @property {string} name
 * @property {string} type A protobuf scalar's name, or `enum`, `message` or `map`.
 * @property {boolean} repeated
 * @property {string[]} [values] An enum's names.
 */

/** @typedef {{ name: string, fields: FieldInfo[] }} ComponentInfo */

/**
 * @typedef {object} RpcInfo
 * @property {string} name
 * @property {FieldInfo[]} fields
 * @property {boolean} accepted Whether clients may call it.
 * @property {boolean} unreliable
 * @property {number} channel Reliable calls keep their order within a channel.
 * @property {string | null} reply The name of its reply, if it has one.
 */

/**
 * What a world's plugins replicate and call, by short name.
 * @typedef {object} Schema
 * @property {readonly ComponentInfo[]} components
 * @property {readonly RpcInfo[]} rpcs
 * @property {(name: string) => Value} template A component or RPC with every field at its default.
 */

/**
 * @typedef {object} Entity
 * @property {string} id Its lasting id.
 * @property {Readonly<Record<string, Value | undefined>>} components By short name.
 * @property {Pose | null} pose Where it is at the view's tick, if it has a position.
 * @property {(tick: number) => Pose | null} poseAt Where it is at a moment between ticks.
 * @property {readonly Point[]} waypoints What the server shared of the path that it walks.
 */

/**
 * What one character sees of one world.
 * @typedef {object} View
 * @property {string} world
 * @property {string} map
 * @property {string} me The id of the own character.
 * @property {number} tick The latest that the client has heard of.
 * @property {number} tickHz
 * @property {number} speed That of the own character when it entered, in tiles a second.
 * @property {Grid} grid The map's walls. On a 3D map, this is the open plane.
 * @property {Mesh | null} mesh The floors of a 3D map.
 * @property {Grid | Mesh} terrain The grid or the mesh, and over it the `Blocks` of every entity in view.
 * @property {readonly Portal[]} portals
 * @property {Schema} schema
 * @property {ReadonlyMap<string, readonly Value[]>} tables The rows of each data table that has arrived.
 * @property {ReadonlyMap<string, Entity>} entities
 * @property {(id: string | number) => Entity | undefined} entity
 * @property {() => Value} toJSON As the terminal client prints it.
 */

/**
 * What became of a call. `unknown` means that the world or the connection was lost, and that it ran at
 * most once. `sent` is all that is known of an unreliable one.
 * @typedef {{ status: "applied" | "unknown" | "sent" }
 *   | { status: "replied", reply: Value }
 *   | { status: "refused", message: string }} Outcome
 */

/**
 * An entity that the client is the primary of, or is offered.
 * @typedef {object} Grant
 * @property {string} entity
 * @property {number} term When it changes, the client's own values do not stand: go on from those in the view.
 * @property {readonly string[]} components What the client may write.
 */

/**
 * New values for one entity, by component name. The server takes all of them, or none.
 * @typedef {{ grant: Grant, values: Record<string, Value> }} Update
 */

/**
 * The state of a lockstep match. It must come out the same on every machine.
 * @typedef {object} Simulation
 * @property {(frame: number, operations: readonly Operation[]) => void} step Runs a frame. Inputs are any bytes that players sent.
 * @property {() => Uint8Array} save All of the state, in at most 1 MiB. Equal states must give equal bytes.
 * @property {() => bigint | number} [hash] A cheaper one than that of `save`, of up to 64 bits.
 */

/**
 * One thing that happens in a frame. Joins and leaves come first, and then inputs by seat.
 * @typedef {{ kind: "join", seat: number, character: string, data: Uint8Array }
 *   | { kind: "leave", seat: number }
 *   | { kind: "input", seat: number, data: Uint8Array }} Operation
 */

/**
 * What the follower of a lockstep match has just done or learned. Its state already reflects it.
 * @typedef {{ kind: "ran", frame: number, hash: bigint }
 *   | { kind: "resynced" | "ended", frame: number, cause: string }
 *   | { kind: "desync", frame: number, odd: string[], outvoted: boolean }
 *   | { kind: "no_match" | "failed", reason: string }} Step
 */

/**
 * @typedef {object} Events
 * @property {{ world: string, map: string }} entered A fresh view. The old one's entities are gone.
 * @property {{}} left The character is saved and out of the world.
 * @property {{}} terrain The view has new objects for `grid`, `mesh` and `terrain`, with another part of a large map.
 * @property {{}} schema A plugin has come or gone.
 * @property {{ name: string, rows: readonly Value[] }} table A data table has arrived, or has a new version.
 * @property {{ entity: string, tick: number }} spawned
 * @property {{ entity: string, tick: number }} despawned
 * @property {{ entity: string, tick: number }} moved An entity has a new pose or course.
 * @property {{ entity: string, name: string, value: Value, tick: number }} changed A component is new, or has a new value.
 * @property {{ entity: string, name: string, tick: number }} removed A component was removed or hidden.
 * @property {{ name: string, value: Value, entity: string | null, tick: number }} rpc The world calls.
 * @property {{ name: string, message: string }} refused A call or a move was refused.
 * @property {{ kind: "unspecified" | "movement" | "teleport" | "logout" | "schema", message: string }} problem
 * @property {{ message: string }} waiting The world is not running just now.
 * @property {{}} resuming The link is down.
 * @property {{}} resumed The link is back, or has moved to another gateway; or a wait at a border is over.
 * @property {{ text: string }} announcement An operator speaks to every player.
 * @property {{ url: string }} host_changed The game has moved to another player's host, where players now sign in.
 * @property {{ reason: CloseReason, message: string }} closed Always the last event.
 */

/**
 * Counts run from entering, across resumes. Bytes are those of frames and datagrams.
 * @typedef {object} Stats
 * @property {Transport} transport That of the latest connection.
 * @property {number} roundTripMs To the game gateway.
 * @property {number} bytesSent
 * @property {number} bytesReceived
 * @property {number} bytesSentPerSecond
 * @property {number} bytesReceivedPerSecond
 * @property {number} statePackets
 * @property {number} resumes
 */

export {};

/**
 * Another character. Only friends and fellow members are told `online` and `map`.
 * @typedef {{ id: number, name: string, online: boolean, map: string }} Contact
 */

/**
 * The value of the RPC `ChatLine`.
 * @typedef {{ scope: "WHISPER" | "PARTY" | "GUILD", from: number, name: string, text: string }} ChatLine
 */

/** @typedef {{ members: Contact[], leader: number, invited_by: Contact[] }} PartyStatus */

/**
 * @typedef {object} GuildStatus
 * @property {string} name Empty outside a guild.
 * @property {string} rank
 * @property {boolean} officer Whether that rank may invite, and kick and rank those below it.
 * @property {{ guild: string, from: Contact }[]} invitations
 */

/** @typedef {{ members: { contact: Contact, rank: string }[], ranks: string[], open: boolean }} GuildRoster */

/** @typedef {{ friends: Contact[], incoming: Contact[], outgoing: Contact[], blocked: Contact[] }} FriendsStatus */

/**
 * @typedef {object} QueueStatus
 * @property {"IDLE" | "GATHERING" | "WAITING" | "FOUND" | "TRAVELLING" | "PLAYING"} stage
 * @property {string} queue
 * @property {number} team From 0, in the last three stages.
 * @property {string} problem Why the last ticket ended without a match, or why this one is back in the queue.
 */
