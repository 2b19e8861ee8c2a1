// Plays the sample game through the shared library.
#include "check.h"
#include "evershard_messages.h"

static const EvershardData NOTHING = {NULL, 0};

static EvershardClient join(const char *url, const char *name) {
    EvershardClient client;
    EvershardAccount account = {EVERSHARD_ACCOUNT_KIND_REGISTER, name, "correct horse"};
    uint64_t request;
    OK(evershard_create(EVERSHARD_VERSION, url, NULL, &client));
    OK(evershard_play(client, &account, NULL, NOTHING, &request));
    CHECK(evershard_play(client, &account, NULL, NOTHING, NULL) == EVERSHARD_STATUS_WRONG_STATE);
    OK(await_done(client, request).status);
    return client;
}

static void await_credits(EvershardClient client, uint64_t credits) {
    ships_Wallet wallet = {0};
    while (wallet.credits != credits) ships_Wallet_get(client, next_frame(client).me, &wallet);
}

static void await_position(EvershardClient client, uint64_t entity, EvershardPoint goal) {
    for (;;) {
        EvershardFrame frame = next_frame(client);
        for (const EvershardEntity *it = frame.entities; it < frame.entities + frame.entity_count; it++) {
            if (it->id == entity && it->pose.position.x == goal.x && it->pose.position.z == goal.z) return;
        }
    }
}

static void give_to_bob(EvershardClient ada, uint64_t credits) {
    ships_Gave gave = {0};
    OK(ships_Give_call(ada, &(ships_Give){.to = evershard_text("bob"), .credits = credits}, NULL));
    for (bool is_told = false; !is_told;) {
        EvershardFrame frame = next_frame(ada);
        for (size_t i = 0; i < frame.event_count && !is_told; i++)
            is_told = ships_Gave_from(&frame.events[i], &gave);
    }
    CHECK(strcmp(gave.to.data, "bob") == 0 && gave.credits == credits);
    ships_Gave_free(&gave);
}

static EvershardClient join_as_guest(const char *url, const char *character) {
    EvershardClient client;
    EvershardAccount guest = {EVERSHARD_ACCOUNT_KIND_GUEST, NULL, NULL};
    uint64_t request;
    OK(evershard_create(EVERSHARD_VERSION, url, NULL, &client));
    OK(evershard_play(client, &guest, character, NOTHING, &request));
    OK(await_done(client, request).status);
    return client;
}

static void follow(const char *url) {
    EvershardClient ada = join_as_guest(url, "ada"), bob = join_as_guest(url, "bob");
    give_to_bob(ada, 30);
    puts("{\"event\": \"kill_my_host\"}");
    fflush(stdout);
    for (bool has_moved = false; !has_moved;) {
        EvershardFrame frame = next_frame(ada);
        for (const EvershardEvent *it = frame.events; it < frame.events + frame.event_count; it++)
            has_moved |= it->kind == EVERSHARD_EVENT_KIND_HOST_CHANGED && strcmp(it->text.data, url) != 0;
    }
    give_to_bob(ada, 5);
    await_credits(bob, 135);
    OK(evershard_free(ada));
    OK(evershard_free(bob));
}

static void read_goods(EvershardClient client) {
    EvershardTable table;
    while (evershard_table(client, "goods", &table) == EVERSHARD_STATUS_NOT_FOUND) next_frame(client);
    ships_Good good;
    CHECK(strcmp(table.row_type.data, ships_Good_type.name) == 0 && table.row_count > 1);
    OK(ships_Good_decode(table.rows[1], &good));
    CHECK(strcmp(good.name.data, "ore") == 0 && good.price == 5);
    ships_Good_free(&good);
}

