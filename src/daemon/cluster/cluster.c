#include "daemon/cluster/cluster.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "daemon/common/events.h"
#include "daemon/common/helper.h"
#include "daemon/notify/alert.h"
#include "daemon/observe/textfile.h"
#include "daemon/server/server.h"
#include "engine/cluster.h"
#include "sys/clock.h"
#include "sys/file.h"

#define RESTART_MS (2 * SECOND_MS)
#define RESYNC_MS 50
#define MESSAGE_MAX_BYTES (4 * KIB)

/* A transaction of etcd's holds 128 operations, and each place of a lock takes one. */
#define LOCK_CAPACITY_MAX 100

struct question {
    struct link link;
    int64_t id;
    char *job;
    bool is_reset, answered;
    struct error failure;
    enum alert_kind event;
    struct row row;
    char *reason;
};

struct cluster {
    json_t *settings; /* NULL if there is no cluster */
    char id[17];      /* hosts may share a name */
    int follower;
    aeTimeEventId restart_timer, resync_timer;
    bool known, reachable;
    int64_t endpoint;
    struct error trouble;
    struct list questions;
    int64_t last_question;
    json_t *hosts; /* by job */
};

void cluster_init(struct daemon *daemon)
{
    uint64_t random;

    /* Early in a boot the kernel may have no entropy yet. */
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
        random = (uint64_t)clock_mono_us();
    daemon->cluster = mem_zalloc(sizeof(*daemon->cluster));
    snprintf(daemon->cluster->id, sizeof(daemon->cluster->id), "%016" PRIx64, random);
    daemon->cluster->follower = -1;
}

static void question_free(struct cluster *cluster, struct question *question)
{
    list_remove(&cluster->questions, &question->link);
    free(question->job);
    free(question->reason);
    free(question);
}

void cluster_destroy(struct daemon *daemon)
{
    struct cluster *cluster = daemon->cluster;

    LIST_EACH (question, &cluster->questions, struct question, link)
        question_free(cluster, question);
    file_close(&cluster->follower);
    json_decref(cluster->settings);
    json_decref(cluster->hosts);
    free(cluster);
}

static void settle(struct daemon *daemon, struct question *question, bool yes, const char *failure)
{
    const struct entry *entry = daemon_find_job(daemon, OWNER_ADMIN, question->job);
    struct view view;

    if (question->is_reset) {
        question->answered = true;
        error_format(&question->failure, 0, "%s", failure ? failure : "");
        server_wake(daemon);
        return;
    }
    if (entry && (yes || failure)) {
        engine_view(&daemon->engine, entry, &view);
        alert_raise(daemon, entry, &view.job, question->event,
                    question->row.id ? &question->row : NULL, -1);
    }
    question_free(daemon->cluster, question);
}

