export { Connector } from "./connector.js";
export { CallFailed, Closed, LoginRefused, Unreachable } from "./errors.js";
export { FloorPlan } from "./floor-plan.js";
export * from "./types.js";

/** @typedef {import("./client.js").Client} Client */
/** @typedef {import("./login.js").Login} Login */
/**
 * @template {import("./types.js").Simulation} S
 * @typedef {import("./lockstep/follower.js").Follower<S>} Follower
 */
/**
 * @template M
 * @typedef {import("./typed.js").TypedClient<M>} TypedClient
 */
