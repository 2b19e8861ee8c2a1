import assert from "node:assert/strict";
import { test } from "node:test";

import { FrameSplitter, withLength } from "../src/transport/frames.js";

test("a frame follows its length in four big-endian bytes", () => {
  assert.deepEqual([...withLength(new Uint8Array(258).fill(7)).subarray(0, 5)], [0, 0, 1, 2, 7]);
});

test("frames come out whole, however the stream is cut", () => {
  const stream = Uint8Array.of(0, 0, 0, 2, 10, 11, 0, 0, 0, 0, 0, 0, 0, 1, 12, 0, 0, 0, 0);
  for (let size = 1; size <= stream.length; size++) {
    const [splitter, frames] = [new FrameSplitter(), []];
    for (let at = 0; at < stream.length; at += size) frames.push(...splitter.split(stream.subarray(at, at + size)));
    assert.deepEqual(frames.map((frame) => [...frame]), [[10, 11], [], [12], []], `chunks of ${size}`);
  }
});

test("a frame may have 4 MiB, and no more", () => {
  assert.deepEqual([...new FrameSplitter().split(Uint8Array.of(0, 0x40, 0, 0))], []);
  assert.throws(() => [...new FrameSplitter().split(Uint8Array.of(0, 0x40, 0, 1))], { name: "WireError" });
});
