// Reads protobuf into the structs of evershard_messages.h, and frees them.
#include <stdlib.h>

#include "evershard_fields.h"

typedef struct Input {
    const uint8_t *at;
    size_t left;
} Input;

#define TRY(attempt) \
    do { \
        EvershardStatus tried = (attempt); \
        if (tried != EVERSHARD_STATUS_OK) return tried; \
    } while (0)

static EvershardStatus read_message(Input input, const EvershardMessageType *type, char *message, int depth);

static EvershardStatus malformed(void) {
    return fail(EVERSHARD_STATUS_BAD_ARGUMENT, "the bytes are not a message of this type");
}

static EvershardStatus out_of_memory(void) { return fail(EVERSHARD_STATUS_INTERNAL, "out of memory"); }

// An empty string is a literal, so that it can be printed and need not be freed.
static void reset_value(const EvershardField *field, char *value) {
    EvershardText empty = {"", 0};
    memset(value, 0, value_size(field));
    if (field->type == EVERSHARD_TYPE_TEXT) memcpy(value, &empty, sizeof empty);
}

static void reset_message(const EvershardMessageType *type, char *message) {
    memset(message, 0, type->size);
    for (size_t i = 0; i < type->field_count; i++) {
        const EvershardField *field = &type->fields[i];
        if (field->type == EVERSHARD_TYPE_TEXT && !is_repeated(field))
            reset_value(field, message + field->offset);
    }
}

static void free_value(const EvershardField *field, char *value) {
    if (field->type == EVERSHARD_TYPE_MESSAGE) {
        evershard_free_message(field->message, value);
        return;
    }
    if (wire_type(field) == WIRE_LENGTH && load_data(value).size > 0) free(load_pointer(value));
    reset_value(field, value);
}

static void free_field(const EvershardField *field, char *message) {
    char *member = message + field->offset;
    if (!is_repeated(field) && field->type != EVERSHARD_TYPE_MESSAGE) {
        free_value(field, member);
        return;
    }
    char *values = load_pointer(member);
    size_t count = is_repeated(field) ? load_count(message + field->companion) : values != NULL;
    for (size_t i = 0; i < count; i++) free_value(field, values + i * value_size(field));
    free(values);
    memcpy(member, &(char *){NULL}, sizeof values);
}

void evershard_free_message(const EvershardMessageType *type, void *message) {
    if (!message) return;
    for (size_t i = 0; i < type->field_count; i++) free_field(&type->fields[i], message);
    reset_message(type, message);
}

static EvershardStatus take(Input *input, uint64_t size, Input *taken) {
    if (size > input->left) return malformed();
    *taken = (Input){input->at, (size_t)size};
    input->at += size;
    input->left -= (size_t)size;
    return EVERSHARD_STATUS_OK;
}

static EvershardStatus read_varint(Input *input, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64 && input->left > 0; shift += 7) {
        uint8_t byte = *input->at++;
        input->left--;
        *number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return EVERSHARD_STATUS_OK;
    }
    return malformed();
}

// Reads a value of any wire type: a number, or else the bytes that its length covers.
static EvershardStatus read_wire(Input *input, unsigned wire, uint64_t *number, Input *bytes) {
    *number = 0;
    switch (wire) {
    case WIRE_VARINT: return read_varint(input, number);
    case WIRE_LENGTH: TRY(read_varint(input, number)); return take(input, *number, bytes);
    case WIRE_FIXED32:
    case WIRE_FIXED64:
        TRY(take(input, wire == WIRE_FIXED32 ? 4 : 8, bytes));
        for (size_t i = 0; i < bytes->left; i++) *number |= (uint64_t)bytes->at[i] << (8 * i);
        return EVERSHARD_STATUS_OK;
    default: return malformed();
    }
}

static EvershardStatus store(const EvershardField *field, char *value, uint64_t number, Input bytes,
                             int depth) {
    if (field->type == EVERSHARD_TYPE_MESSAGE) return read_message(bytes, field->message, value, depth + 1);
    if (wire_type(field) == WIRE_LENGTH) {
        free_value(field, value);
        if (bytes.left == 0) return EVERSHARD_STATUS_OK;
        uint8_t *copy = calloc(bytes.left + 1, 1);
        if (!copy) return out_of_memory();
        EvershardData data = {memcpy(copy, bytes.at, bytes.left), bytes.left};
        memcpy(value, &data, sizeof data);
        return EVERSHARD_STATUS_OK;
    }
    if (field->type == EVERSHARD_TYPE_SINT32) number = (uint32_t)number;
    if (field->type == EVERSHARD_TYPE_SINT32 || field->type == EVERSHARD_TYPE_SINT64) {
        number = (number >> 1) ^ (0 - (number & 1));
    }
    bool flag = number != 0;
    uint32_t narrow = (uint32_t)number;
    if (field->type == EVERSHARD_TYPE_BOOL) memcpy(value, &flag, sizeof flag);
    else if (value_size(field) == 4) memcpy(value, &narrow, sizeof narrow);
    else memcpy(value, &number, sizeof number);
    return EVERSHARD_STATUS_OK;
}