static void play(const char *url) {
    EvershardClient ada = join(url, "ada"), bob = join(url, "bob");
    uint64_t request, me = next_frame(ada).me;
    CHECK(strcmp(next_frame(ada).map.data, "harbor") == 0);
    read_goods(ada);

    EvershardPoint dock = {12.5f, 0, 9.5f};
    OK(evershard_move_to(ada, dock, NULL));
    await_position(ada, me, dock);
    await_position(bob, me, dock);

    give_to_bob(ada, 30);
    await_credits(bob, 130);
    OK(ships_Give_call(ada, &(ships_Give){.to = evershard_text("bob"), .credits = UINT64_MAX}, &request));
    EvershardEvent refusal = await_done(ada, request);
    CHECK(refusal.status == EVERSHARD_STATUS_REFUSED && strstr(refusal.text.data, "have 70"));

    puts("{\"event\": \"kill_my_gateway\"}");
    fflush(stdout);
    await_event(ada, EVERSHARD_EVENT_KIND_ENTERED, 0);
    CHECK(next_frame(ada).stats.resumes > 0);
    give_to_bob(ada, 5);
    await_credits(ada, 65);
    await_credits(bob, 135);

    evershard_builtin_Enter enter = {.map = evershard_text("belt")};
    OK(evershard_travel_message(ada, &evershard_builtin_Enter_type, &enter, &request));
    OK(await_done(ada, request).status);
    CHECK(strcmp(next_frame(ada).map.data, "belt") == 0);
    OK(evershard_log_out(ada, &request));
    OK(await_done(ada, request).status);

    OK(evershard_sign_in(ada, &(EvershardAccount){EVERSHARD_ACCOUNT_KIND_NAMED, "ada", "a guess"}, &request));
    CHECK(await_done(ada, request).reason == evershard_Refusal_WRONG_CREDENTIALS);
    OK(evershard_free(ada));
    OK(evershard_free(bob));
}

#define FAILS(call, status, text) \
    CHECK((call) == EVERSHARD_STATUS_##status && strstr(evershard_last_error(), text))

static void misuse(void) {
    EvershardClient client, next;
    EvershardFrame frame;
    EvershardAccount guest = {EVERSHARD_ACCOUNT_KIND_GUEST, NULL, NULL};
    uint64_t request;
    FAILS(evershard_create("0.0.7", "", NULL, &client), WRONG_VERSION, "built for 0.0.7");
    CHECK(strstr(evershard_last_error(), "is version " EVERSHARD_VERSION));
    FAILS(evershard_create(EVERSHARD_VERSION, NULL, NULL, &client), BAD_ARGUMENT, "`urls` is NULL");
    FAILS(evershard_create(EVERSHARD_VERSION, "\xFF", NULL, &client), BAD_ARGUMENT, "not UTF-8");
    FAILS(evershard_poll(0, &frame), BAD_HANDLE, "never created");
    CHECK(frame.event_count == 0);

    OK(evershard_create(EVERSHARD_VERSION, "no URL", NULL, &client));
    FAILS(evershard_poll(client, NULL), BAD_ARGUMENT, "`frame` is NULL");
    FAILS(evershard_stop(client, NULL), WRONG_STATE, "in no world");
    FAILS(evershard_play(client, NULL, NULL, NOTHING, NULL), BAD_ARGUMENT, "`account` is NULL");
    FAILS(evershard_sign_in(client, &(EvershardAccount){99, "a", "b"}, NULL), BAD_ARGUMENT, "`kind`");
    FAILS(evershard_call(client, "Stop", (EvershardData){NULL, 3}, NULL), BAD_ARGUMENT, "`message` is NULL");
    FAILS(evershard_call(client, "Stop", (EvershardData){(uint8_t *)"", SIZE_MAX}, NULL), BAD_ARGUMENT,
          "length");
    FAILS(evershard_lockstep_follow(client, &(EvershardSimulation){0}), BAD_ARGUMENT, "needs `load`");
    FAILS(ships_Receipts_call(client, &(ships_Receipts){.latest_count = 1}, NULL), BAD_ARGUMENT, "is NULL");
    FAILS(evershard_cancel(client, 7), NOT_FOUND, "never made");

    OK(evershard_play(client, &guest, NULL, NOTHING, &request));
    OK(evershard_cancel(client, request));
    CHECK(await_done(client, request).status == EVERSHARD_STATUS_CANCELLED);
    OK(evershard_play(client, &guest, NULL, NOTHING, &request));
    CHECK(strstr(await_done(client, request).text.data, "cannot be used as a server's URL"));
    OK(evershard_list_characters(client, &request));
    CHECK(await_done(client, request).status == EVERSHARD_STATUS_WRONG_STATE);

    OK(evershard_free(client));
    OK(evershard_create(EVERSHARD_VERSION, "", NULL, &next));
    FAILS(evershard_free(client), BAD_HANDLE, "has been freed");
    FAILS(evershard_poll(client, &frame), BAD_HANDLE, "has been freed");
    OK(evershard_free(next));
}

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], "follow") == 0) follow(arguments[2]);
    else if (count == 3) play(arguments[2]);
    else misuse();
    puts("passed");
}
