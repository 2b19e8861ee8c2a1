// The parts of `google/protobuf/descriptor.proto` that say how messages are encoded.

import { WireError } from "../errors.js";
import { MessageType, message } from "./message.js";
import { SCALARS, enumeration } from "./scalars.js";

/** @import { Field } from "./message.js" */

const REPEATED = 3;
/** By `FieldDescriptorProto.Type`. */
const TYPES = [
  ...["", "double", "float", "int64", "uint64", "int32", "fixed64", "fixed32", "bool", "string"],
  ...["group", "message", "bytes", "uint32", "enum", "sfixed32", "sfixed64", "sint32", "sint64"],
];

const FieldDescriptor = message({
  name: [1, "string"],
  number: [3, "int32"],
  label: [4, "int32"],
  type: [5, "int32"],
  typeName: [6, "string"],
  oneof: [9, "int32", "optional"],
});
const EnumDescriptor = message({
  name: [1, "string"],
  values: [2, message({ name: [1, "string"], number: [2, "int32"] }), "repeated"],
});
const MessageDescriptor = message({
  name: [1, "string"],
  fields: [2, FieldDescriptor, "repeated"],
  enums: [4, EnumDescriptor, "repeated"],
  options: [7, message({ isMapEntry: [7, "bool"] })],
});
MessageDescriptor.add({ name: "messages", number: 3, type: "message", codec: MessageDescriptor, repeated: true });
const FileDescriptor = message({
  package: [2, "string"],
  messages: [4, MessageDescriptor, "repeated"],
  enums: [5, EnumDescriptor, "repeated"],
  syntax: [12, "string"],
});
const FileDescriptorSet = message({ files: [1, FileDescriptor, "repeated"] });

/** @typedef {{ name: string, number: number, label: number, type: number, typeName: string, oneof?: number }} RawField */
/** @typedef {{ name: string, values: { name: string, number: number }[] }} RawEnum */
/** @typedef {{ messages: RawMessage[], enums: RawEnum[] }} Scope */
/** @typedef {Scope & { name: string, fields: RawField[], options?: { isMapEntry: boolean } }} RawMessage */

/**
 * Every message of an encoded `FileDescriptorSet`, by its full name.
 * @param {Uint8Array} bytes
 * @returns {Map<string, MessageType>}
 */
export function readDescriptors(bytes) {
  /** @type {Map<string, { raw: RawMessage, type: MessageType, isProto3: boolean }>} */
  const messages = new Map();
  /** @type {Map<string, RawEnum>} */
  const enums = new Map();

  /**
   * @param {Scope} scope
   * @param {string} prefix
   * @param {boolean} isProto3
   */
  function collect(scope, prefix, isProto3) {
    for (const raw of scope.enums) enums.set(prefix + raw.name, raw);
    for (const raw of scope.messages) {
      messages.set(prefix + raw.name, { raw, type: new MessageType(), isProto3 });
      collect(raw, `${prefix}${raw.name}.`, isProto3);
    }
  }

  /**
   * @param {RawField} field
   * @returns {Pick<Field, "type" | "codec" | "values">}
   */
  function resolve(field) {
    const [type, name] = [TYPES[field.type], field.typeName.replace(/^\./, "")];
    const [nested, values] = [messages.get(name), enums.get(name)?.values];
    if (nested) {
      const isMap = nested.raw.options?.isMapEntry && nested.raw.fields.length === 2;
      return { type: isMap ? "map" : "message", codec: nested.type };
    }
    if (values) return { type, codec: enumeration(values), values: values.map((value) => value.name) };
    if (SCALARS[type]) return { type, codec: SCALARS[type] };
    throw new WireError(`the schema does not describe the field ${field.name}`);
  }

  for (const file of FileDescriptorSet.decode(bytes).files) {
    collect(file, file.package && `${file.package}.`, file.syntax === "proto3");
  }
  for (const { raw, type, isProto3 } of messages.values()) {
    // Proto2's groups are skipped, as unknown fields are.
    for (const field of raw.fields.filter((field) => TYPES[field.type] !== "group")) {
      const { name, number, oneof } = field;
      // A proto3 `optional` is alone in a oneof.
      const optional = !isProto3 || oneof !== undefined;
      type.add({ name, number, ...resolve(field), repeated: field.label === REPEATED, optional, oneof });
    }
  }
  return new Map(Array.from(messages, ([name, { type }]) => [name, type]));
}
