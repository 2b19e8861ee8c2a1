// Typed messages. For each message M, such as ships_Wallet, evershard_messages.h has a struct and:
//
//   M_call(client, &message, &request)  calls it as an RPC
//   M_get(client, entity, &message)     reads it as an entity's component
//   M_from(&event, &message)            reads it from an RPC, a change or a reply, if that is an M
//   M_decode(data, &message)            reads it from bytes, such as a table's row
//   M_encode(&message, &data)           makes bytes, which the game frees with evershard_free_encoded
//   M_free(&message)                    frees what reading has allocated
//
// A message that was read is the game's, until M_free. After a failure it is empty, and M_free is
// harmless. One that the game fills in points to the game's own memory, and is not for M_free.
//
// A list or a map `x` is a pointer and an `x_count`. An optional `x` has a `has_x`, a message is NULL
// if absent, and a oneof `x` has an `x_case`, which is 0 or a constant M_x_FIELD. A name that C or C++
// has taken gets a `_` after it. Fields that a newer server adds are skipped.
#pragma once

#include <string.h>

#include "evershard.h"

#ifdef __cplusplus
#define EVERSHARD_EXTERN extern "C"
#else
#define EVERSHARD_EXTERN extern
#endif

typedef enum EvershardFieldType {
    EVERSHARD_TYPE_BOOL,
    EVERSHARD_TYPE_INT32,
    EVERSHARD_TYPE_UINT32,
    EVERSHARD_TYPE_SINT32,
    EVERSHARD_TYPE_VARINT64,
    EVERSHARD_TYPE_SINT64,
    EVERSHARD_TYPE_FIXED32,
    EVERSHARD_TYPE_FIXED64,
    EVERSHARD_TYPE_TEXT,
    EVERSHARD_TYPE_DATA,
    EVERSHARD_TYPE_MESSAGE,
} EvershardFieldType;

typedef enum EvershardFieldShape {
    EVERSHARD_SHAPE_PLAIN,
    EVERSHARD_SHAPE_OPTIONAL,
    EVERSHARD_SHAPE_ONEOF,
    EVERSHARD_SHAPE_LIST,
    EVERSHARD_SHAPE_PACKED,
} EvershardFieldShape;

typedef struct EvershardField {
    uint32_t number;
    EvershardFieldType type;
    EvershardFieldShape shape;
    size_t offset;
    // The offset of its `has_`, `_case` or `_count`.
    size_t companion;
    const struct EvershardMessageType *message;
} EvershardField;

typedef struct EvershardMessageType {
    // In full, as events have it.
    const char *name;
    size_t size;
    const EvershardField *fields;
    size_t field_count;
    bool is_map_entry;
} EvershardMessageType;

// A string as a message's field. It is not copied.
static inline EvershardText evershard_text(const char *string) {
    EvershardText text = {string, string ? strlen(string) : 0};
    return text;
}

// As evershard_travel, with a typed message.
EVERSHARD_EXTERN EvershardStatus evershard_travel_message(EvershardClient client,
                                                          const EvershardMessageType *type,
                                                          const void *message, uint64_t *request);

// Frees what M_encode has made, and empties `data`.
EVERSHARD_EXTERN void evershard_free_encoded(EvershardData *data);

// What the functions of each message call.
EVERSHARD_EXTERN EvershardStatus evershard_call_message(EvershardClient client,
                                                        const EvershardMessageType *type, const void *message,
                                                        uint64_t *request);
EVERSHARD_EXTERN EvershardStatus evershard_get_message(EvershardClient client, uint64_t entity,
                                                       const EvershardMessageType *type, void *message);
EVERSHARD_EXTERN bool evershard_message_from(const EvershardEvent *event, const EvershardMessageType *type,
                                             void *message);
EVERSHARD_EXTERN EvershardStatus evershard_decode(const EvershardMessageType *type, EvershardData data,
                                                  void *message);
EVERSHARD_EXTERN EvershardStatus evershard_encode(const EvershardMessageType *type, const void *message,
                                                  EvershardData *data);
EVERSHARD_EXTERN void evershard_free_message(const EvershardMessageType *type, void *message);

#define EVERSHARD_MESSAGE(M) \
    EVERSHARD_EXTERN const EvershardMessageType M##_type; \
    static inline EvershardStatus M##_call(EvershardClient client, const M *message, uint64_t *request) { \
        return evershard_call_message(client, &M##_type, message, request); \
    } \
    static inline EvershardStatus M##_get(EvershardClient client, uint64_t entity, M *message) { \
        return evershard_get_message(client, entity, &M##_type, message); \
    } \
    static inline bool M##_from(const EvershardEvent *event, M *message) { \
        return evershard_message_from(event, &M##_type, message); \
    } \
    static inline EvershardStatus M##_decode(EvershardData data, M *message) { \
        return evershard_decode(&M##_type, data, message); \
    } \
    static inline EvershardStatus M##_encode(const M *message, EvershardData *data) { \
        return evershard_encode(&M##_type, message, data); \
    } \
    static inline void M##_free(M *message) { evershard_free_message(&M##_type, message); }
