// What decoding and encoding both know of a field. Members are read and written with memcpy, since
// their types are known only from the tables.
#pragma once

#include "evershard_protobuf.h"

// As in prost. It also ends the encoding of a message that holds itself.
enum { MAX_DEPTH = 100 };

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_LENGTH = 2, WIRE_FIXED32 = 5 };

static inline bool is_repeated(const EvershardField *field) {
    return field->shape == EVERSHARD_SHAPE_LIST || field->shape == EVERSHARD_SHAPE_PACKED;
}

static inline unsigned wire_type(const EvershardField *field) {
    switch (field->type) {
    case EVERSHARD_TYPE_FIXED32: return WIRE_FIXED32;
    case EVERSHARD_TYPE_FIXED64: return WIRE_FIXED64;
    case EVERSHARD_TYPE_TEXT:
    case EVERSHARD_TYPE_DATA:
    case EVERSHARD_TYPE_MESSAGE: return WIRE_LENGTH;
    default: return WIRE_VARINT;
    }
}

// The size of one value in memory.
static inline size_t value_size(const EvershardField *field) {
    switch (field->type) {
    case EVERSHARD_TYPE_BOOL: return sizeof(bool);
    case EVERSHARD_TYPE_VARINT64:
    case EVERSHARD_TYPE_SINT64:
    case EVERSHARD_TYPE_FIXED64: return 8;
    case EVERSHARD_TYPE_TEXT:
    case EVERSHARD_TYPE_DATA: return sizeof(EvershardData);
    case EVERSHARD_TYPE_MESSAGE: return field->message->size;
    default: return 4;
    }
}

#define DEFINE_LOAD(name, Type) \
    static inline Type name(const char *at) { \
        Type value; \
        memcpy(&value, at, sizeof value); \
        return value; \
    }
DEFINE_LOAD(load_pointer, char *)
DEFINE_LOAD(load_count, size_t)
DEFINE_LOAD(load_32, uint32_t)
DEFINE_LOAD(load_64, uint64_t)
DEFINE_LOAD(load_data, EvershardData)

static inline EvershardStatus fail(EvershardStatus status, const char *why) {
    evershard_set_last_error(why);
    return status;
}
