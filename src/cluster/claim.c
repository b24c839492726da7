/* A keeper's claim. Each round decides from what was last read, and has etcd carry that out only if
 * none of it has changed. After an unclear answer the next round finds our token if we did win. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "base/units.h"
#include "cluster/keeper.h"
#include "cluster/lanes.h"
#include "sys/clock.h"

/* Long enough for etcd to elect a leader. */
#define PATIENCE_MS (5 * SECOND_MS)

/* Before that. The supervisor waits for a minute in all. */
#define LANE_PATIENCE_S 40

/* The latest winners each hold back a little, the last one longest, so that wins go round. */
#define WINNERS_KEPT 2
#define HOLD_BACK_MS 8

struct round {
    struct keeper *keeper;
    json_t *claim; /* the claim's next value */
    bool writes_claim;
    json_t *operations;
};

#define SAY(keeper, ...)                                                                           \
    snprintf((keeper)->note.message, sizeof((keeper)->note.message), __VA_ARGS__)
#define REFUSE(keeper, how, ...)                                                                   \
    ((keeper)->note.kind = NOTE_REFUSED, (keeper)->note.end_cause = (how), SAY(keeper, __VA_ARGS__),  \
     false)

bool keeper_owns(const struct keeper *keeper, const struct pair *pair)
{
    return strcmp(json_text_at(pair->value, "token"), keeper->token) == 0;
}

static bool wants(const struct keeper *keeper, const char *key)
{
    return json_is_true(json_object_get(keeper->order, key));
}

static struct wall slot_of(const struct keeper *keeper)
{
    return (struct wall){json_number_at(keeper->order, "slot")};
}

static bool must_claim(const struct keeper *keeper)
{
    return wants(keeper, "claim") && !keeper_owns(keeper, &keeper->keys[KEY_CLAIM]);
}

static bool consult_clocks(struct keeper *keeper)
{
    struct mark mark = board_read_mark(keeper->keys[KEY_CLAIM].value);

    if (keeper->has_witness || !must_claim(keeper) ||
        !mark_needs_witness(&mark, slot_of(keeper), clock_wall()))
        return true;
    keeper->has_witness = etcd_clock_offset(&keeper->etcd, &keeper->clock_offset_ms);
    return keeper->has_witness || error_set(&keeper->etcd.failure, "no member told the time");
}

/* A lease with most of its time left. One that is not used holds no key, and just expires. */
static bool obtain_lease(struct keeper *keeper)
{
    int64_t now_ms = clock_boot_ms(), wanted_ms = json_number_at(keeper->etcd.settings, "lease");

    if ((!wants(keeper, "exclusive") && keeper->key_count == KEY_FIRST_LOCK) ||
        (keeper->lease && now_ms - keeper->renewed_ms < keeper->lease_ms / 4))
        return true;
    json_t *reply =
        etcd_call(&keeper->etcd, "/v3/lease/grant",
                  json_pack("{so}", "TTL", json_digits((wanted_ms + SECOND_MS - 1) / SECOND_MS)));
    keeper->lease = json_number_at(reply, "ID");
    keeper->lease_ms = json_number_at(reply, "TTL") * SECOND_MS;
    keeper->renewed_ms = now_ms;
    json_decref(reply);
    return keeper->lease != 0;
}

void claim_prepare(struct keeper *keeper)
{
    if (!lanes_enter(keeper->lanes, 0))
        return;
    for (size_t i = 0; i < etcd_endpoint_count(&keeper->etcd); i++) {
        if (etcd_swap(&keeper->etcd, keeper->keys, keeper->key_count, NULL, NULL) != ETCD_UNKNOWN &&
            consult_clocks(keeper) && obtain_lease(keeper))
            break;
    }
    lanes_leave(keeper->lanes);
}

static void hold_back(const struct keeper *keeper)
{
    const json_t *winners = json_object_get(keeper->keys[KEY_CLAIM].value, "winners");

    for (size_t i = 0; must_claim(keeper) && i < json_array_size(winners); i++) {
        if (json_equal(json_array_get(winners, i), json_object_get(keeper->etcd.settings, "id"))) {
            poll(NULL, 0, (int)(WINNERS_KEPT - MIN(i, WINNERS_KEPT)) * HOLD_BACK_MS);
            return;
        }
    }
}

static void sign(const struct keeper *keeper, json_t *value)
{
    json_object_set_new(value, "token", json_string(keeper->token));
    json_object_set(value, "host", json_object_get(keeper->etcd.settings, "host"));
}

static void note_win(const struct keeper *keeper, json_t *claim)
{
    json_t *id = json_object_get(keeper->etcd.settings, "id"), *winners = json_pack("[O]", id);
    const json_t *before = json_object_get(claim, "winners");

    for (size_t i = 0; i < json_array_size(before) && json_array_size(winners) < WINNERS_KEPT;
         i++) {
        if (!json_equal(json_array_get(before, i), id))
            json_array_append(winners, json_array_get(before, i));
    }
    json_object_set_new(claim, "winners", winners);
    sign(keeper, claim);
}

