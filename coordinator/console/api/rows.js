// The fields that the console reads. /admin/openapi.json describes them all.

/**
 * @typedef {object} ClusterNode
 * @property {string} id
 * @property {"login" | "game" | "space" | "appmgr" | "dbmgr"} role
 * @property {number} load
 * @property {number | null} utilisation
 * @property {boolean} draining
 * @property {boolean} failing
 * @property {string | null} url
 */

/**
 * @typedef {object} World
 * @property {string} id
 * @property {string} map
 * @property {string | null} region
 * @property {number | null} region_size
 * @property {string} space
 * @property {number} epoch
 * @property {number} players
 * @property {number} overruns
 * @property {number} tick_hz
 * @property {number} micros_per_tick
 * @property {number} commit_age_ms
 * @property {number} last_commit_ms
 */

/** @typedef {{ kind: string, key: string, world: string, space: string, asleep: boolean }} Actor */
/** @typedef {{ state: Record<string, unknown>, omitted: string[] }} ActorState */
/** @typedef {{ id: string, letter: string, from: string | null, to: string, sent_at: number, problem: string, value: object | null }} DeadLetter */

/**
 * @typedef {object} Layout
 * @property {{ width: number, height: number, blocked: string } | null} grid
 * @property {[number, number, number][][]} floors
 * @property {{ x: number, z: number, width: number, height: number, dest_map: string }[]} portals
 */

/**
 * @typedef {object} Entity
 * @property {string} id
 * @property {string | null} name
 * @property {boolean} character
 * @property {number | null} x
 * @property {number | null} y
 * @property {number | null} z
 * @property {number | null} yaw
 * @property {string[]} components
 */

/**
 * @typedef {object} Plugin
 * @property {string} world
 * @property {string} name
 * @property {string} version
 * @property {boolean} running
 * @property {number} micros_per_tick
 * @property {string | null} problem
 * @property {string | null} last_failure
 */

/**
 * @typedef {object} StoredCharacter
 * @property {string} name
 * @property {string} id
 * @property {string} account
 * @property {string | null} world
 * @property {string | null} map
 * @property {Record<string, unknown>} components
 * @property {{ name: string, problem: string }[]} undecoded
 * @property {Follower[]} followers
 * @property {Letter[]} letters
 * @property {Letter[]} sent_letters
 * @property {(Letter & { outgoing: boolean })[]} dead_letters
 * @property {(Decoded & { key: string, to: string, granted_at: number })[]} grants
 * @property {Record<string, Decoded>} storage
 * @property {{ board: string, score: number | bigint }[]} scores
 */

/** @typedef {{ id: string, components: Record<string, unknown>, undecoded: { name: string, problem: string }[] }} Follower */
/** @typedef {{ moved_at: number, world: string, name: string, players: number, from: string, to: string, cause: string, why: string }} Move */
/** @typedef {{ kind: string, value: object | null }} Decoded */
/** @typedef {Decoded & { id: string, correspondent: string | null, actor: string | null, returned: string | null, granted: boolean, sent_at: number }} Letter */
/** @typedef {{ name: string, type: string, repeated: boolean, values: string[] }} FieldSchema */
/** @typedef {{ letter: string, fields: FieldSchema[] }} LetterSchema */
/** @typedef {{ account: string, name: string, guest: boolean, external_id: string | null, roles: string[], ban: string | null, character_names: string[] }} Account */
/** @typedef {{ name: string, read_only: boolean, added_at: number | null }} Operator */
/** @typedef {{ id: string, asked_at: number, operator: string, action: string, details: object, status: number | null }} AuditEntry */
/** @typedef {{ id: string, components: Record<string, unknown>, omitted: string[] }} Components */
/** @typedef {{ name: string, account: string, world: string | null, game: string | null, online: boolean }} Player */
/** @typedef {Player & { character: string | null, map: string | null, ban: string | null, playing: string | null }} Trace */
/** @typedef {{ account: string, name: string, reason: string }} Ban */
/** @typedef {{ name: string, version: string, stored: boolean, needs: string[] }} CatalogPlugin */
/** @typedef {{ version: number, in_use: boolean, source: string | null }} Script */
/** @typedef {{ name: string, map: string | null, world: string | null, enabled: boolean, version: number | null, problem: string | null }} Choice */
/** @typedef {{ world?: string, map?: string }} Scope Neither means everywhere. */

export {};
