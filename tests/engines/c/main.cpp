// The tests' own messages and game, from C++ and through the static library.
#include <cerrno>
#include <iostream>
#include <string>
#include <vector>

#include "check.h"
#include "evershard_messages.h"

using Everything = awkward_class_Everything;

static void print(const EvershardMessageType &type, const void *message) {
    EvershardData data;
    OK(evershard_encode(&type, message, &data));
    for (size_t i = 0; i < data.size; i++) printf("%02x", data.data[i]);
    puts("");
    evershard_free_encoded(&data);
}

static void print_sample() {
    const int64_t counts[] = {-1, 2};
    const int32_t items[] = {7};
    awkward_class_Everything_StockEntry ore{evershard_text("ore"), UINT64_MAX};
    awkward_class_Everything_Crate cargo{};
    cargo.label = evershard_text("inner");
    awkward_class_Keywords words{};
    words.class_ = 1;
    words.namespace_ = evershard_text("n");
    words.keywords = evershard_text("k");
    words.items = items;
    words.items_count_ = 1;
    words.items_count = 12;
    words.has_value = true;
    words.union_case_ = awkward_class_Keywords_union_delete;
    words.union_case = 17;
    Everything all{};
    all.i32 = INT32_MIN;
    all.i64 = INT64_MIN;
    all.u64 = UINT64_MAX;
    all.s64 = -9007199254740993;
    all.single = 0.5f;
    all.text = evershard_text("é😀");
    all.grade = awkward_class_Everything_Grade_BELOW;
    all.counts = counts;
    all.counts_count = 2;
    all.stock = &ore;
    all.stock_count = 1;
    all.has_limit = true;
    all.owner_case = awkward_class_Everything_owner_cargo;
    all.cargo = &cargo;
    all.keywords = &words;
    print(awkward_class_Everything_type, &all);
}

template <typename Message> static void echo(const EvershardMessageType &type, const std::string &hex) {
    std::vector<uint8_t> bytes;
    for (size_t i = 0; i + 2 < hex.size(); i += 2)
        bytes.push_back(uint8_t(std::stoi(hex.substr(i, 2), nullptr, 16)));
    Message message;
    if (evershard_decode(&type, {bytes.data(), bytes.size()}, &message) == EVERSHARD_STATUS_OK)
        print(type, &message);
    else puts("malformed");
    evershard_free_message(&type, &message);
}

struct Sum {
    EvershardClient client;
    uint8_t total;

    static const char *load(void *user, EvershardData state) {
        static_cast<Sum *>(user)->total = state.data[0];
        return nullptr;
    }

    static void save(void *user, EvershardData *state) { *state = {&static_cast<Sum *>(user)->total, 1}; }

    static void step(void *user, uint64_t, const EvershardOperation *operations, size_t count) {
        Sum &sum = *static_cast<Sum *>(user);
        CHECK(evershard_stop(sum.client, nullptr) == EVERSHARD_STATUS_BUSY);
        for (const EvershardOperation *it = operations; it < operations + count; it++) {
            if (it->kind == EVERSHARD_OPERATION_KIND_INPUT) sum.total = uint8_t(sum.total + it->data.data[0]);
        }
    }
};

static void play(const char *url) {
    EvershardClient client;
    EvershardAccount guest{EVERSHARD_ACCOUNT_KIND_GUEST, nullptr, nullptr};
    uint64_t request;
    OK(evershard_create(EVERSHARD_VERSION, url, nullptr, &client));
    OK(evershard_play(client, &guest, nullptr, {}, &request));
    CHECK(await_done(client, request).text.size >= 32);

    Everything sent{}, reply;
    sent.u64 = UINT64_MAX;
    awkward_class_Echo call{&sent};
    OK(awkward_class_Echo_call(client, &call, &request));
    EvershardEvent answered = await_done(client, request);
    CHECK(awkward_class_Everything_from(&answered, &reply) && reply.u64 == UINT64_MAX);
    awkward_class_Everything_free(&reply);

    const uint8_t on_arena[] = "\n\5arena", input = 99;
    OK(evershard_travel(client, "evershard.services.CreateMatch", {on_arena, 7}, &request));
    OK(await_done(client, request).status);
    Sum sum{client, 0};
    EvershardSimulation simulation{&sum, Sum::load, Sum::save, Sum::step, nullptr};
    OK(evershard_lockstep_follow(client, &simulation));
    EvershardStep step{};
    for (bool has_sent = false; step.kind != EVERSHARD_STEP_KIND_ENDED; next_frame(client)) {
        OK(evershard_lockstep_step(client, &step));
        CHECK(step.kind != EVERSHARD_STEP_KIND_DESYNC);
        if (step.has_seat && !has_sent) OK(evershard_lockstep_submit(client, {&input, 1}, nullptr));
        has_sent |= step.has_seat;
    }
    CHECK(sum.total == 100);
    OK(evershard_free(client));
    puts("passed");
}

int main(int count, char **arguments) {
    if (count == 3) play(arguments[2]);
    for (std::string name, hex; count == 2 && std::cin >> name >> hex;) {
        if (name == "sample") print_sample();
        else if (name == "older") echo<awkward_class_Older>(awkward_class_Older_type, hex);
        else echo<Everything>(awkward_class_Everything_type, hex);
    }
}
