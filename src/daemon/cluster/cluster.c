#include "daemon/cluster/cluster.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/json.h"
#include "daemon/cluster/questions.h"
#include "daemon/cluster/step_json.h"
#include "daemon/common/catalog.h"
#include "engine/pipeline/copies.h"
#include "sys/clock.h"

/* An etcd transaction holds 128 operations, and each place of a lock takes one. */
#define LOCK_CAPACITY_MAX 100

struct cluster {
    struct cluster_parts parts;
    char id[17]; /* of this daemon; a host's name will not do, since hosts may share one */
    enum cluster_state state;
    struct cluster_questions questions;

    /* NULL or 0 with CLUSTER_NONE: */
    json_t *settings; /* as aecron-cluster takes them */
    struct follower_link *follower;
    json_t *last_hosts; /* for each job's name, the host that last ran it */
    int64_t endpoint;   /* the index of the etcd endpoint that the follower uses */
};

static const char *const state_names[] = {
    [CLUSTER_NONE] = NULL,
    [CLUSTER_CONNECTING] = "connecting",
    [CLUSTER_REACHABLE] = "reachable",
    [CLUSTER_UNREACHABLE] = "unreachable",
};

static void post(struct cluster *cluster, enum cluster_state state, const char *problem)
{
    bool had_problem = cluster->parts.notices->texts[NOTICE_CLUSTER];
    bool was_unreachable = cluster->state == CLUSTER_UNREACHABLE;
    bool is_news = state != cluster->state || had_problem != (problem != NULL);

    cluster->state = state;
    notices_set(cluster->parts.notices, NOTICE_CLUSTER, problem);
    if (is_news && problem)
        events_announce(cluster->parts.events, "cluster", "%s", problem);
    else if (is_news && had_problem)
        events_announce(cluster->parts.events, "cluster", "the cluster's etcd %s again",
                        was_unreachable ? "can be reached" : "takes writes");
}

static void post_failure(struct cluster *cluster, enum cluster_state state, const char *reason)
{
    struct error problem;

    error_format(&problem, 0, "the cluster's etcd %s, so jobs with cluster: true do not run (%s)",
                 state == CLUSTER_UNREACHABLE ? "cannot be reached" : "takes no writes", reason);
    if (state == CLUSTER_UNREACHABLE)
        copies_set_state(cluster->parts.engine, COPIES_BEHIND);
    post(cluster, state, problem.text);
}

static void post_compaction(struct cluster *cluster, const char *failure)
{
    struct error problem;

    error_format(&problem, 0,
                 "the cluster's etcd refuses compaction, so it may fill up; give cluster.user the "
                 "role root, or have etcd compact by itself and set cluster.compact: 0 (%s)",
                 failure);
    if (*failure && !cluster->parts.notices->texts[NOTICE_COMPACTION])
        events_announce(cluster->parts.events, "cluster", "%s", problem.text);
    notices_set(cluster->parts.notices, NOTICE_COMPACTION, *failure ? problem.text : NULL);
}

static void take_status(struct cluster *cluster, const json_t *status)
{
    const char *write_failure = json_text_at(status, "write_failure");
    bool reachable = json_is_true(json_object_get(status, "reachable"));

    cluster->endpoint = json_number_at(status, "endpoint");
    if (!reachable)
        post_failure(cluster, CLUSTER_UNREACHABLE, json_text_at(status, "failure"));
    else if (*write_failure)
        post_failure(cluster, CLUSTER_REACHABLE, write_failure);
    else
        post(cluster, CLUSTER_REACHABLE, NULL);
    post_compaction(cluster, reachable ? json_text_at(status, "compact_failure") : "");
}

static bool is_cluster_job(const struct cluster *cluster, const struct entry *entry)
{
    struct job job;

    job_unpack(&job, engine_def(cluster->parts.engine, entry));
    return job.cluster;
}

