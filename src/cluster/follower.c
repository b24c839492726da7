#include "cluster/follower.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "cluster/keys.h"
#include "sys/clock.h"

#define MESSAGE_MAX_BYTES (64 * KIB)
#define POLL_MS 200
#define QUERY_PATIENCE_MS (2 * SECOND_MS)
#define TIDY_MS HOUR_MS

struct follower {
    struct etcd etcd;
    int64_t revision; /* records are known up to this one */
    bool told, reachable;
    size_t told_endpoint;
    struct mono next_tidy, next_compaction;
    int64_t revision_to_compact;
    struct wall trusted_now; /* while tidying */
};

struct follower_query {
    const struct follower *follower;
    const json_t *asked;
    const struct etcd_pair *claim;
    bool yes;
};

json_t *follower_receive(void)
{
    char message[MESSAGE_MAX_BYTES];
    ssize_t size = recv(STDIN_FILENO, message, sizeof(message), 0);

    return size > 0 ? json_loadb(message, (size_t)size, 0, NULL) : NULL;
}

static void send_message(json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);

    if (text)
        send(STDIN_FILENO, text, strlen(text), MSG_NOSIGNAL);
    free(text);
    json_decref(message);
}

static void send_record(void *context, const char *name, const struct etcd_pair *pair)
{
    (void)context;
    send_message(json_pack("{sssO}", "job", name, "record", pair->value));
}

/* Nothing is listed unless etcd's revision has moved. */
static bool poll_records(struct follower *follower)
{
    struct etcd_pair probe = pair_new(KEYS_RECORDS, "");
    int64_t revision = 0;
    bool ok = etcd_swap(&follower->etcd, &probe, 1, NULL, &revision) != ETCD_UNKNOWN;

    pair_destroy(&probe);
    /* The revision goes back when etcd is restored from a snapshot. */
    if (ok && revision < follower->revision)
        follower->revision = 0;
    ok = ok && (revision == follower->revision ||
                etcd_each(&follower->etcd, KEYS_RECORDS, follower->revision, send_record, NULL));
    if (ok)
        follower->revision = revision;
    return ok;
}

static void follow(struct follower *follower)
{
    bool reachable = false;

    for (size_t i = 0; !reachable && i < etcd_endpoint_count(&follower->etcd); i++)
        reachable = poll_records(follower);
    if (!follower->told || reachable != follower->reachable ||
        (reachable && follower->etcd.endpoint != follower->told_endpoint))
        send_message(json_pack("{sbsIso}", "reachable", reachable, "endpoint",
                               (json_int_t)follower->etcd.endpoint, "failure",
                               json_of_text(follower->etcd.failure.text)));
    follower->told = true;
    follower->reachable = reachable;
    follower->told_endpoint = follower->etcd.endpoint;
}

/* The first host to write an alert's stamp in the record is the one to send it. */
static bool take_alert(void *context, json_t *record)
{
    struct follower_query *query = context;
    const char *op = json_text_at(query->asked, "op");
    int64_t instant = json_number_at(query->asked, "instant");
    bool stale = strcmp(op, "stale") == 0;
    json_t *signature = json_pack("[OO]", json_object_get(query->follower->etcd.settings, "id"),
                                  json_object_get(query->asked, "id"));

    /* For `stale` a success is due since the instant; for `missed` it is the slot. */
    bool needless =
        stale ? json_number_at(record, "last_success") > instant || json_number_at(record, "stale")
              : json_number_at(query->claim->value, "slot") >= instant ||
                    json_number_at(record, "missed") == instant;
    query->yes = !needless || json_equal(signature, json_object_get(record, "alerted_by"));
    json_object_set_new(record, "alerted_by", signature);
    keys_set_number(record, op, stale ? 1 : instant);
    return !needless;
}

static bool reset_mark(void *context, json_t *claim)
{
    struct follower_query *query = context;
    struct claim_mark mark = keys_read_mark(claim);

    mark_reset(&mark, clock_wall());
    keys_write_mark(claim, &mark, clock_wall());
    return query->yes = true;
}

