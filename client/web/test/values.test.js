// What an application may give as a value. The wire vectors have the encoding of each kind.

import assert from "node:assert/strict";
import { test } from "node:test";

import { toHex } from "../src/hex.js";
import { message } from "../src/protobuf/message.js";

const Order = message({
  count: [1, "uint32"],
  id: [2, "uint64"],
  tag: [3, "bytes"],
  sizes: [4, "float", "repeated"],
  to: [5, message({ name: [1, "string"] })],
  pilot: [6, "string", "oneof"],
  station: [7, "bool", "oneof"],
});

test("an integer may be a number, a bigint or digits, and is read as a number while that is exact", () => {
  for (const id of [300, 300n, "300"]) assert.equal(toHex(Order.encode({ id })), "10ac02");
  const read = (id) => Order.decode(Order.encode({ id })).id;
  assert.deepEqual([read(2n ** 53n - 1n), read(2n ** 53n)], [2 ** 53 - 1, 2n ** 53n]);
});

test("bytes may be base64, and null or undefined leaves a field out", () => {
  assert.equal(toHex(Order.encode({ tag: "AP8=", to: null, count: undefined })), "1a0200ff");
});

test("a float reads as it was written", () => {
  assert.deepEqual(Order.decode(Order.encode({ sizes: [0.1, 3.3e10, -Infinity] })).sizes, [0.1, 3.3e10, -Infinity]);
});

test("a value that does not fit is refused, with the name of the field", () => {
  for (const [value, message] of [
    [[], "it must be an object"],
    [{ cuont: 1 }, "cuont is not a field"],
    [{ count: 1.5 }, "count must be an unsigned integer of 32 bits"],
    [{ count: 2 ** 32 }, "count must be an unsigned integer of 32 bits"],
    [{ id: 2 ** 60 }, "id must be an unsigned integer of 64 bits"],
    [{ tag: "%" }, "tag must be a Uint8Array or base64"],
    [{ sizes: 1 }, "sizes must be an array"],
    [{ sizes: [1, "2"] }, "sizes must be a number"],
    [{ to: { name: 7 } }, "to.name must be a string"],
    [{ pilot: "", station: false }, "station cannot be set along with another of its oneof"],
  ]) {
    assert.throws(() => Order.encode(value), { name: "TypeError", message });
  }
});

test("messages nested without end are refused both ways", () => {
  const Chain = message({});
  Chain.add({ name: "next", number: 1, type: "message", codec: Chain });
  const loop = {};
  loop.next = loop;
  assert.throws(() => Chain.encode(loop), /nested too deeply/);

  const Wrapper = message({ next: [1, "bytes", "optional"] });
  const deep = Array(200).fill().reduce((next) => Wrapper.encode({ next }), new Uint8Array());
  assert.throws(() => Chain.decode(deep), { name: "WireError" });
});
