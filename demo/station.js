// Makes the sample's station out of boxes:  node demo/station.js > assets/maps/station.gltf
//
// The lower deck is at 0 and the upper one at 4. A ramp, stairs and a lift join them.

/** @typedef {[number, number]} Extent */

const UPPER = 4;
const SLAB = 0.25;
const STEPS = 16;

/** @type {(name: string, x: Extent, y: Extent, z: Extent) => object} */
function box(name, ...ranges) {
  const translation = ranges.map(([low, high]) => (low + high) / 2);
  return { name, mesh: 0, translation, scale: ranges.map(([low, high]) => high - low) };
}

/** @type {(name: string, x: Extent, y: number, z: Extent) => object} */
const slab = (name, x, y, z) => box(name, x, [y - SLAB, y], z);

/** @type {(name: string, x: number, z: number, side: number, height: number) => object} */
const block = (name, x, z, side, height) => box(name, [x - side / 2, x + side / 2], [0, height], [z - side / 2, z + side / 2]);

/**
 * Rises from the lower deck at `foot` to the upper one at `head`, which is further north.
 * @type {(x: Extent, foot: number, head: number) => object}
 */
function ramp([left, right], foot, head) {
  const angle = Math.atan2(UPPER, foot - head);
  const [down, north] = [Math.cos(angle), Math.sin(angle)].map((part) => (part * SLAB) / 2);
  return {
    name: "Ramp",
    mesh: 0,
    translation: [(left + right) / 2, UPPER / 2 - down, (foot + head) / 2 - north],
    rotation: [Math.sin(angle / 2), 0, 0, Math.cos(angle / 2)],
    scale: [right - left, SLAB, Math.hypot(UPPER, foot - head)],
  };
}

const nodes = [
  slab("Lower deck", [-15, 15], 0, [-11, 11]),
  slab("Gallery", [-15, 15], UPPER, [-11, -5]),
  slab("Bridge", [-2, 2], UPPER, [-5, 5]),
  slab("Lookout", [-5, 7], UPPER, [5, 11]),
  ramp([-15, -11], 4, -5),
  ...Array.from({ length: STEPS }, (_, at) => slab("Step", [11, 15], (UPPER * (at + 1)) / STEPS, [2.5 - at / 2, 3 - at / 2])),
  ...[-7, 7].map((x) => block("Pillar", x, -6, 1, UPPER - SLAB)),
  ...[-4, 6].map((x) => block("Pillar", x, 6, 1, UPPER - SLAB)),
  block("Crate", -6, -1, 1.75, 1.25),
  block("Crate", 6, 0, 1.75, 1.25),
  box("Bulkhead", [-0.25, 0.25], [0, UPPER - SLAB], [-11, -7]),
  { name: "Spawn", translation: [-8, 0, 6] },
  { name: "Portal to harbor", translation: [-13, 0, 9], extras: { dest_map: "harbor", dest_x: 22, dest_y: 7 } },
  { name: "Lift link", translation: [9, 0, 9], extras: { to: "Top of the lift" } },
  { name: "Top of the lift", translation: [6, UPPER, 9] },
];

// A cube of side 1. A corner's number has a bit for each axis.
const corners = Array.from({ length: 24 }, (_, at) => ((Math.floor(at / 3) >> at % 3) & 1) - 0.5);
const faces = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
const indices = faces.flatMap(([a, b, c, d]) => [a, b, c, a, c, d]);
const bytes = [...new Uint8Array(new Float32Array(corners).buffer), ...indices];
const cornerBytes = 4 * corners.length;

const rest = {
  asset: { version: "2.0", generator: "demo/station.js" },
  scene: 0,
  scenes: [{ nodes: [...nodes.keys()] }],
  meshes: [{ primitives: [{ attributes: { POSITION: 0 }, indices: 1 }] }],
  accessors: [
    { bufferView: 0, componentType: 5126, count: 8, type: "VEC3", min: [-0.5, -0.5, -0.5], max: [0.5, 0.5, 0.5] },
    { bufferView: 1, componentType: 5121, count: indices.length, type: "SCALAR" },
  ],
  bufferViews: [
    { buffer: 0, byteLength: cornerBytes },
    { buffer: 0, byteOffset: cornerBytes, byteLength: indices.length },
  ],
  buffers: [{ byteLength: bytes.length, uri: `data:application/octet-stream;base64,${btoa(String.fromCharCode(...bytes))}` }],
};

/** @param {unknown} value */
const json = (value) => JSON.stringify(value, (_, it) => (typeof it === "number" ? Number(it.toFixed(6)) : it));
const members = Object.entries(rest).map(([key, value]) => `"${key}":${json(value)},\n`);
console.log(`{\n${members.join("")}"nodes":[\n${nodes.map(json).join(",\n")}\n]}`);
