// What both test programs use.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "evershard_protobuf.h"

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, evershard_last_error()); \
            exit(1); \
        } \
    } while (0)
#define OK(call) CHECK((call) == EVERSHARD_STATUS_OK)

static inline EvershardFrame next_frame(EvershardClient client) {
    struct timespec pause = {0, 5000000};
    nanosleep(&pause, NULL);
    EvershardFrame frame;
    OK(evershard_poll(client, &frame));
    return frame;
}

// Polls up to the next event of a kind and, for EVERSHARD_EVENT_KIND_DONE, of a request.
static inline EvershardEvent await_event(EvershardClient client, EvershardEventKind kind, uint64_t request) {
    for (;;) {
        EvershardFrame frame = next_frame(client);
        for (size_t i = 0; i < frame.event_count; i++) {
            if (frame.events[i].kind == kind && frame.events[i].request == request) return frame.events[i];
        }
    }
}

static inline EvershardEvent await_done(EvershardClient client, uint64_t request) {
    return await_event(client, EVERSHARD_EVENT_KIND_DONE, request);
}