/* What a job's record and the key of a step's slot have in common. */
static struct shared shared_of(const struct cluster *cluster, const json_t *value)
{
    return (struct shared){
        .result = result_find(json_text_at(value, "result")),
        .trigger = TRIGGER_AFTER,
        .host = json_text_at(value, "host"),
        .fence = json_number_at(value, "fence"),
        .slot = {json_number_at(value, "slot")},
        .started = {json_number_at(value, "started")},
        .finished = {json_number_at(value, "finished")},
        .lacks_variables = json_number_at(value, "lacks_values"),
        .from_here = strcmp(json_text_at(value, "id"), cluster->id) == 0,
        .from_a_namesake =
            json_equal(json_object_get(value, "host"), json_object_get(cluster->settings, "host")),
    };
}

static void take_record(struct cluster *cluster, struct entry *entry, const json_t *record)
{
    struct shared shared = shared_of(cluster, record);

    shared.last_success.ms = json_number_at(record, "last_success");
    shared.failures = json_number_at(record, "failures");
    shared.stale = json_number_at(record, "stale");
    shared.is_retried = json_number_at(record, "retried");
    json_object_set(cluster->last_hosts, entry_name(entry), json_object_get(record, "host"));
    /* The host that ran it may have no step after the job, though this one has. */
    if (!json_number_at(record, "step") && !shared.is_retried && is_cluster_job(cluster, entry))
        copies_take(cluster->parts.engine, entry, &shared);
    cluster_learn(cluster->parts.engine, entry, &shared);
    events_raise_bare(cluster->parts.events, EVENT_STATUS);
}

static void take_slot(struct cluster *cluster, struct entry *entry, const json_t *message)
{
    const json_t *step = json_object_get(message, "step");
    struct shared shared = shared_of(cluster, step);

    shared.slot.ms = json_number_at(message, "slot");
    shared.found_here = strcmp(json_text_at(step, "found_by"), cluster->id) == 0;
    char *variables = step_json_read(step, &shared);
    shared.variables = variables;
    copies_take(cluster->parts.engine, entry, &shared);
    free(variables);
}

static void on_message(void *context, const json_t *message)
{
    struct cluster *cluster = context;
    const json_t *record = json_object_get(message, "record");
    const json_t *listing = json_object_get(message, "listing");
    struct entry *entry =
        catalog_find(cluster->parts.engine, OWNER_ADMIN, json_text_at(message, "job"));

    if (entry && record)
        take_record(cluster, entry, record);
    if (entry && json_object_get(message, "slot") && is_cluster_job(cluster, entry))
        take_slot(cluster, entry, message);
    if (listing)
        copies_set_state(cluster->parts.engine,
                         json_is_true(listing) ? COPIES_ARRIVING : COPIES_CURRENT);
    if (json_object_get(message, "reachable"))
        take_status(cluster, message);
    if (json_object_get(message, "freed"))
        cluster_freed(cluster->parts.engine, json_text_at(message, "freed"));
    questions_take_answer(&cluster->questions, message);
}

static void on_follower_lost(void *context, const char *reason)
{
    struct cluster *cluster = context;

    questions_fail_all(&cluster->questions);
    post_failure(cluster, CLUSTER_UNREACHABLE, reason);
}

static const struct follower_handlers handlers = {.received = on_message, .lost = on_follower_lost};

static json_t *state_file(const struct cluster *cluster, const char *name)
{
    char *path = mem_printf("%s/%s", cluster->parts.state_dir, name);
    json_t *text = json_of_text(path);

    free(path);
    return text;
}

static json_t *settings_json(const struct cluster *cluster)
{
    const struct settings *settings = cluster->parts.settings;
    char host[HOST_NAME_MAX + 1] = "";
    json_t *endpoints = json_array();

    gethostname(host, sizeof(host) - 1);
    const char *name = settings->cluster.host ? settings->cluster.host : host;
    for (size_t i = 0; i < settings->cluster.etcd.count; i++)
        json_array_append_new(endpoints, json_string(settings->cluster.etcd.items[i]));
    return json_pack("{ss so ss so ss* ss* ss* ss* ss* sI sI so}", "name", settings->cluster.name,
                     "host", json_of_text(name), "id", cluster->id, "etcd", endpoints, "ca",
                     settings->cluster.ca, "cert", settings->cluster.cert, "key",
                     settings->cluster.key, "user", settings->cluster.user, "password",
                     settings->cluster.password, "lease", (json_int_t)settings->cluster.lease_ms,
                     "compact", (json_int_t)settings->cluster.compact_ms, "token_file",
                     state_file(cluster, "etcd-token"));
}

