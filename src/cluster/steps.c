#include "cluster/steps.h"

#include <string.h>

#include "base/base64.h"
#include "base/mem.h"
#include "sys/clock.h"

#define SLOTS_KEPT 100
#define CHECKS_MS 50

/* How long after it was due a winner may take to try again. */
#define WAIT_GRACE_MS (15 * MINUTE_MS)

struct step_ending {
    const struct lease_agent *agent;
    const struct lease_message *ended;
    const char *given;
};

static bool step_has(const struct lease_agent *agent, const char *key)
{
    return json_is_true(json_object_get(steps_request(agent), key));
}

static bool is_open(const json_t *value)
{
    return result_is_open(result_find(json_text_at(value, "result")));
}

static void set_result(json_t *value, const char *key, enum result result)
{
    json_object_set_new(value, key, json_string(result_name(result)));
}

/* The latest slot that may have been taken and has no key. Claims of a job that was no step then,
 * or of an older release, have moved the mark alone. */
static int64_t unknown_until(const json_t *claim)
{
    int64_t mark = json_number_at(claim, "slot");

    return MAX(json_number_at(claim, "dropped"),
               mark == json_number_at(claim, "step_slot") ? 0 : mark);
}

enum step_slot steps_judge_slot(const struct lease_agent *agent)
{
    const struct etcd_pair *pair = &agent->keys[KEY_RESULT];

    if (!step_has(agent, "follows"))
        return STEP_SLOT_UNKNOWN;
    /* A slot runs again if a user has run a parent again since. */
    if (pair->revision)
        return !is_open(pair->value) &&
                       json_number_at(agent->request, "again_before") > keys_fence(pair)
                   ? STEP_SLOT_FREE
                   : STEP_SLOT_TAKEN;
    return json_number_at(agent->request, "slot") > unknown_until(agent->keys[KEY_CLAIM].value)
               ? STEP_SLOT_FREE
               : STEP_SLOT_UNKNOWN;
}

bool steps_was_given_up(const struct lease_agent *agent)
{
    return step_has(agent, "resumes") && json_object_get(agent->keys[KEY_RESULT].value, "found_by");
}

static void list_slot(struct lease_agent *agent, json_t *claim, json_t *operations)
{
    json_t *slot = json_object_get(agent->request, "slot"), *kept = json_array();
    const json_t *before = json_object_get(claim, "kept");
    int64_t dropped = unknown_until(agent->keys[KEY_CLAIM].value);

    for (size_t i = 0; i < json_array_size(before); i++) {
        if (!json_equal(json_array_get(before, i), slot))
            json_array_append(kept, json_array_get(before, i));
    }
    if (json_array_size(kept) >= SLOTS_KEPT) {
        int64_t oldest = json_integer_value(json_array_get(kept, 0));
        struct etcd_pair pair = keys_result(json_text_at(agent->request, "job"), oldest);
        json_array_append_new(operations, etcd_delete(&agent->etcd, &pair));
        json_array_remove(kept, 0);
        dropped = MAX(dropped, oldest);
        pair_destroy(&pair);
    }
    json_array_append(kept, slot);
    json_object_set_new(claim, "kept", kept);
    keys_set_number(claim, "dropped", dropped);
    keys_set_number(claim, "step_slot", json_number_at(claim, "slot"));
}

static json_t *new_value(const struct lease_agent *agent, enum result result)
{
    json_t *value = json_deep_copy(steps_request(agent));

    agent_sign(agent, value);
    json_object_set(value, "id", json_object_get(agent->etcd.settings, "id"));
    json_object_set(value, "slot", json_object_get(agent->request, "slot"));
    set_result(value, "result", result);
    return value;
}

/* A run by hand that does not start leaves the slot as it was. */
bool steps_plan(struct lease_agent *agent, json_t *claim, json_t *operations, struct wall now)
{
    const struct etcd_pair *pair = &agent->keys[KEY_RESULT];
    bool resumes = step_has(agent, "resumes"), starts = agent->reply.kind == LEASE_WON;
    json_t *value;

    if (starts) {
        value = new_value(agent, RESULT_RUNNING);
        keys_set_number(value, "started", now.ms);
    } else if (!resumes && !json_is_true(json_object_get(agent->request, "claim"))) {
        return false;
    } else if (agent->reply.end_cause == END_DEFERRED) {
        value = resumes && is_open(pair->value) ? json_deep_copy(pair->value)
                                                : new_value(agent, RESULT_WAITING);
        keys_set_number(value, "until", now.ms + WAIT_GRACE_MS);
    } else {
        value = new_value(agent, RESULT_SKIPPED);
        keys_set_number(value, "finished", now.ms);
    }
    json_array_append_new(operations, etcd_put(&agent->etcd, pair, value, 0));
    list_slot(agent, claim, operations);
    return true;
}