/* Takes the message. */
static bool tell(const struct cluster *cluster, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    bool sent =
        text && send(cluster->follower, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;

    free(text);
    json_decref(message);
    return sent;
}

static void set_reachable(struct daemon *daemon, bool reachable, const char *failure)
{
    struct cluster *cluster = daemon->cluster;
    bool changed = cluster->known ? reachable != cluster->reachable : !reachable;

    cluster->known = true;
    cluster->reachable = reachable;
    error_format(&cluster->trouble, 0,
                 "the cluster's etcd cannot be reached, so jobs with cluster: true do not run (%s)",
                 failure);
    if (changed)
        feed_daemon(daemon, "cluster", "%s",
                    reachable ? "the cluster's etcd can be reached again" : cluster->trouble.text);
}

static void take_record(struct daemon *daemon, const char *name, const json_t *record)
{
    struct cluster *cluster = daemon->cluster;
    struct entry *entry = daemon_find_job(daemon, OWNER_ADMIN, name);
    struct shared shared = {
        .result = result_find(json_text_at(record, "result")),
        .slot = {json_number_at(record, "slot")},
        .started = {json_number_at(record, "started")},
        .finished = {json_number_at(record, "finished")},
        .last_success = {json_number_at(record, "last_success")},
        .failures = json_number_at(record, "failures"),
        .stale = json_number_at(record, "stale"),
        .from_here = strcmp(json_text_at(record, "id"), cluster->id) == 0,
        .from_a_namesake =
            json_equal(json_object_get(record, "host"), json_object_get(cluster->settings, "host")),
    };

    if (!entry)
        return;
    json_object_set(cluster->hosts, name, json_object_get(record, "host"));
    cluster_learn(&daemon->engine, entry, &shared);
    textfile_outdated(daemon);
}

static void take_message(struct daemon *daemon, const json_t *message)
{
    struct cluster *cluster = daemon->cluster;
    const char *failure = json_string_value(json_object_get(message, "failure"));

    if (json_object_get(message, "record"))
        take_record(daemon, json_text_at(message, "job"), json_object_get(message, "record"));
    if (json_object_get(message, "reachable")) {
        cluster->endpoint = json_number_at(message, "endpoint");
        set_reachable(daemon, json_is_true(json_object_get(message, "reachable")),
                      failure ? failure : "");
    }
    LIST_EACH (question, &cluster->questions, struct question, link) {
        if (question->id == json_number_at(message, "id")) {
            settle(daemon, question, json_is_true(json_object_get(message, "yes")), failure);
            break;
        }
    }
}

static void drop_follower(struct daemon *daemon)
{
    struct cluster *cluster = daemon->cluster;

    aeDeleteTimeEvent(daemon->loop, cluster->restart_timer);
    if (cluster->follower >= 0)
        aeDeleteFileEvent(daemon->loop, cluster->follower, AE_READABLE);
    file_close(&cluster->follower);
    LIST_EACH (question, &cluster->questions, struct question, link) {
        if (!question->answered)
            settle(daemon, question, false, "aecron-cluster ended");
    }
}

static int64_t start_follower(aeEventLoop *loop, aeTimeEventId id, void *data);

static void on_message(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct daemon *daemon = data;
    char text[MESSAGE_MAX_BYTES];
    ssize_t size = recv(fd, text, sizeof(text), MSG_DONTWAIT);

    (void)mask;
    if (size > 0) {
        json_t *message = json_loadb(text, (size_t)size, 0, NULL);
        take_message(daemon, message);
        json_decref(message);
    } else if (size == 0 || errno != EAGAIN) {
        drop_follower(daemon);
        set_reachable(daemon, false, "aecron-cluster ended");
        daemon->cluster->restart_timer =
            aeCreateTimeEvent(loop, RESTART_MS, start_follower, daemon, NULL);
    }
}

static int64_t start_follower(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;
    struct cluster *cluster = daemon->cluster;
    struct error err;

    (void)id;
    cluster->follower = helper_start(daemon, "aecron-cluster", "follow", false, &err);
    if (cluster->follower >= 0 &&
        aeCreateFileEvent(loop, cluster->follower, AE_READABLE, on_message, daemon) == AE_OK) {
        tell(cluster, json_pack("{sO}", "cluster", cluster->settings));
        return AE_NOMORE;
    }
    set_reachable(daemon, false,
                  cluster->follower < 0 ? err.text : "aecron-cluster cannot be watched");
    file_close(&cluster->follower);
    return RESTART_MS;
}

static json_t *settings_json(struct daemon *daemon)
{
    const struct settings *settings = &daemon->settings;
    char host[HOST_NAME_MAX + 1] = "";
    json_t *endpoints = json_array();

    gethostname(host, sizeof(host) - 1);
    const char *name = settings->cluster.host ? settings->cluster.host : host;
    for (size_t i = 0; i < settings->cluster.etcd.count; i++)
        json_array_append_new(endpoints, json_string(settings->cluster.etcd.items[i]));
    return json_pack("{ss so ss so ss* ss* ss* ss* ss* sI sI}", "name", settings->cluster.name,
                     "host", json_of_text(name), "id", daemon->cluster->id, "etcd", endpoints, "ca",
                     settings->cluster.ca, "cert", settings->cluster.cert, "key",
                     settings->cluster.key, "user", settings->cluster.user, "password",
                     settings->cluster.password, "lease", (json_int_t)settings->cluster.lease_ms,
                     "compact", (json_int_t)settings->cluster.compact_ms);
}

void cluster_settings_changed(struct daemon *daemon)
{
    struct cluster *cluster = daemon->cluster;
    json_t *settings = daemon->settings.cluster.name ? settings_json(daemon) : NULL;

    if (json_equal(settings, cluster->settings) || daemon->options.inspect) {
        json_decref(settings);
        return;
    }
    drop_follower(daemon);
    json_decref(cluster->settings);
    json_decref(cluster->hosts);
    cluster->settings = settings;
    cluster->hosts = settings ? json_object() : NULL;
    cluster->known = false;
    cluster->endpoint = 0;
    if (settings)
        cluster->restart_timer = aeCreateTimeEvent(daemon->loop, 0, start_follower, daemon, NULL);
}

char *cluster_order(struct daemon *daemon, const struct run *run)
{
    const struct cluster *cluster = daemon->cluster;
    const struct job *job = &run->job;
    int64_t capacity = job->lock ? settings_lock_capacity(&daemon->settings, job->lock) : 0;

    if (!cluster->settings)
        return NULL;
    json_t *settings = json_copy(cluster->settings);
    json_object_set_new(settings, "endpoint", json_integer(cluster->endpoint));
    char *lanes = daemon_path(daemon, "lanes");
    json_t *order = json_pack("{so so ss sI sb sb sb sb ss* sI}", "cluster", settings, "lanes",
                              json_of_text(lanes), "job", entry_name(run->entry), "slot",
                              (json_int_t)run->row.slot.ms, "claim", cluster_must_claim(run),
                              "exclusive", job->overlap != OVERLAP_ALLOW, "replace",
                              job->overlap == OVERLAP_REPLACE && run->row.attempt == 1, "patient",
                              job->overlap != OVERLAP_SKIP || run->row.fence, "lock", job->lock,
                              "capacity", (json_int_t)MIN(capacity, LOCK_CAPACITY_MAX));
    char *text = json_dumps(order, JSON_COMPACT);
    json_decref(order);
    free(lanes);
    return text;
}

static int64_t on_resync(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct cluster *cluster = data;

    (void)loop, (void)id;
    if (cluster->follower >= 0 && !tell(cluster, json_pack("{ss}", "op", "resync")))
        return RESYNC_MS;
    cluster->resync_timer = 0;
    return AE_NOMORE;
}

void cluster_job_changed(struct daemon *daemon, const struct entry *entry)
{
    struct cluster *cluster = daemon->cluster;

    if (cluster->follower < 0 || entry->owner != OWNER_ADMIN)
        return;
    if (entry->gone)
        json_object_del(cluster->hosts, entry_name(entry));
    else if (!cluster->resync_timer && def_get(engine_def(&daemon->engine, entry), FIELD_CLUSTER))
        cluster->resync_timer =
            aeCreateTimeEvent(daemon->loop, RESYNC_MS, on_resync, cluster, NULL);
}

static struct question *question_new(struct cluster *cluster, const char *job)
{
    struct question *question = mem_zalloc(sizeof(*question));

    question->id = ++cluster->last_question;
    question->job = mem_strdup(job);
    list_append(&cluster->questions, &question->link);
    return question;
}

static bool ask(struct cluster *cluster, const struct question *question, const char *op,
                struct wall instant)
{
    return tell(cluster, json_pack("{sI ss ss sI}", "id", (json_int_t)question->id, "job",
                                   question->job, "op", op, "instant", (json_int_t)instant.ms));
}

void cluster_alert(struct daemon *daemon, const struct entry *entry, const struct job *job,
                   enum alert_kind event, const struct row *row)
{
    struct cluster *cluster = daemon->cluster;
    struct question *question = question_new(cluster, entry_name(entry));

    /* Alerts can come as the engine starts, before the loop has turned. */
    if (cluster->settings && !cluster->known && cluster->follower < 0 &&
        start_follower(daemon->loop, 0, daemon) == AE_NOMORE)
        aeDeleteTimeEvent(daemon->loop, cluster->restart_timer);
    question->event = event;
    if (row) {
        question->row = *row;
        question->row.reason = question->reason = mem_strdup(row->reason);
    }
    if (!ask(cluster, question, job_alert_name(event),
             row ? row->slot : wall_add(aeWallNow(daemon->loop), -job->expect_success_within_ms))) {
        question_free(cluster, question);
        alert_raise(daemon, entry, job, event, row, -1);
    }
}

int64_t cluster_reset(struct daemon *daemon, const char *job)
{
    struct question *question = question_new(daemon->cluster, job);

    question->is_reset = true;
    if (!ask(daemon->cluster, question, "reset", (struct wall){0}))
        settle(daemon, question, false, "aecron-cluster is not running");
    return question->id;
}

bool cluster_reset_is_over(struct daemon *daemon, int64_t ticket, struct error *failure)
{
    LIST_EACH (question, &daemon->cluster->questions, struct question, link) {
        if (question->id == ticket && question->answered) {
            *failure = question->failure;
            question_free(daemon->cluster, question);
            return true;
        }
    }
    return false;
}

const char *cluster_state(const struct daemon *daemon)
{
    const struct cluster *cluster = daemon->cluster;

    return !cluster->settings   ? NULL
           : !cluster->known    ? "connecting"
           : cluster->reachable ? "reachable"
                                : "unreachable";
}

const char *cluster_trouble(const struct daemon *daemon)
{
    const struct cluster *cluster = daemon->cluster;

    return cluster->settings && cluster->known && !cluster->reachable ? cluster->trouble.text
                                                                      : NULL;
}

const char *cluster_last_host(const struct daemon *daemon, const struct entry *entry)
{
    return entry->owner == OWNER_ADMIN
               ? json_string_value(json_object_get(daemon->cluster->hosts, entry_name(entry)))
               : NULL;
}