static void leave(struct cluster *cluster)
{
    follower_free(cluster->follower);
    json_decref(cluster->settings);
    json_decref(cluster->last_hosts);
    cluster->follower = NULL;
    cluster->settings = cluster->last_hosts = NULL;
    cluster->endpoint = 0;
    cluster->state = CLUSTER_NONE;
}

static void join(struct cluster *cluster, json_t *settings)
{
    cluster->settings = settings;
    cluster->last_hosts = json_object();
    cluster->follower = follower_new(cluster->parts.engine->loop, cluster->parts.helpers, settings,
                                     &handlers, cluster);
    cluster->state = CLUSTER_CONNECTING;
}

/* Start, restart or stop the follower to suit the settings. */
static void follow_settings(struct cluster *cluster)
{
    json_t *settings = cluster->parts.settings->cluster.name ? settings_json(cluster) : NULL;

    if (json_equal(settings, cluster->settings)) {
        json_decref(settings);
        return;
    }
    leave(cluster);
    if (settings)
        join(cluster, settings);
    copies_set_state(cluster->parts.engine, settings ? COPIES_BEHIND : COPIES_CURRENT);
    questions_fail_all(&cluster->questions);
    notices_set(cluster->parts.notices, NOTICE_CLUSTER, NULL);
    notices_set(cluster->parts.notices, NOTICE_COMPACTION, NULL);
}

/* A lock's capacity may have grown, and a resync has the runs that wait try again. */
static void on_settings(void *context, const struct event *event)
{
    struct cluster *cluster = context;

    (void)event;
    follow_settings(cluster);
    if (cluster->follower)
        follower_resync(cluster->follower);
}

/* The follower's record of a job is ignored until the job exists here, so a change asks again. */
static void on_job(void *context, const struct event *event)
{
    struct cluster *cluster = context;
    const struct entry *entry = event->entry;

    if (cluster->state == CLUSTER_NONE || entry->owner != OWNER_ADMIN)
        return;
    if (entry->gone) {
        json_object_del(cluster->last_hosts, entry_name(entry));
    } else if (is_cluster_job(cluster, entry) || graph_find(cluster->parts.engine, entry)) {
        if (cluster->parts.engine->pipelines.copies == COPIES_CURRENT)
            copies_set_state(cluster->parts.engine, COPIES_BEHIND);
        follower_resync(cluster->follower);
    }
}

struct cluster *cluster_new(const struct cluster_parts *parts)
{
    struct cluster *cluster = mem_zalloc(sizeof(*cluster));
    uint64_t random;

    *cluster = (struct cluster){.parts = *parts,
                                .questions = {.engine = parts->engine, .events = parts->events}};
    /* Early in a boot the kernel may have no entropy yet. */
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
        random = (uint64_t)clock_mono_us();
    snprintf(cluster->id, sizeof(cluster->id), "%016" PRIx64, random);
    events_subscribe(parts->events, EVENT_BIT(EVENT_SETTINGS), on_settings, cluster);
    events_subscribe(parts->events, EVENT_BIT(EVENT_JOB), on_job, cluster);
    follow_settings(cluster);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    leave(cluster);
    questions_destroy(&cluster->questions);
    free(cluster);
}