static bool add_ending(void *context, json_t *value)
{
    const struct step_ending *ending = context;
    const struct lease_agent *agent = ending->agent;
    const struct lease_message *ended = ending->ended;
    struct buf given = {0};

    /* A user has asked for the slot again meanwhile, and that run counts. */
    if (agent->keys[KEY_RESULT].revision && !agent_owns(agent, &agent->keys[KEY_RESULT]))
        return false;
    json_object_clear(value);
    json_object_update_new(value, new_value(agent, ended->result));
    keys_set_number(value, "fence", agent->reply.standing.fence);
    keys_set_number(value, "started", ended->started.ms);
    keys_set_number(value, "finished", ended->finished.ms);
    keys_set_number(value, "lacks_values", ended->gave_values && !*ending->given);
    base64_encode(&given, ending->given, strlen(ending->given));
    json_object_set_new(value, "given", json_string(buf_str(&given)));
    buf_destroy(&given);
    if (result_is_failure(ended->result) && !ended->is_last) {
        set_result(value, "result", RESULT_WAITING);
        set_result(value, "so_far", ended->result);
        keys_set_number(value, "until",
                        ended->finished.ms + json_number_at(agent->request, "retry_delay") +
                            WAIT_GRACE_MS);
    }
    return true;
}

/* If the key has been dropped while the run went on, only the watches get to see the result. */
void steps_share(struct lease_agent *agent, const struct lease_message *ended, const char *given,
                 struct mono deadline)
{
    struct etcd_pair *result = &agent->keys[KEY_RESULT], *claim = &agent->keys[KEY_CLAIM];
    const json_t *kept;

    if (!keys_update(&agent->etcd, result, 1, add_ending,
                     &(struct step_ending){agent, ended, given}, deadline) ||
        etcd_swap(&agent->etcd, claim, 1, NULL, NULL) == ETCD_UNKNOWN)
        return;
    kept = json_object_get(claim->value, "kept");
    for (size_t i = 0; i < json_array_size(kept); i++) {
        if (json_equal(json_array_get(kept, i), json_object_get(agent->request, "slot")))
            return;
    }
    etcd_swap(&agent->etcd, result, 1, json_pack("[o]", etcd_delete(&agent->etcd, result)), NULL);
}

static int64_t next_check_ms(const struct etcd *etcd)
{
    return clock_mono().ms + json_number_at(etcd->settings, "lease") / 2;
}

void steps_note(json_t *open, const struct etcd *etcd, const struct etcd_pair *pair)
{
    const char *name = pair_name(pair, KEYS_RESULTS);

    if (pair->revision && is_open(pair->value))
        keys_set_number(open, name, next_check_ms(etcd));
    else
        json_object_del(open, name);
}

/* `pairs` are the slot's key and the job's record. */
static void give_up(struct etcd *etcd, struct etcd_pair *pairs, bool was_running)
{
    static const char *const recorded[] = {"token",  "host",    "id",      "slot",
                                           "result", "started", "finished"};
    json_t *value = json_deep_copy(pairs[0].value), *record = json_deep_copy(pairs[1].value);
    enum result so_far = result_find(json_text_at(value, "so_far"));
    enum result result = was_running ? RESULT_LOST : so_far ? so_far : RESULT_MISSED;

    set_result(value, "result", result);
    keys_set_number(value, "fence", keys_fence(&pairs[0]));
    keys_set_number(value, "finished", clock_wall().ms);
    json_object_set(value, "found_by", json_object_get(etcd->settings, "id"));
    for (size_t i = 0; i < ARRAY_SIZE(recorded); i++)
        json_object_set(record, recorded[i], json_object_get(value, recorded[i]));
    keys_set_number(record, "step", 1);
    keys_set_number(record, "retried", 0);
    keys_set_number(record, "failures", json_number_at(record, "failures") + 1);
    json_t *operations = json_pack("[o]", etcd_put(etcd, &pairs[0], value, 0));
    if (result_is_failure(result))
        json_array_append_new(operations, etcd_put(etcd, &pairs[1], json_incref(record), 0));
    json_decref(record);
    etcd_swap(etcd, pairs, 2, operations, NULL);
}

/* A winner writes its result before it gives up its lease, so give_up() then finds a conflict. */
static void check_slot(struct etcd *etcd, const char *name)
{
    char *job = mem_printf("%.*s", (int)strcspn(name, "/"), name);
    struct etcd_pair pairs[] = {pair_new(KEYS_RESULTS, name), pair_new(KEYS_RECORDS, job)};

    if (etcd_swap(etcd, pairs, 2, NULL, NULL) != ETCD_UNKNOWN && is_open(pairs[0].value)) {
        struct etcd_pair alive = keys_alive(job, json_text_at(pairs[0].value, "token"));
        int64_t until_ms = json_number_at(pairs[0].value, "until");
        if (until_ms ? until_ms < clock_wall().ms
                     : etcd_swap(etcd, &alive, 1, NULL, NULL) == ETCD_DONE)
            give_up(etcd, pairs, !until_ms);
        pair_destroy(&alive);
    }
    pair_destroy(&pairs[0]);
    pair_destroy(&pairs[1]);
    free(job);
}

void steps_check(json_t *open, struct etcd *etcd)
{
    int64_t now_ms = clock_mono().ms;
    const char *name;
    json_t *due;

    json_object_foreach(open, name, due)
    {
        if (json_integer_value(due) > now_ms)
            continue;
        json_integer_set(due, next_check_ms(etcd));
        check_slot(etcd, name);
        /* The follower has other work, and a call that fails takes seconds. */
        if (clock_mono().ms - now_ms > CHECKS_MS)
            return;
    }
}
