// Writes the structs of evershard_messages.h as protobuf.
#include <stdlib.h>

#include "evershard_fields.h"

// After a failure nothing more is written.
typedef struct Output {
    uint8_t *bytes;
    size_t size, room;
    EvershardStatus status;
} Output;

static void write_message(Output *out, const EvershardMessageType *type, const char *message, int depth);

static void write_bytes(Output *out, const void *bytes, size_t size) {
    if (out->status != EVERSHARD_STATUS_OK || size == 0) return;
    if (!bytes) {
        out->status = fail(EVERSHARD_STATUS_BAD_ARGUMENT, "a field has a size, but its data is NULL");
        return;
    }
    if (size > out->room - out->size) {
        size_t room = 2 * out->room + size + 64;
        uint8_t *grown = size > SIZE_MAX / 4 || out->room > SIZE_MAX / 4 ? NULL : realloc(out->bytes, room);
        if (!grown) {
            out->status = fail(EVERSHARD_STATUS_INTERNAL, "out of memory");
            return;
        }
        out->bytes = grown;
        out->room = room;
    }
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static size_t make_varint(uint64_t number, uint8_t bytes[10]) {
    size_t size = 0;
    for (; number >= 0x80; number >>= 7) bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    return size;
}

static void write_varint(Output *out, uint64_t number) {
    uint8_t bytes[10];
    write_bytes(out, bytes, make_varint(number, bytes));
}

static void write_tag(Output *out, const EvershardField *field, unsigned wire) {
    write_varint(out, (uint64_t)field->number << 3 | wire);
}

// Puts the length of what was written since `start` before it.
static void insert_length(Output *out, size_t start) {
    uint8_t prefix[10];
    size_t length = out->size - start, prefix_size = make_varint(length, prefix);
    write_bytes(out, prefix, prefix_size);
    if (out->status != EVERSHARD_STATUS_OK) return;
    memmove(out->bytes + start + prefix_size, out->bytes + start, length);
    memcpy(out->bytes + start, prefix, prefix_size);
}

// A number as it goes on the wire, or the length of text or data.
static uint64_t wire_number(const EvershardField *field, const char *value) {
    switch (field->type) {
    case EVERSHARD_TYPE_BOOL: return *value != 0;
    case EVERSHARD_TYPE_INT32: return (uint64_t)(int64_t)(int32_t)load_32(value);
    case EVERSHARD_TYPE_SINT32: return (uint32_t)(load_32(value) << 1 ^ (0 - (load_32(value) >> 31)));
    case EVERSHARD_TYPE_SINT64: return load_64(value) << 1 ^ (0 - (load_64(value) >> 63));
    case EVERSHARD_TYPE_TEXT:
    case EVERSHARD_TYPE_DATA: return load_data(value).size;
    default: return value_size(field) == 4 ? load_32(value) : load_64(value);
    }
}

static void write_value(Output *out, const EvershardField *field, const char *value, int depth) {
    if (field->type == EVERSHARD_TYPE_MESSAGE) {
        size_t start = out->size;
        write_message(out, field->message, value, depth + 1);
        insert_length(out, start);
        return;
    }
    uint64_t number = wire_number(field, value);
    if (wire_type(field) == WIRE_FIXED32 || wire_type(field) == WIRE_FIXED64) {
        uint8_t bytes[8];
        for (int i = 0; i < 8; i++) bytes[i] = (uint8_t)(number >> (8 * i));
        write_bytes(out, bytes, value_size(field));
        return;
    }
    write_varint(out, number);
    if (wire_type(field) == WIRE_LENGTH) write_bytes(out, load_data(value).data, (size_t)number);
}

static size_t count_values(const EvershardField *field, const char *message) {
    const char *member = message + field->offset;
    const char *companion = message + field->companion;
    if (is_repeated(field)) return load_count(companion);
    if (field->shape == EVERSHARD_SHAPE_OPTIONAL) return *companion != 0;
    if (field->shape == EVERSHARD_SHAPE_ONEOF) return load_32(companion) == field->number;
    return field->type == EVERSHARD_TYPE_MESSAGE ? load_pointer(member) != NULL
                                                 : wire_number(field, member) != 0;
}

static void write_field(Output *out, const EvershardField *field, const char *message, int depth) {
    size_t count = count_values(field, message);
    if (count == 0) return;
    const char *values = message + field->offset;
    if (is_repeated(field) || field->type == EVERSHARD_TYPE_MESSAGE) values = load_pointer(values);
    if (!values) {
        out->status = fail(EVERSHARD_STATUS_BAD_ARGUMENT, "a field has a count or a case, but is NULL");
        return;
    }
    bool is_packed = field->shape == EVERSHARD_SHAPE_PACKED;
    if (is_packed) write_tag(out, field, WIRE_LENGTH);
    size_t start = out->size;
    for (size_t i = 0; i < count && out->status == EVERSHARD_STATUS_OK; i++) {
        if (!is_packed) write_tag(out, field, wire_type(field));
        write_value(out, field, values + i * value_size(field), depth);
    }
    if (is_packed) insert_length(out, start);
}

static void write_message(Output *out, const EvershardMessageType *type, const char *message, int depth) {
    if (depth > MAX_DEPTH)
        out->status = fail(EVERSHARD_STATUS_BAD_ARGUMENT, "a message is nested too deeply");
    for (size_t i = 0; i < type->field_count && out->status == EVERSHARD_STATUS_OK; i++) {
        write_field(out, &type->fields[i], message, depth);
    }
}

EvershardStatus evershard_encode(const EvershardMessageType *type, const void *message, EvershardData *data) {
    if (data) *data = (EvershardData){NULL, 0};
    if (!message || !data) return fail(EVERSHARD_STATUS_BAD_ARGUMENT, "`message` or `data` is NULL");
    Output out = {NULL, 0, 0, EVERSHARD_STATUS_OK};
    write_message(&out, type, message, 0);
    *data = (EvershardData){out.bytes, out.size};
    if (out.status != EVERSHARD_STATUS_OK) evershard_free_encoded(data);
    return out.status;
}

void evershard_free_encoded(EvershardData *data) {
    if (!data) return;
    free((void *)data->data);
    *data = (EvershardData){NULL, 0};
}

typedef EvershardStatus Send(EvershardClient, const char *, EvershardData, uint64_t *);

static EvershardStatus send_with(Send *send, EvershardClient client, const EvershardMessageType *type,
                                 const void *message, uint64_t *request) {
    EvershardData data;
    EvershardStatus status = evershard_encode(type, message, &data);
    if (status == EVERSHARD_STATUS_OK) status = send(client, type->name, data, request);
    evershard_free_encoded(&data);
    return status;
}

EvershardStatus evershard_call_message(EvershardClient client, const EvershardMessageType *type,
                                       const void *message, uint64_t *request) {
    return send_with(evershard_call, client, type, message, request);
}

EvershardStatus evershard_travel_message(EvershardClient client, const EvershardMessageType *type,
                                         const void *message, uint64_t *request) {
    return send_with(evershard_travel, client, type, message, request);
}