char *cluster_request_text(const struct cluster *cluster, const struct run *run)
{
    const struct job *job = &run->job;
    int64_t capacity = job->lock ? settings_lock_capacity(cluster->parts.settings, job->lock) : 0;

    if (cluster->state == CLUSTER_NONE)
        return NULL;
    json_t *settings = json_copy(cluster->settings);
    json_object_set_new(settings, "endpoint", json_integer(cluster->endpoint));
    json_t *request = json_pack("{so so ss sI sb sb sb sb ss* sI}", "cluster", settings, "lanes",
                                state_file(cluster, "lanes"), "job", entry_name(run->entry), "slot",
                                (json_int_t)run->row.slot.ms, "claim", cluster_must_claim(run),
                                "exclusive", job->overlap != OVERLAP_ALLOW, "replace",
                                job->overlap == OVERLAP_REPLACE && run->row.attempt == 1, "patient",
                                cluster_may_wait(run), "lock", job->lock, "capacity",
                                (json_int_t)MIN(capacity, LOCK_CAPACITY_MAX));
    step_json_add(request, cluster->parts.engine, run);
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    return text;
}

bool cluster_check_history(const struct cluster *cluster, const struct entry *entry,
                           bool needs_successes, struct error *err)
{
    const struct step *step = graph_find(cluster->parts.engine, entry);

    if (cluster->state == CLUSTER_NONE || !is_cluster_job(cluster, entry))
        return true;
    if (cluster->state != CLUSTER_REACHABLE)
        return error_set(err, "the cluster's etcd has not answered, so this host cannot tell which "
                              "slots others have run; see: aectl status");
    return !needs_successes || (step && (step->children.count > 0 || step_parents(step))) ||
           error_set(err,
                     "%s is in no pipeline, so this host does not know which of its slots "
                     "succeeded on others; give the span without --failed",
                     entry_name(entry));
}

/* Every host finds that a step cannot start, and a lost one is found by its own host and another.
 */
static bool is_common_failure(const struct cluster *cluster, const struct event *event)
{
    const struct row *row = event->row;

    return event->alert == ALERT_FAILURE && row && trigger_traits[row->trigger].shared &&
           graph_find(cluster->parts.engine, event->entry) &&
           (row->result == RESULT_LOST || (!row->started.ms && !row->fence));
}

/* Every host finds that a job is stale or has missed a slot. Most other alerts follow from a run,
 * which only one host has, or from this host's own files. */
bool cluster_takes_alert(struct cluster *cluster, const struct event *event)
{
    return event->job->cluster && !event->entry->gone &&
           (event->alert == ALERT_STALE || event->alert == ALERT_MISSED ||
            is_common_failure(cluster, event)) &&
           questions_ask_alert(&cluster->questions, cluster->follower, event);
}

int64_t cluster_reset(struct cluster *cluster, const char *job)
{
    return questions_ask_reset(&cluster->questions, cluster->follower, job);
}

bool cluster_reset_is_over(struct cluster *cluster, int64_t ticket, struct error *failure)
{
    return questions_collect_reset(&cluster->questions, ticket, failure);
}

enum cluster_state cluster_state(const struct cluster *cluster)
{
    return cluster->state;
}

const char *cluster_name(const struct cluster *cluster)
{
    return json_string_value(json_object_get(cluster->settings, "name"));
}

const char *cluster_state_name(const struct cluster *cluster)
{
    return state_names[cluster->state];
}

void cluster_why(const struct cluster *cluster, const struct why *why, const struct entry *entry,
                 const struct zone *zone)
{
    struct engine *engine = cluster->parts.engine;
    const struct record *record = entry_record(entry);
    const char *problem = cluster->parts.notices->texts[NOTICE_CLUSTER];
    const char *host = json_string_value(json_object_get(cluster->last_hosts, entry_name(entry)));
    struct wall success = wall_floor(record->last_success, SECOND_MS);
    struct buf sentence = {0};

    if (problem && def_get(engine_def(engine, entry), FIELD_CLUSTER)) {
        buf_printf(&sentence, "Just now %s.", problem);
        why->say(why->context, sentence.data);
    }
    if (host && entry->owner == OWNER_ADMIN && record->recent) {
        buf_clear(&sentence);
        buf_printf(&sentence,
                   "In the cluster it last ran on %s. Last result: %s. Last success: %s. What "
                   "follows is this host's part.",
                   host, result_name(record_result(record, 0)),
                   success.ms ? zone_casual(zone, success, engine_now(engine)).text : "never");
        why->say(why->context, sentence.data);
    }
    buf_destroy(&sentence);
}