static bool plan_claim(struct round *round, struct mark *mark, struct wall now, bool in_doubt)
{
    struct keeper *keeper = round->keeper;
    const char *host = json_text_at(keeper->keys[KEY_CLAIM].value, "host");
    int64_t ahead_ms = mark->slot.ms - now.ms;

    if ((round->writes_claim = keeper->has_witness && mark_recover(mark, now)))
        SAY(keeper,
            "the cluster's mark for this job was taken back: the clock of %.64s had put it %s "
            "ahead",
            host, duration_rough(ahead_ms).text);
    enum mark_verdict verdict = mark_judge(mark, slot_of(keeper), now);
    if (verdict == MARK_FREE) {
        mark_claim(mark, slot_of(keeper));
        note_win(keeper, round->claim);
        return round->writes_claim = true;
    }
    if (round->writes_claim) {
        keeper->note.kind = NOTE_REFUSED;
        keeper->note.end_cause = END_UNDECIDED;
        return false;
    }
    if (verdict == MARK_EARLY)
        return REFUSE(keeper, END_UNDECIDED,
                      "this host's clock is ahead of those of etcd's members; correct it");
    if (verdict == MARK_TOO_OLD)
        return REFUSE(keeper, END_UNDECIDED,
                      "the slot is too old for the cluster to know whether it ran");
    if (verdict == MARK_SPENT)
        return REFUSE(keeper, END_DECLINED,
                      "a host whose clock was ahead has already taken this slot");
    if (verdict == MARK_PASSED && in_doubt)
        return REFUSE(keeper, END_UNDECIDED,
                      "etcd's answer was unclear, and a later slot has been taken since");
    return REFUSE(keeper, END_DECLINED,
                  verdict == MARK_TAKEN ? "host %.64s took this slot"
                                        : "host %.64s had already taken a later slot",
                  host);
}

static bool is_free(const struct keeper *keeper, const struct pair *pair)
{
    return !pair->revision || keeper_owns(keeper, pair);
}

static void hold(struct round *round, const struct pair *pair)
{
    struct keeper *keeper = round->keeper;
    json_t *value = json_pack("{sO}", "job", json_object_get(keeper->order, "job"));

    sign(keeper, value);
    json_array_append_new(round->operations, etcd_put(&keeper->etcd, pair, value, keeper->lease));
    keeper->held = pair;
}

static bool plan_holds(struct round *round)
{
    struct keeper *keeper = round->keeper;
    const struct pair *running = &keeper->keys[KEY_RUNNING],
                      *end = keeper->keys + keeper->key_count;
    const struct pair *first_lock = keeper->keys + KEY_FIRST_LOCK, *lock = first_lock;

    while (lock < end && !is_free(keeper, lock))
        lock++;
    if (wants(keeper, "exclusive") && !is_free(keeper, running)) {
        if (wants(keeper, "replace")) {
            json_object_set(round->claim, "make_way", json_object_get(running->value, "token"));
            round->writes_claim = true;
        }
        return REFUSE(keeper, wants(keeper, "patient") ? END_DEFERRED : END_DECLINED,
                      "the previous run was still going on host %.64s",
                      json_text_at(running->value, "host"));
    }
    if (lock == end && lock != first_lock)
        return REFUSE(keeper, END_DEFERRED, "the lock %.128s is held by %.128s on host %.64s",
                      json_text_at(keeper->order, "lock"), json_text_at(first_lock->value, "job"),
                      json_text_at(first_lock->value, "host"));
    if (wants(keeper, "exclusive"))
        hold(round, running);
    if (lock < end)
        hold(round, lock);
    /* The write gives the run its fencing token, and keeps the job's keys from being removed. */
    return round->writes_claim = true;
}

static enum etcd_outcome play_round(struct keeper *keeper, bool *in_doubt)
{
    struct pair *claim = &keeper->keys[KEY_CLAIM];
    struct round round = {keeper, json_deep_copy(claim->value), false, json_array()};
    struct wall now = wall_add(clock_wall(), keeper->clock_offset_ms);
    struct mark mark = board_read_mark(claim->value);
    enum etcd_outcome outcome = ETCD_DONE;
    int64_t revision = 0;

    keeper->held = NULL;
    keeper->note = (struct note){.kind = NOTE_WON};
    bool ours = !must_claim(keeper) || plan_claim(&round, &mark, now, *in_doubt);
    if (ours)
        plan_holds(&round);
    board_write_mark(round.claim, &mark, now);
    if (round.writes_claim)
        json_array_append_new(round.operations,
                              etcd_put(&keeper->etcd, claim, json_incref(round.claim), 0));
    /* A slot that was seen to be taken stays taken, so that needs no second look. */
    if (ours || round.writes_claim || keeper->note.end_cause != END_DECLINED)
        outcome = etcd_swap(&keeper->etcd, keeper->keys, keeper->key_count,
                            json_incref(round.operations), &revision);
    *in_doubt |= outcome == ETCD_UNKNOWN;
    keeper->note.standing.fence = ours ? revision : 0;
    json_decref(round.claim);
    json_decref(round.operations);
    return outcome;
}

static void play_rounds(struct keeper *keeper)
{
    struct mono deadline = {clock_mono().ms + PATIENCE_MS};
    bool in_doubt = false;

    for (size_t failures = 0;;) {
        enum etcd_outcome outcome = consult_clocks(keeper) && obtain_lease(keeper)
                                        ? play_round(keeper, &in_doubt)
                                        : ETCD_UNKNOWN;
        if (outcome == ETCD_DONE)
            return;
        if (outcome == ETCD_UNKNOWN && !board_try_again(&keeper->etcd, &failures, deadline))
            break;
    }
    keeper->held = NULL;
    keeper->note = (struct note){.kind = NOTE_REFUSED, .end_cause = END_UNDECIDED};
    SAY(keeper, "the cluster gave no clear answer, so it was not run (%.250s)",
        keeper->etcd.failure.text);
}

void claim_slot(struct keeper *keeper)
{
    hold_back(keeper);
    lanes_enter(keeper->lanes, LANE_PATIENCE_S);
    play_rounds(keeper);
    lanes_leave(keeper->lanes);
}
