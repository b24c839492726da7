#include "cluster/agent.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "cluster/steps.h"
#include "job/variables.h"
#include "sys/clock.h"
#include "sys/file.h"

#define RENEWALS_PER_LEASE 6
#define RENEW_AGAIN_MS 50

/* The lease agent outlasts its run by up to this time, to get the result shared. */
#define SHARE_PATIENCE_MS (10 * MINUTE_MS)

struct shared_result {
    struct lease_agent *agent;
    const struct lease_message *ended;
};

struct heard_message {
    struct lease_message message;
    char given[VARIABLES_FILE_MAX + KIB];
};

static bool hear(struct heard_message *heard)
{
    ssize_t size = recv(STDIN_FILENO, heard, sizeof(*heard) - 1, MSG_TRUNC);

    if (size < (ssize_t)sizeof(heard->message) || size >= (ssize_t)sizeof(*heard))
        return false;
    ((char *)heard)[size] = '\0';
    return true;
}

static void tell(struct lease_agent *agent, enum lease_message_kind kind)
{
    agent->reply.kind = kind;
    agent->reply.lease_ms = agent->held ? agent->lease_ms : 0;
    agent->reply.expires_ms = agent->renewed_ms + agent->lease_ms;
    send(STDIN_FILENO, &agent->reply, sizeof(agent->reply), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void tell_to_stop(struct lease_agent *agent, enum end_cause end_cause, const char *why)
{
    agent->reply.end_cause = end_cause;
    snprintf(agent->reply.text, sizeof(agent->reply.text), "%s", why);
    tell(agent, LEASE_STOP);
}

static void take_standing(struct lease_agent *agent, const json_t *record)
{
    agent->reply.standing.failures = json_number_at(record, "failures");
    agent->reply.standing.stale = json_number_at(record, "stale");
}

/* A deposed etcd leader may still confirm a renewal. So the keys are read too, which takes a
 * quorum.
 */
static bool renew(struct lease_agent *agent)
{
    int64_t sent_ms = clock_boot_ms();
    json_t *reply = etcd_call(&agent->etcd, "/v3/lease/keepalive",
                              json_pack("{so}", "ID", json_digits(agent->lease)));
    bool alive = json_number_at(reply, "TTL") > 0;
    bool answered =
        reply && etcd_swap(&agent->etcd, agent->keys, agent->key_count, NULL, NULL) != ETCD_UNKNOWN;

    json_decref(reply);
    if (!answered)
        return false;
    if (!agent_owns(agent, agent->held)) {
        tell_to_stop(agent, END_UNLEASED, "it was stopped because its lease in etcd had gone");
        return true;
    }
    if (alive) {
        agent->renewed_ms = sent_ms;
        tell(agent, LEASE_RENEWED);
    }
    if (strcmp(json_text_at(agent->keys[KEY_CLAIM].value, "make_way"), agent->token) == 0)
        tell_to_stop(agent, END_REPLACED,
                     "a newer run on another host replaced it: this job has overlap: replace");
    return alive;
}

/* False if the supervisor has gone. The kernel has then killed the job (see run/deadman.h), unless
 * the supervisor was of release 0.1.0, which names the job's group for this process to kill. */
static bool hold_until_ended(struct lease_agent *agent, struct heard_message *heard)
{
    struct pollfd supervisor = {.fd = STDIN_FILENO, .events = POLLIN};
    int64_t wait_ms = agent->lease_ms / RENEWALS_PER_LEASE;
    pid_t group = 0;

    for (;;) {
        if (poll(&supervisor, 1, agent->held ? (int)wait_ms : -1) <= 0) {
            wait_ms =
                agent->held && renew(agent) ? agent->lease_ms / RENEWALS_PER_LEASE : RENEW_AGAIN_MS;
        } else if (!hear(heard)) {
            if (agent->held && group > 1)
                kill(-group, SIGKILL);
            return false;
        } else if (heard->message.kind == LEASE_ENDED) {
            return true;
        } else {
            group = (pid_t)heard->message.pid;
        }
    }
}

static bool add_result(void *context, json_t *record)
{
    const struct shared_result *sharing = context;
    struct lease_agent *agent = sharing->agent;
    const struct lease_message *ended = sharing->ended;

    if (strcmp(json_text_at(record, "token"), agent->token) == 0)
        return false;
    take_standing(agent, record);
    /* A success for a past slot says nothing of the job's health. */
    if (ended->result == RESULT_OK && json_is_true(json_object_get(agent->request, "aside")))
        return false;
    json_object_update_new(record, json_pack("{sssOsOsOsssIsI}", "token", agent->token, "host",
                                             json_object_get(agent->etcd.settings, "host"), "id",
                                             json_object_get(agent->etcd.settings, "id"), "slot",
                                             json_object_get(agent->request, "slot"), "result",
                                             result_name(ended->result), "started",
                                             (json_int_t)ended->started.ms, "finished",
                                             (json_int_t)ended->finished.ms));
    keys_set_number(record, "retried", result_is_failure(ended->result) && !ended->is_last);
    keys_set_number(record, "step", steps_request(agent) != NULL);
    keys_set_number(record, "fence", agent->reply.standing.fence);
    keys_set_number(record, "lacks_values", ended->gave_values);
    if (ended->result == RESULT_OK) {
        keys_set_number(record, "last_success", ended->finished.ms);
        keys_set_number(record, "failures", 0);
        keys_set_number(record, "stale", 0);
    } else if (ended->result == RESULT_SKIPPED) {
        keys_set_number(record, "failures", 0);
    } else if (ended->is_last && result_is_failure(ended->result)) {
        keys_set_number(record, "failures", agent->reply.standing.failures + 1);
    }
    return true;
}

static void release_lease(struct lease_agent *agent)
{
    if (agent->held)
        json_decref(etcd_call(&agent->etcd, "/v3/lease/revoke",
                              json_pack("{so}", "ID", json_digits(agent->lease))));
}

/* The result goes first, so that whoever takes the lease next sees it. */
static void finish_run(struct lease_agent *agent)
{
    struct heard_message heard;
    const struct lease_message *ended = &heard.message;

    if (!hold_until_ended(agent, &heard))
        heard = (struct heard_message){.message = (struct lease_message){.result = RESULT_LOST,
                                                                         .is_last = true,
                                                                         .started = clock_wall(),
                                                                         .finished = clock_wall()}};
    struct mono deadline = {clock_mono().ms + SHARE_PATIENCE_MS};
    if (ended->result != RESULT_NONE && steps_request(agent))
        steps_share(agent, ended, heard.given, deadline);
    if (ended->result != RESULT_NONE)
        keys_update(&agent->etcd, &agent->keys[KEY_RECORD], 1, add_result,
                    &(struct shared_result){agent, ended}, deadline);
    release_lease(agent);
    tell(agent, LEASE_RELEASED);
}

static void name_keys(struct lease_agent *agent)
{
    static const char *const kinds[KEY_RESULT] = {KEYS_CLAIMS, KEYS_RECORDS, KEYS_RUNNING};
    const char *lock = json_text_at(agent->request, "lock");
    const char *job = json_text_at(agent->request, "job");

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        *ARRAY_PUSH(agent->keys, agent->key_count) = pair_new(kinds[i], job);
    *ARRAY_PUSH(agent->keys, agent->key_count) =
        keys_result(job, json_number_at(agent->request, "slot"));
    *ARRAY_PUSH(agent->keys, agent->key_count) = keys_alive(job, agent->token);
    for (int64_t i = 0; *lock && i < json_number_at(agent->request, "capacity"); i++) {
        char *place = mem_printf("%s/%" PRId64, lock, i);
        *ARRAY_PUSH(agent->keys, agent->key_count) = pair_new(KEYS_LOCKS, place);
        free(place);
    }
}

void agent_main(const json_t *request)
{
    struct lease_agent agent = {.request = request};
    uint64_t random[2];
    struct heard_message go;

    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return;
    snprintf(agent.token, sizeof(agent.token), "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    etcd_init(&agent.etcd, json_object_get(request, "cluster"));
    agent.limiter =
        open(json_text_at(request, "lanes"), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    name_keys(&agent);
    claim_prepare(&agent);
    if (hear(&go)) {
        claim_slot(&agent);
        take_standing(&agent, agent.keys[KEY_RECORD].value);
        tell(&agent, agent.reply.kind);
        if (agent.reply.kind == LEASE_WON)
            finish_run(&agent);
    }
    for (size_t i = 0; i < agent.key_count; i++)
        pair_destroy(&agent.keys[i]);
    free(agent.keys);
    file_close(&agent.limiter);
    etcd_destroy(&agent.etcd);
}
