/* A lease agent's claim. Each round decides from what was last read, and has etcd apply the
 * decision only if none of those keys has changed. After an unclear answer the next round finds our
 * token if we did win. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "base/units.h"
#include "cluster/agent.h"
#include "cluster/limiter.h"
#include "cluster/steps.h"
#include "sys/clock.h"

/* The wait for the claim limiter, before GATEWAY_PATIENCE_MS starts. The supervisor allows a minute
 * for both. */
#define LIMITER_PATIENCE_S 40

/* The latest winners each hold back a little, the last one longest, so that the hosts take turns.
 */
#define WINNERS_KEPT 2
#define HOLD_BACK_MS 8

/* A run that waits behind a backfill has the next turn for this long. It tries every 30 seconds. */
#define TURN_MS (40 * SECOND_MS)

struct claim_round {
    struct lease_agent *agent;
    json_t *claim; /* the claim's next value */
    bool writes_claim;
    json_t *operations;
};

#define SAY(agent, ...) snprintf((agent)->reply.text, sizeof((agent)->reply.text), __VA_ARGS__)
#define REFUSE(agent, how, ...)                                                                    \
    ((agent)->reply.kind = LEASE_REFUSED, (agent)->reply.end_cause = (how),                        \
     SAY(agent, __VA_ARGS__), false)

static bool wants(const struct lease_agent *agent, const char *key)
{
    return json_is_true(json_object_get(agent->request, key));
}

static struct wall slot_of(const struct lease_agent *agent)
{
    return (struct wall){json_number_at(agent->request, "slot")};
}

static bool must_claim(const struct lease_agent *agent)
{
    return wants(agent, "claim") && !agent_owns(agent, &agent->keys[KEY_CLAIM]) &&
           !agent_owns(agent, &agent->keys[KEY_RESULT]);
}

static bool consult_clocks(struct lease_agent *agent)
{
    struct claim_mark mark = keys_read_mark(agent->keys[KEY_CLAIM].value);

    if (agent->has_witness || !must_claim(agent) ||
        !mark_needs_witness(&mark, slot_of(agent), clock_wall()))
        return true;
    agent->has_witness = gateway_clock_offset(&agent->etcd.gateway, &agent->clock_offset_ms);
    return agent->has_witness || error_set(&agent->etcd.gateway.failure, "no member told the time");
}

static bool is_free(const struct lease_agent *agent, const struct etcd_pair *pair)
{
    return !pair->revision || agent_owns(agent, pair);
}

/* A free place of the job's lock; NULL if all are taken, or if the job has no lock. */
static const struct etcd_pair *free_lock(const struct lease_agent *agent)
{
    for (size_t i = KEY_FIRST_LOCK; i < agent->key_count; i++) {
        if (is_free(agent, &agent->keys[i]))
            return &agent->keys[i];
    }
    return NULL;
}

static bool overlaps(const struct lease_agent *agent)
{
    return wants(agent, "exclusive") && !is_free(agent, &agent->keys[KEY_RUNNING]);
}

static bool lacks_lock(const struct lease_agent *agent)
{
    return agent->key_count > KEY_FIRST_LOCK && !free_lock(agent);
}

/* By the keys as they were last read, would the run hold any? A run that has to wait holds none. */
static bool needs_lease(const struct lease_agent *agent)
{
    return (wants(agent, "exclusive") || free_lock(agent) || steps_request(agent)) &&
           !overlaps(agent) && !lacks_lock(agent);
}

/* Get a lease with most of its time left. An unused lease holds no key, and just expires. */
static bool obtain_lease(struct lease_agent *agent)
{
    int64_t now_ms = clock_boot_ms(), wanted_ms = json_number_at(agent->etcd.settings, "lease");

    if (!needs_lease(agent) || (agent->lease && now_ms - agent->renewed_ms < agent->lease_ms / 4))
        return true;
    json_t *reply =
        etcd_call(&agent->etcd, "/v3/lease/grant",
                  json_pack("{so}", "TTL", json_digits((wanted_ms + SECOND_MS - 1) / SECOND_MS)));
    agent->lease = json_number_at(reply, "ID");
    agent->lease_ms = json_number_at(reply, "TTL") * SECOND_MS;
    agent->renewed_ms = now_ms;
    json_decref(reply);
    return agent->lease != 0;
}

static bool read_keys(struct lease_agent *agent)
{
    if (!agent->has_read)
        agent->has_read =
            etcd_swap(&agent->etcd, agent->keys, agent->key_count, NULL, NULL) != ETCD_UNKNOWN;
    return agent->has_read;
}

