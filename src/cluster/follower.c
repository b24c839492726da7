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
#include "cluster/steps.h"
#include "cluster/upkeep.h"
#include "cluster/watch.h"
#include "sys/clock.h"

#define POLL_MS 200
#define QUERY_PATIENCE_MS (2 * SECOND_MS)

struct follower {
    struct etcd etcd;
    struct etcd_watch watch;
    struct upkeep upkeep;
    int64_t revision; /* of etcd, at the last poll */
    bool reachable;
    json_t *open_slots; /* see steps.h */
    json_t *told;       /* the last status that was sent */
};

struct pair_listing {
    struct etcd_pair *pairs;
    size_t count;
};

struct follower_query {
    const struct follower *follower;
    const json_t *asked;
    const struct etcd_pair *claim, *slot;
    bool yes;
};

json_t *follower_receive(void)
{
    char message[CLUSTER_PACKET_MAX];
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

static void send_slot(struct follower *follower, const struct etcd_pair *pair, const char *name)
{
    size_t length = strcspn(name, "/");
    json_t *step = pair->revision ? json_copy(pair->value) : NULL;

    steps_note(follower->open_slots, &follower->etcd, pair);
    if (step)
        keys_set_number(step, "fence", keys_fence(pair));
    send_message(json_pack("{ss% ss so*}", "job", name, length, "slot",
                           name + length + (name[length] == '/'), "step", step));
}

static void send_change(void *context, const struct etcd_pair *pair)
{
    const char *record = pair_name(pair, KEYS_RECORDS), *lock = pair_name(pair, KEYS_LOCKS);
    const char *held = lock ? lock : pair_name(pair, KEYS_RUNNING);
    const char *slot = pair_name(pair, KEYS_RESULTS);

    if (slot)
        send_slot(context, pair, slot);
    else if (record && pair->revision)
        send_message(json_pack("{sssO}", "job", record, "record", pair->value));
    else if (held && !pair->revision && (lock || !strchr(held, '/')))
        send_message(json_pack("{ss%}", "freed", held, strcspn(held, "/")));
}

static void collect(void *context, const struct etcd_pair *pair)
{
    struct pair_listing *listing = context;

    *ARRAY_PUSH(listing->pairs, listing->count) =
        (struct etcd_pair){mem_strdup(pair->key), pair->revision, json_incref(pair->value)};
}

/* The daemon holds up its pipelines during a listing, so etcd is read beforehand. The slots go
 * first, since the daemon tells by a job's last success which of them are news. */
static bool send_all(struct follower *follower)
{
    struct pair_listing listing = {0};
    bool ok = etcd_each(&follower->etcd, KEYS_RESULTS, collect, &listing) &&
              etcd_each(&follower->etcd, KEYS_RECORDS, collect, &listing);

    if (ok) {
        json_object_clear(follower->open_slots);
        send_message(json_pack("{sb}", "listing", true));
    }
    for (size_t i = 0; i < listing.count; i++) {
        if (ok)
            send_change(follower, &listing.pairs[i]);
        pair_destroy(&listing.pairs[i]);
    }
    if (ok)
        send_message(json_pack("{sb}", "listing", false));
    free(listing.pairs);
    return ok;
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
    if (!send_all(follower))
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
    bool stale = strcmp(op, "stale") == 0, missed = strcmp(op, "missed") == 0;
    json_t *signature = json_pack("[OO]", json_object_get(query->follower->etcd.settings, "id"),
                                  json_object_get(query->asked, "id"));

    /* For `stale` a success is due since the instant; for the others it is the slot. */
    bool needless =
        stale ? json_number_at(record, "last_success") > instant || json_number_at(record, "stale")
              : (missed && json_number_at(query->claim->value, "slot") >= instant &&
                 !json_object_get(query->slot->value, "found_by")) ||
                    json_number_at(record, op) == instant;
    query->yes = !needless || json_equal(signature, json_object_get(record, "alerted_by"));
    json_object_set_new(record, "alerted_by", signature);
    keys_set_number(record, op, stale ? 1 : instant);
    if (!stale && !missed)
        keys_set_number(
            record, "failures",
            MAX(json_number_at(record, "failures"), json_number_at(query->asked, "failures")));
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
    struct etcd_pair pairs[] = {pair_new(KEYS_RECORDS, job), pair_new(KEYS_CLAIMS, job),
                                keys_result(job, json_number_at(asked, "instant"))};
    struct follower_query query = {follower, asked, &pairs[1], &pairs[2], false};
    bool ok =
        follower->reachable && keys_update(&follower->etcd, reset ? pairs + 1 : pairs,
                                           reset ? 1 : 3, reset ? reset_mark : take_alert, &query,
                                           (struct mono){clock_mono().ms + QUERY_PATIENCE_MS});

    send_message(json_pack("{sOsbso*}", "id", json_object_get(asked, "id"), "yes", query.yes,
                           "failure",
                           ok ? NULL : json_of_text(follower->etcd.gateway.failure.text)));
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        pair_destroy(&pairs[i]);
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
    struct follower follower = {
        .watch = {.etcd = &follower.etcd, .changed = send_change, .context = &follower},
        .open_slots = json_object()};

    etcd_init(&follower.etcd, json_object_get(request, "cluster"));
    etcd_watch_init(&follower.watch);
    do {
        follower.reachable = poll_etcd(&follower);
        if (follower.reachable) {
            upkeep_work(&follower.upkeep, &follower.etcd, follower.revision);
            steps_check(follower.open_slots, &follower.etcd);
        } else {
            follower.upkeep.next_check.ms = 0;
        }
        send_status(&follower);
    } while (take_messages(&follower));
    json_decref(follower.told);
    json_decref(follower.open_slots);
    etcd_watch_destroy(&follower.watch);
    etcd_destroy(&follower.etcd);
}