// Adds an empty value to the `count` that a member points to. Their room doubles whenever it is full.
static char *append(const EvershardField *field, char *member, size_t count) {
    size_t size = value_size(field);
    char *values = load_pointer(member);
    if ((count & (count - 1)) == 0) {
        values = count > SIZE_MAX / 2 / size ? NULL : realloc(values, (count ? 2 * count : 1) * size);
        if (!values) return NULL;
        memcpy(member, &values, sizeof values);
    }
    char *value = values + count * size;
    if (field->type == EVERSHARD_TYPE_MESSAGE) reset_message(field->message, value);
    else reset_value(field, value);
    return value;
}

// Marks a field as set, and returns where its next value goes, or NULL if memory has run out.
static char *place(const EvershardMessageType *type, const EvershardField *field, char *message) {
    char *member = message + field->offset;
    char *companion = message + field->companion;
    if (is_repeated(field)) {
        size_t count = load_count(companion);
        char *value = append(field, member, count++);
        if (value) memcpy(companion, &count, sizeof count);
        return value;
    }
    if (field->shape == EVERSHARD_SHAPE_OPTIONAL) memcpy(companion, &(bool){true}, sizeof(bool));
    if (field->shape == EVERSHARD_SHAPE_ONEOF) {
        for (size_t i = 0; i < type->field_count; i++) {
            const EvershardField *other = &type->fields[i];
            if (other != field && other->number == load_32(companion)) free_field(other, message);
        }
        memcpy(companion, &field->number, sizeof field->number);
    }
    if (field->type != EVERSHARD_TYPE_MESSAGE) return member;
    return load_pointer(member) ? load_pointer(member) : append(field, member, 0);
}

static const EvershardField *find_field(const EvershardMessageType *type, uint64_t number) {
    for (size_t i = 0; i < type->field_count; i++) {
        if (type->fields[i].number == number) return &type->fields[i];
    }
    return NULL;
}

static EvershardStatus read_message(Input input, const EvershardMessageType *type, char *message, int depth) {
    if (depth > MAX_DEPTH) return fail(EVERSHARD_STATUS_BAD_ARGUMENT, "a message is nested too deeply");
    // An entry may leave out an empty message, but a map has no NULL values.
    if (type->is_map_entry && !place(type, &type->fields[1], message)) return out_of_memory();
    while (input.left > 0) {
        uint64_t tag, number;
        Input bytes = {NULL, 0}, unused = {NULL, 0};
        TRY(read_varint(&input, &tag));
        TRY(read_wire(&input, tag & 7, &number, &bytes));
        const EvershardField *field = find_field(type, tag >> 3);
        if (field && wire_type(field) == (tag & 7)) {
            char *value = place(type, field, message);
            TRY(value ? store(field, value, number, bytes, depth) : out_of_memory());
        } else if (field && is_repeated(field) && (tag & 7) == WIRE_LENGTH) {
            while (bytes.left > 0) {
                TRY(read_wire(&bytes, wire_type(field), &number, &unused));
                char *value = place(type, field, message);
                TRY(value ? store(field, value, number, unused, depth) : out_of_memory());
            }
        }
    }
    return EVERSHARD_STATUS_OK;
}

EvershardStatus evershard_decode(const EvershardMessageType *type, EvershardData data, void *message) {
    if (!message) return fail(EVERSHARD_STATUS_BAD_ARGUMENT, "`message` is NULL");
    reset_message(type, message);
    if (!data.data && data.size > 0) return fail(EVERSHARD_STATUS_BAD_ARGUMENT, "`data` is NULL");
    EvershardStatus status = read_message((Input){data.data, data.size}, type, message, 0);
    if (status != EVERSHARD_STATUS_OK) evershard_free_message(type, message);
    return status;
}

EvershardStatus evershard_get_message(EvershardClient client, uint64_t entity,
                                      const EvershardMessageType *type, void *message) {
    EvershardData data;
    if (message) reset_message(type, message);
    TRY(evershard_component(client, entity, type->name, &data));
    return evershard_decode(type, data, message);
}

bool evershard_message_from(const EvershardEvent *event, const EvershardMessageType *type, void *message) {
    if (message) reset_message(type, message);
    bool has_message =
        event && (event->kind == EVERSHARD_EVENT_KIND_RPC || event->kind == EVERSHARD_EVENT_KIND_CHANGED ||
                  event->kind == EVERSHARD_EVENT_KIND_DONE);
    return has_message && strcmp(event->name.data, type->name) == 0 &&
           evershard_decode(type, event->data, message) == EVERSHARD_STATUS_OK;
}
