// What a mesh is made from: its wire form, whole or in chunks.

import { WireError } from "../errors.js";
import { NavMesh } from "../wire/protocol.js";

/** @import { Link, Point3 } from "../types.js" */
/** @import { TerrainChunk } from "../wire/protocol.js" */

/** @typedef {{ ring: number[], surface: Point3[][] }} PolygonData `ring` has the ids of its vertices. */
/**
 * @typedef {{ vertices: Map<number, Point3>, polygons: PolygonData[], links: Link[], agentRadius: number,
 *   agentHeight: number }} MeshData
 */

const STEPS_A_METRE = 64;

export const damaged = () => new WireError("the navigation mesh is damaged");

/**
 * @param {Uint8Array} bytes An `evershard.world.NavMesh`.
 * @returns {MeshData}
 */
export function readMesh(bytes) {
  const mesh = NavMesh.decode(bytes);
  const [vertices, detail, ends] = [mesh.vertices, mesh.triangles, mesh.links].map(pointsOf);
  const polygons = [];
  let [cornersRead, detailRead] = [0, 0];
  for (const [index, count] of mesh.corner_counts.entries()) {
    /** @type {number[]} */
    const ring = mesh.corners.slice(cornersRead, (cornersRead += count));
    const own = detail.slice(detailRead, (detailRead += 3 * mesh.triangle_counts[index]));
    if (!(cornersRead <= mesh.corners.length && detailRead <= detail.length) || ring.some((it) => !vertices[it])) throw damaged();
    polygons.push({ ring, surface: groupsOf(3, own) });
  }
  if (ends.length !== 2 * mesh.both_ways.length) throw damaged();
  return {
    vertices: new Map(vertices.entries()),
    polygons,
    links: groupsOf(2, ends).map(([from, to], index) => ({ from, to, bothWays: mesh.both_ways[index] })),
    agentRadius: Math.fround(mesh.agent_radius),
    agentHeight: Math.fround(mesh.agent_height),
  };
}

/**
 * Polygons and links keep the whole mesh's order, so steps and routes break ties as the server's do.
 * @param {TerrainChunk[]} chunks At least one.
 * @returns {MeshData}
 */
export function joinMeshes(chunks) {
  const parts = chunks.map(({ mesh }) => readMesh(mesh));
  const [vertices, polygons, links] = [new Map(), new Map(), new Map()];
  for (const [index, part] of parts.entries()) {
    const { vertex_ids: vertexIds, polygon_ids: polygonIds, link_ids: linkIds } = chunks[index];
    if (vertexIds.length !== part.vertices.size || polygonIds.length !== part.polygons.length || linkIds.length !== part.links.length) {
      throw damaged();
    }
    part.vertices.forEach((vertex, at) => vertices.set(vertexIds[at], vertex));
    part.polygons.forEach(({ ring, surface }, at) => polygons.set(polygonIds[at], { ring: ring.map((it) => vertexIds[it]), surface }));
    part.links.forEach((link, at) => links.set(linkIds[at], link));
  }
  return { ...parts[0], vertices, polygons: inOrder(polygons), links: inOrder(links) };
}

/** @type {<T>(byId: Map<number, T>) => T[]} */
const inOrder = (byId) => [...byId].sort(([one], [other]) => one - other).map(([, item]) => item);

/**
 * @param {number[]} steps Each point as three differences from the one before.
 * @returns {Point3[]}
 */
function pointsOf(steps) {
  if (steps.length % 3 !== 0) throw damaged();
  let [x, y, z] = [0, 0, 0];
  return groupsOf(3, steps).map(([dx, dy, dz]) => {
    [x, y, z] = [x + dx, y + dy, z + dz];
    return { x: x / STEPS_A_METRE, y: y / STEPS_A_METRE, z: z / STEPS_A_METRE };
  });
}

/**
 * @template T
 * @param {number} size
 * @param {T[]} items
 */
function groupsOf(size, items) {
  return Array.from({ length: items.length / size }, (_, index) => items.slice(index * size, (index + 1) * size));
}