void claim_prepare(struct lease_agent *agent)
{
    if (!limiter_enter(agent->limiter, 0))
        return;
    if (read_keys(agent) && consult_clocks(agent))
        obtain_lease(agent);
    limiter_leave(agent->limiter);
}

static void hold_back(const struct lease_agent *agent)
{
    const json_t *winners = json_object_get(agent->keys[KEY_CLAIM].value, "winners");

    for (size_t i = 0; must_claim(agent) && i < json_array_size(winners); i++) {
        if (json_equal(json_array_get(winners, i), json_object_get(agent->etcd.settings, "id"))) {
            poll(NULL, 0, (int)(WINNERS_KEPT - MIN(i, WINNERS_KEPT)) * HOLD_BACK_MS);
            return;
        }
    }
}

static void add_winner(const struct lease_agent *agent, json_t *claim)
{
    json_t *id = json_object_get(agent->etcd.settings, "id"), *winners = json_pack("[O]", id);
    const json_t *before = json_object_get(claim, "winners");

    for (size_t i = 0; i < json_array_size(before) && json_array_size(winners) < WINNERS_KEPT;
         i++) {
        if (!json_equal(json_array_get(before, i), id))
            json_array_append(winners, json_array_get(before, i));
    }
    json_object_set_new(claim, "winners", winners);
    agent_sign(agent, claim);
}

static bool refuse_claim(struct lease_agent *agent, enum mark_verdict verdict, const char *host,
                         bool in_doubt)
{
    if (verdict == MARK_EARLY)
        return REFUSE(agent, END_UNDECIDED,
                      "this host's clock is ahead of those of etcd's members; correct it");
    if (verdict == MARK_TOO_OLD)
        return REFUSE(agent, END_UNDECIDED,
                      "the slot is too old for the cluster to know whether it ran");
    if (verdict == MARK_SPENT)
        return REFUSE(agent, END_DECLINED,
                      "a host whose clock was ahead has already taken this slot");
    if (verdict == MARK_PASSED && in_doubt)
        return REFUSE(agent, END_UNDECIDED,
                      "etcd's answer was unclear, and a later slot has been taken since");
    return REFUSE(agent, END_DECLINED,
                  verdict == MARK_TAKEN ? "host %.64s" TOOK_THIS_SLOT
                                        : "host %.64s had already taken a later slot",
                  host);
}

static bool plan_claim(struct claim_round *round, struct claim_mark *mark, struct wall now,
                       bool in_doubt)
{
    struct lease_agent *agent = round->agent;
    const char *host = json_text_at(agent->keys[KEY_CLAIM].value, "host");
    int64_t ahead_ms = mark->slot.ms - now.ms;

    if ((round->writes_claim = agent->has_witness && mark_recover(mark, now)))
        SAY(agent,
            "the cluster's mark for this job was taken back: the clock of %.64s had put it %s "
            "ahead",
            host, duration_rough(ahead_ms).text);
    enum mark_verdict verdict = mark_judge(mark, slot_of(agent), now);
    enum step_slot own_key = steps_judge_slot(agent);
    if (own_key == STEP_SLOT_TAKEN) {
        verdict = MARK_TAKEN;
        host = json_text_at(agent->keys[KEY_RESULT].value, "host");
    } else if (own_key == STEP_SLOT_FREE && (verdict == MARK_TAKEN || verdict == MARK_PASSED)) {
        return round->writes_claim = true;
    }
    if (verdict == MARK_FREE) {
        mark_claim(mark, slot_of(agent));
        add_winner(agent, round->claim);
        return round->writes_claim = true;
    }
    if (round->writes_claim) {
        agent->reply.kind = LEASE_REFUSED;
        agent->reply.end_cause = END_UNDECIDED;
        return false;
    }
    return refuse_claim(agent, verdict, host, in_doubt);
}

static void hold(struct claim_round *round, const struct etcd_pair *pair)
{
    struct lease_agent *agent = round->agent;
    json_t *value = json_pack("{sO}", "job", json_object_get(agent->request, "job"));

    agent_sign(agent, value);
    json_object_set(value, "gives_way", json_object_get(agent->request, "gives_way"));
    json_array_append_new(round->operations, etcd_put(&agent->etcd, pair, value, agent->lease));
    agent->held = pair;
}

