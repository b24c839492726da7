#include "cluster/keeper.h"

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
#include "sys/clock.h"
#include "sys/file.h"

#define RENEWALS_PER_LEASE 6
#define RENEW_AGAIN_MS 50

/* The keeper outlasts its run by up to this, to get the result shared. */
#define SHARE_PATIENCE_MS (10 * MINUTE_MS)

struct sharing {
    struct keeper *keeper;
    const struct note *ended;
};

static bool hear(struct note *note)
{
    return recv(STDIN_FILENO, note, sizeof(*note), MSG_TRUNC) == sizeof(*note);
}

static void tell(struct keeper *keeper, enum note_kind kind)
{
    keeper->note.kind = kind;
    keeper->note.lease_ms = keeper->held ? keeper->lease_ms : 0;
    keeper->note.expires_ms = keeper->renewed_ms + keeper->lease_ms;
    send(STDIN_FILENO, &keeper->note, sizeof(keeper->note), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void tell_to_stop(struct keeper *keeper, enum end_cause end_cause, const char *why)
{
    keeper->note.end_cause = end_cause;
    snprintf(keeper->note.message, sizeof(keeper->note.message), "%s", why);
    tell(keeper, NOTE_STOP);
}

static void note_standing(struct keeper *keeper, const json_t *record)
{
    keeper->note.standing.failures = json_number_at(record, "failures");
    keeper->note.standing.stale = json_number_at(record, "stale");
}

/* A leader that has been deposed may still say yes, so a read, which takes a quorum, has to agree.
 */
static bool renew(struct keeper *keeper)
{
    int64_t sent_ms = clock_boot_ms();
    json_t *reply = etcd_call(&keeper->etcd, "/v3/lease/keepalive",
                              json_pack("{so}", "ID", json_digits(keeper->lease)));
    bool alive = json_number_at(reply, "TTL") > 0;
    bool answered = reply && etcd_swap(&keeper->etcd, keeper->keys, keeper->key_count, NULL,
                                       NULL) != ETCD_UNKNOWN;

    json_decref(reply);
    if (!answered)
        return false;
    if (!keeper_owns(keeper, keeper->held)) {
        tell_to_stop(keeper, END_UNLEASED, "it was stopped because its lease in etcd had gone");
        return true;
    }
    if (alive) {
        keeper->renewed_ms = sent_ms;
        tell(keeper, NOTE_RENEWED);
    }
    if (strcmp(json_text_at(keeper->keys[KEY_CLAIM].value, "make_way"), keeper->token) == 0)
        tell_to_stop(keeper, END_REPLACED,
                     "a newer run on another host replaced it: this job has overlap: replace");
    return alive;
}

/* False if the supervisor has gone. Its job then has nobody to stop it, and must not outlast the
 * lease. */
static bool hold_until_ended(struct keeper *keeper, struct note *heard)
{
    struct pollfd supervisor = {.fd = STDIN_FILENO, .events = POLLIN};
    int64_t wait_ms = keeper->lease_ms / RENEWALS_PER_LEASE;
    pid_t group = 0;

    for (;;) {
        if (poll(&supervisor, 1, keeper->held ? (int)wait_ms : -1) <= 0) {
            wait_ms = keeper->held && renew(keeper) ? keeper->lease_ms / RENEWALS_PER_LEASE
                                                    : RENEW_AGAIN_MS;
        } else if (!hear(heard)) {
            if (keeper->held && group > 1)
                kill(-group, SIGKILL);
            return false;
        } else if (heard->kind == NOTE_ENDED) {
            return true;
        } else {
            group = (pid_t)heard->pid;
        }
    }
}

static bool add_result(void *context, json_t *record)
{
    const struct sharing *sharing = context;
    struct keeper *keeper = sharing->keeper;
    const struct note *ended = sharing->ended;

    if (strcmp(json_text_at(record, "token"), keeper->token) == 0)
        return false;
    note_standing(keeper, record);
    json_object_update_new(record, json_pack("{sssOsOsOsssIsI}", "token", keeper->token, "host",
                                             json_object_get(keeper->etcd.settings, "host"), "id",
                                             json_object_get(keeper->etcd.settings, "id"), "slot",
                                             json_object_get(keeper->order, "slot"), "result",
                                             result_name(ended->result), "started",
                                             (json_int_t)ended->started.ms, "finished",
                                             (json_int_t)ended->finished.ms));
    if (ended->result == RESULT_OK) {
        board_set_number(record, "last_success", ended->finished.ms);
        board_set_number(record, "failures", 0);
        board_set_number(record, "stale", 0);
    } else if (ended->is_last && result_is_failure(ended->result)) {
        board_set_number(record, "failures", keeper->note.standing.failures + 1);
    }
    return true;
}

static void release_lease(struct keeper *keeper)
{
    json_t *reply = NULL;

    for (size_t i = 0; keeper->held && !reply && i < etcd_endpoint_count(&keeper->etcd); i++)
        reply = etcd_call(&keeper->etcd, "/v3/lease/revoke",
                          json_pack("{so}", "ID", json_digits(keeper->lease)));
    json_decref(reply);
}

/* The result goes first, so that whoever takes the lease next sees it. */
static void see_through(struct keeper *keeper)
{
    struct note ended;

    if (!hold_until_ended(keeper, &ended))
        ended = (struct note){.result = RESULT_LOST,
                              .is_last = true,
                              .started = clock_wall(),
                              .finished = clock_wall()};
    if (ended.result != RESULT_NONE)
        board_update(&keeper->etcd, &keeper->keys[KEY_RECORD], 1, add_result,
                     &(struct sharing){keeper, &ended},
                     (struct mono){clock_mono().ms + SHARE_PATIENCE_MS});
    release_lease(keeper);
    tell(keeper, NOTE_RELEASED);
}

static void name_keys(struct keeper *keeper)
{
    static const char *const kinds[KEY_FIRST_LOCK] = {BOARD_CLAIMS, BOARD_RECORDS, BOARD_RUNNING};
    const char *lock = json_text_at(keeper->order, "lock");

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        *ARRAY_PUSH(keeper->keys, keeper->key_count) =
            pair_new(kinds[i], json_text_at(keeper->order, "job"));
    for (int64_t i = 0; *lock && i < json_number_at(keeper->order, "capacity"); i++) {
        char *place = mem_printf("%s/%" PRId64, lock, i);
        *ARRAY_PUSH(keeper->keys, keeper->key_count) = pair_new(BOARD_LOCKS, place);
        free(place);
    }
}

void keeper_main(const json_t *order)
{
    struct keeper keeper = {.order = order};
    uint64_t random[2];
    struct note go;

    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return;
    snprintf(keeper.token, sizeof(keeper.token), "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    etcd_init(&keeper.etcd, json_object_get(order, "cluster"));
    keeper.lanes =
        open(json_text_at(order, "lanes"), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    name_keys(&keeper);
    claim_prepare(&keeper);
    if (hear(&go)) {
        claim_slot(&keeper);
        note_standing(&keeper, keeper.keys[KEY_RECORD].value);
        tell(&keeper, keeper.note.kind);
        if (keeper.note.kind == NOTE_WON)
            see_through(&keeper);
    }
    for (size_t i = 0; i < keeper.key_count; i++)
        pair_destroy(&keeper.keys[i]);
    free(keeper.keys);
    file_close(&keeper.lanes);
    etcd_destroy(&keeper.etcd);
}