static void answer(struct follower *follower, const json_t *asked)
{
    const char *job = json_text_at(asked, "job");
    bool reset = strcmp(json_text_at(asked, "op"), "reset") == 0;
    struct etcd_pair pairs[] = {pair_new(KEYS_RECORDS, job), pair_new(KEYS_CLAIMS, job)};
    struct follower_query query = {follower, asked, &pairs[1], false};
    bool ok =
        follower->reachable && keys_update(&follower->etcd, reset ? pairs + 1 : pairs,
                                           reset ? 1 : 2, reset ? reset_mark : take_alert, &query,
                                           (struct mono){clock_mono().ms + QUERY_PATIENCE_MS});

    send_message(json_pack("{sOsbso*}", "id", json_object_get(asked, "id"), "yes", query.yes,
                           "failure", ok ? NULL : json_of_text(follower->etcd.failure.text)));
    pair_destroy(&pairs[0]);
    pair_destroy(&pairs[1]);
}

static void remove_if_old(void *context, const char *name, const struct etcd_pair *claim)
{
    struct follower *follower = context;
    struct etcd *etcd = &follower->etcd;

    if (follower->trusted_now.ms - json_number_at(claim->value, "changed") < MARK_KEPT_MS)
        return;
    struct etcd_pair same = pair_new(KEYS_CLAIMS, name), record = pair_new(KEYS_RECORDS, name);
    same.revision = claim->revision;
    etcd_swap(etcd, &same, 1,
              json_pack("[oo]", etcd_delete(etcd, &same), etcd_delete(etcd, &record)), NULL);
    pair_destroy(&same);
    pair_destroy(&record);
}

/* etcd keeps every old value until it is told otherwise. The call fails if another host compacted
 * first, which is no reason to change endpoints. */
static void compact(struct follower *follower)
{
    int64_t every_ms = json_number_at(follower->etcd.settings, "compact");

    if (every_ms == 0 || clock_mono().ms < follower->next_compaction.ms)
        return;
    size_t endpoint = follower->etcd.endpoint;
    if (follower->revision_to_compact)
        json_decref(
            etcd_call(&follower->etcd, "/v3/kv/compaction",
                      json_pack("{so}", "revision", json_digits(follower->revision_to_compact))));
    follower->etcd.endpoint = endpoint;
    follower->revision_to_compact = follower->revision;
    follower->next_compaction.ms = clock_mono().ms + every_ms;
}

static void tidy(struct follower *follower)
{
    int64_t offset_ms;

    compact(follower);
    if (clock_mono().ms < follower->next_tidy.ms || !etcd_clock_offset(&follower->etcd, &offset_ms))
        return;
    /* Both clocks have to say that a key is old. */
    follower->trusted_now = wall_add(clock_wall(), MIN(offset_ms, 0));
    follower->next_tidy.ms = clock_mono().ms + TIDY_MS;
    etcd_each(&follower->etcd, KEYS_CLAIMS, 0, remove_if_old, follower);
}

/* Handle the daemon's messages until the next poll; false when the daemon has gone. */
static bool take_messages(struct follower *follower)
{
    struct pollfd daemon = {.fd = STDIN_FILENO, .events = POLLIN};
    int64_t until_ms = clock_mono().ms + POLL_MS;

    for (int64_t left_ms = POLL_MS; left_ms > 0 && poll(&daemon, 1, (int)left_ms) > 0;
         left_ms = until_ms - clock_mono().ms) {
        json_t *message = follower_receive();
        if (!message)
            return false;
        if (json_object_get(message, "id"))
            answer(follower, message);
        else
            follower->revision = 0;
        json_decref(message);
    }
    return true;
}

void follower_main(const json_t *request)
{
    struct follower follower = {.revision = 0};

    etcd_init(&follower.etcd, json_object_get(request, "cluster"));
    do {
        follow(&follower);
        if (follower.reachable)
            tidy(&follower);
    } while (take_messages(&follower));
    etcd_destroy(&follower.etcd);
}
