/* The follower lists the records once, and from then on a watch brings the changes. Several times a
 * second it also reads one key, which takes a quorum: a watch on a member that has been cut off
 * would just be silent. Whenever the watch may have missed something, the follower lists again. */
#include "cluster/follower.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "cluster/upkeep.h"
#include "cluster/watch.h"
#include "sys/clock.h"

#define MESSAGE_MAX_BYTES (64 * KIB)
#define POLL_MS 200
#define QUERY_PATIENCE_MS (2 * SECOND_MS)

struct follower {
    struct etcd etcd;
    struct etcd_watch watch;
    struct upkeep upkeep;
    int64_t revision; /* of etcd, at the last poll */
    bool reachable;
    json_t *told; /* the last status that was sent */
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

static void send_change(void *context, const struct etcd_pair *pair)
{
    const char *record = pair_name(pair, KEYS_RECORDS), *lock = pair_name(pair, KEYS_LOCKS);
    const char *held = lock ? lock : pair_name(pair, KEYS_RUNNING);

    (void)context;
    if (record && pair->revision)
        send_message(json_pack("{sssO}", "job", record, "record", pair->value));
    else if (held && !pair->revision)
        send_message(json_pack("{ss%}", "freed", held, strcspn(held, "/")));
}

static bool poll_etcd(struct follower *follower)
{
    struct etcd *etcd = &follower->etcd;
    struct etcd_watch *watch = &follower->watch;
    struct etcd_pair probe = pair_new(KEYS_RECORDS, "");
    int64_t before = follower->revision;
    bool ok = etcd_swap(etcd, &probe, 1, NULL, &follower->revision) != ETCD_UNKNOWN;

    pair_destroy(&probe);
    /* The revision goes back when etcd is restored from a snapshot. */
    if (!ok || follower->revision < before || watch->stream.endpoint != etcd->gateway.endpoint)
        etcd_watch_close(watch);
    if (!ok || watch->state != ETCD_WATCH_CLOSED)
        return ok;
    if (!etcd_each(etcd, KEYS_RECORDS, send_change, NULL))
        return false;
    etcd_watch_open(watch, KEYS_LOCKS, KEYS_RUNNING, follower->revision);
    send_message(json_pack("{ss}", "freed", ""));
    return true;
}

static void send_status(struct follower *follower)
{
    const struct gateway *gateway = &follower->etcd.gateway;
    json_t *status =
        json_pack("{sb sI so so so}", "reachable", follower->reachable, "endpoint",
                  (json_int_t)gateway->endpoint, "failure",
                  json_of_text(follower->reachable ? "" : gateway->failure.text), "write_failure",
                  json_of_text(follower->upkeep.write_failure.text), "compact_failure",
                  json_of_text(follower->upkeep.compact_failure.text));

    if (!json_equal(status, follower->told))
        send_message(json_incref(status));
    json_decref(follower->told);
    follower->told = status;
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
                           "failure",
                           ok ? NULL : json_of_text(follower->etcd.gateway.failure.text)));
    pair_destroy(&pairs[0]);
    pair_destroy(&pairs[1]);
}

/* Handle the daemon's messages and etcd's changes until the next poll; false when the daemon has
 * gone. */
static bool take_messages(struct follower *follower)
{
    struct pollfd daemon = {.fd = STDIN_FILENO, .events = POLLIN};
    int64_t until_ms = clock_mono().ms + POLL_MS;

    for (int64_t left_ms = POLL_MS; left_ms > 0; left_ms = until_ms - clock_mono().ms) {
        etcd_watch_wait(&follower->watch, STDIN_FILENO, left_ms);
        if (poll(&daemon, 1, 0) <= 0)
            continue;
        json_t *message = follower_receive();
        if (!message)
            return false;
        if (json_object_get(message, "id"))
            answer(follower, message);
        else
            etcd_watch_close(&follower->watch);
        json_decref(message);
    }
    return true;
}

void follower_main(const json_t *request)
{
    struct follower follower = {.watch = {.etcd = &follower.etcd, .changed = send_change}};

    etcd_init(&follower.etcd, json_object_get(request, "cluster"));
    etcd_watch_init(&follower.watch);
    do {
        follower.reachable = poll_etcd(&follower);
        if (follower.reachable)
            upkeep_work(&follower.upkeep, &follower.etcd, follower.revision);
        else
            follower.upkeep.next_check.ms = 0;
        send_status(&follower);
    } while (take_messages(&follower));
    json_decref(follower.told);
    etcd_watch_destroy(&follower.watch);
    etcd_destroy(&follower.etcd);
}