static bool plan_holds(struct claim_round *round)
{
    struct lease_agent *agent = round->agent;
    const struct etcd_pair *running = &agent->keys[KEY_RUNNING];
    const struct etcd_pair *first_lock = agent->keys + KEY_FIRST_LOCK, *lock = free_lock(agent);

    if (wants(agent, "gives_way") && json_number_at(round->claim, "turn") > clock_wall().ms)
        return REFUSE(agent, END_DEFERRED, "a regular slot of the job goes first");
    if (overlaps(agent)) {
        bool is_backfill = json_is_true(json_object_get(running->value, "gives_way"));
        if (is_backfill && !wants(agent, "gives_way")) {
            keys_set_number(round->claim, "turn", clock_wall().ms + TURN_MS);
            round->writes_claim = true;
        }
        if (wants(agent, "replace") && !is_backfill && !wants(agent, "gives_way")) {
            json_object_set(round->claim, "make_way", json_object_get(running->value, "token"));
            round->writes_claim = true;
        }
        return REFUSE(agent, wants(agent, "patient") || is_backfill ? END_DEFERRED : END_DECLINED,
                      "the previous run was still going on host %.64s",
                      json_text_at(running->value, "host"));
    }
    if (lacks_lock(agent))
        return REFUSE(agent, END_DEFERRED, "the lock %.128s is held by %.128s on host %.64s",
                      json_text_at(agent->request, "lock"), json_text_at(first_lock->value, "job"),
                      json_text_at(first_lock->value, "host"));
    if (wants(agent, "exclusive"))
        hold(round, running);
    if (lock)
        hold(round, lock);
    if (steps_request(agent))
        hold(round, &agent->keys[KEY_ALIVE]);
    json_object_del(round->claim, "turn");
    /* The write gives the run its fencing token, and keeps the job's keys from being removed. */
    return round->writes_claim = true;
}

static enum etcd_result play_round(struct lease_agent *agent, bool *in_doubt)
{
    struct etcd_pair *claim = &agent->keys[KEY_CLAIM];
    struct claim_round round = {agent, json_deep_copy(claim->value), false, json_array()};
    struct wall now = wall_add(clock_wall(), agent->clock_offset_ms);
    struct claim_mark mark = keys_read_mark(claim->value);
    enum etcd_result result = ETCD_DONE;
    size_t unanswered = agent->etcd.gateway.unanswered;
    int64_t revision = 0;

    agent->held = NULL;
    agent->reply = (struct lease_message){.kind = LEASE_WON};
    bool ours = must_claim(agent)
                    ? plan_claim(&round, &mark, now, *in_doubt)
                    : !steps_was_given_up(agent) ||
                          REFUSE(agent, END_UNDECIDED,
                                 "it waited for so long that the cluster gave up on its slot");
    if (ours)
        plan_holds(&round);
    keys_write_mark(round.claim, &mark, now);
    if (ours && steps_request(agent))
        round.writes_claim |= steps_plan(agent, round.claim, round.operations, now);
    if (round.writes_claim)
        json_array_append_new(round.operations,
                              etcd_put(&agent->etcd, claim, json_incref(round.claim), 0));
    /* A slot that was seen to be taken stays taken, so etcd need not be asked again. */
    if (ours || round.writes_claim || agent->reply.end_cause != END_DECLINED)
        result = etcd_swap(&agent->etcd, agent->keys, agent->key_count,
                           json_incref(round.operations), &revision);
    *in_doubt |= result == ETCD_UNKNOWN || agent->etcd.gateway.unanswered > unanswered;
    agent->reply.standing.fence = ours ? revision : 0;
    json_decref(round.claim);
    json_decref(round.operations);
    return result;
}

static void play_rounds(struct lease_agent *agent)
{
    struct mono deadline = {clock_mono().ms + GATEWAY_PATIENCE_MS};
    bool in_doubt = false;

    for (;;) {
        enum etcd_result result = read_keys(agent) && consult_clocks(agent) && obtain_lease(agent)
                                      ? play_round(agent, &in_doubt)
                                      : ETCD_UNKNOWN;
        if (result == ETCD_DONE)
            return;
        if (result == ETCD_UNKNOWN && !keys_try_again(deadline))
            break;
    }
    agent->held = NULL;
    agent->reply = (struct lease_message){.kind = LEASE_REFUSED, .end_cause = END_UNDECIDED};
    SAY(agent, "the cluster gave no clear answer, so it was not run (%.250s)",
        agent->etcd.gateway.failure.text);
}

void claim_slot(struct lease_agent *agent)
{
    hold_back(agent);
    limiter_enter(agent->limiter, LIMITER_PATIENCE_S);
    play_rounds(agent);
    limiter_leave(agent->limiter);
}
