#include "daemon/observe/metrics.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/run.h"

#define PAGE_BYTES (128 * KIB)
#define PAGE_JOBS 2000

#define BUCKETS 9
static const int64_t lateness_bounds_ms[BUCKETS] = {1, 2, 5, 10, 50, 250, 1000, 10000, 300000};
static const int64_t duration_bounds_ms[BUCKETS] = {10,     100,     1000,    10000,   60000,
                                                    300000, 1800000, 7200000, 86400000};

struct histogram {
    int64_t buckets[BUCKETS], count, sum_ms;
};

struct metrics {
    struct metrics_parts parts;
    int64_t rows[RESULT_COUNT];
    struct histogram lateness, duration;
};

/* One job's lines in one family. */
struct job_sample {
    struct engine *engine;
    struct owners *owners;
    const struct entry *entry;
    const char *name;
    struct buf *out;
};

static void observe(struct histogram *histogram, const int64_t *bounds_ms, int64_t ms)
{
    for (int i = 0; i < BUCKETS; i++)
        histogram->buckets[i] += ms <= bounds_ms[i];
    histogram->count++;
    histogram->sum_ms += ms;
}

static void on_run(void *context, const struct event *event)
{
    struct metrics *metrics = context;
    const struct row *row = event->row;

    if (result_is_open(row->result))
        return;
    metrics->rows[row->result] += row->count;
    if (!row->finished.ms)
        return;
    observe(&metrics->duration, duration_bounds_ms, row->duration_ms);
    observe(&metrics->lateness, lateness_bounds_ms, MAX(row->started.ms - row->due.ms, 0));
}

struct metrics *metrics_new(const struct metrics_parts *parts)
{
    struct metrics *metrics = mem_zalloc(sizeof(*metrics));

    metrics->parts = *parts;
    events_subscribe(parts->events, EVENT_BIT(EVENT_RUN), on_run, metrics);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    free(metrics);
}

/* `before` ends with the opening quote. */
static void add_label(struct buf *out, const char *before, const char *value)
{
    struct buf valid = {0};
    const char *plain = value;

    while (*plain >= ' ' && *plain < 0x7f && *plain != '"' && *plain != '\\')
        plain++;
    buf_add_str(out, before);
    buf_add(out, value, (size_t)(plain - value));
    text_repair(&valid, plain, strlen(plain));
    for (const char *at = buf_str(&valid); *at; at++) {
        if (strchr("\\\"\n", *at))
            buf_add_char(out, '\\');
        /* The format cannot escape other control characters, and terminals show this text. */
        buf_add_char(out, *at == '\n' ? 'n' : (unsigned char)*at < ' ' || *at == 0x7f ? ' ' : *at);
    }
    buf_add_char(out, '"');
    buf_destroy(&valid);
}

static void add_value(struct buf *out, int64_t thousandths)
{
    buf_add_char(out, ' ');
    buf_add_int(out, thousandths / 1000);
    if (thousandths % 1000)
        buf_printf(out, ".%03d", (int)imaxabs(thousandths % 1000));
    buf_add_char(out, '\n');
}

/* Prometheus gives every series its own `job` label, so ours has another name. */
static void add_sample(const struct job_sample *sample, const char *label, const char *value,
                       int64_t thousandths)
{
    buf_add_str(sample->out, sample->name);
    add_label(sample->out, "{aecron_job=\"", entry_name(sample->entry));
    add_label(sample->out, ",owner=\"", owners_name(sample->owners, sample->entry->owner));
    if (label)
        add_label(sample->out, label, value);
    buf_add_char(sample->out, '}');
    add_value(sample->out, thousandths);
}

/* Everybody can read the textfile, so no label holds text from a job's definition: a description
 * may be a comment from a private crontab. */
static void job_info(const struct job_sample *sample)
{
    add_sample(sample, NULL, NULL, 1000);
}

static void job_last_success(const struct job_sample *sample)
{
    add_sample(sample, NULL, NULL, entry_record(sample->entry)->last_success.ms);
}

static void job_last_duration(const struct job_sample *sample)
{
    if (entry_record(sample->entry)->recent)
        add_sample(sample, NULL, NULL, entry_record(sample->entry)->last_duration_ms);
}

static void job_next(const struct job_sample *sample)
{
    struct view view;
    struct wall next;

    engine_view(sample->engine, sample->entry, &view);
    jobs_state(sample->engine, sample->entry, &view, &next);
    if (next.ms)
        add_sample(sample, NULL, NULL, next.ms);
}

static void job_failures(const struct job_sample *sample)
{
    add_sample(sample, NULL, NULL, entry_record(sample->entry)->failures * 1000);
}

static void add_fault(const struct job_sample *sample, enum fault fault)
{
    bool has_fault = diagnosis_has(faults_diagnose(sample->engine, sample->entry), fault);

    add_sample(sample, NULL, NULL, has_fault ? 1000 : 0);
}

static void job_stuck(const struct job_sample *sample)
{
    if (sample->entry->activity)
        add_fault(sample, FAULT_STUCK);
}

static void job_problems(const struct job_sample *sample)
{
    struct diagnosis diagnosis = faults_diagnose(sample->engine, sample->entry);

    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        if (diagnosis_has(diagnosis, fault))
            add_sample(sample, ",problem=\"", fault_name(fault), 1000);
    }
}

static void job_stale(const struct job_sample *sample)
{
    if (entry_record(sample->entry)->watched_since.ms)
        add_fault(sample, FAULT_STALE);
}

static void job_paused(const struct job_sample *sample)
{
    add_sample(sample, NULL, NULL, entry_is_paused(sample->entry) * 1000);
}

/* Prometheus misses the first increase of a counter that it has not seen at 0, so the usual results
 * are always written. */
static void job_runs(const struct job_sample *sample)
{
    const struct activity *activity = sample->entry->activity;

    for (enum result result = 0; result < RESULT_COUNT; result++) {
        int64_t total = activity ? activity->totals[result] : 0;
        if (total || result == RESULT_OK || result == RESULT_FAILED)
            add_sample(sample, ",result=\"", result_name(result), total * 1000);
    }
}

static const struct {
    const char *name, *type, *help;
    void (*write)(const struct job_sample *sample);
} job_families[] = {
    {"aecron_job_info", "gauge", "A job that is loaded.", job_info},
    {"aecron_job_last_success_timestamp_seconds", "gauge",
     "When the job last succeeded; 0 if never.", job_last_success},
    {"aecron_job_last_duration_seconds", "gauge", "How long its last run took.", job_last_duration},
    {"aecron_job_next_start_timestamp_seconds", "gauge", "When it next starts.", job_next},
    {"aecron_job_consecutive_failures", "gauge", "Slots in a row that have failed.", job_failures},
    {"aecron_job_stale", "gauge", "Whether expect_success_within has passed.", job_stale},
    {"aecron_job_stuck", "gauge", "Whether a run or a wait keeps it from its slots.", job_stuck},
    {"aecron_job_problem", "gauge", "Something that is wrong with it.", job_problems},
    {"aecron_job_paused", "gauge", "Whether it is paused.", job_paused},
    {"aecron_job_runs_total", "counter", "Its runs and idle slots since the daemon started.",
     job_runs},
};

static void add_family(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_gauge(struct buf *out, const char *name, const char *help, int64_t thousandths)
{
    add_family(out, name, "gauge", help);
    buf_add_str(out, name);
    add_value(out, thousandths);
}

static void add_histogram(struct buf *out, const char *name, const char *help,
                          const struct histogram *histogram, const int64_t *bounds_ms)
{
    add_family(out, name, "histogram", help);
    for (int i = 0; i < BUCKETS; i++)
        buf_printf(out, "%s_bucket{le=\"%g\"} %" PRId64 "\n", name, (double)bounds_ms[i] / 1000,
                   histogram->buckets[i]);
    buf_printf(out, "%s_bucket{le=\"+Inf\"} %" PRId64 "\n%s_count %" PRId64 "\n%s_sum", name,
               histogram->count, name, histogram->count, name);
    add_value(out, histogram->sum_ms);
}

/* These are only for a viewer of the whole host, because they tell of every owner's runs. */
static void add_admin_families(const struct metrics *metrics, struct buf *out)
{
    const struct metrics_parts *parts = &metrics->parts;
    enum cluster_state cluster = cluster_state(parts->cluster);

    if (cluster != CLUSTER_NONE)
        add_gauge(out, "aecron_cluster_reachable", "Whether the cluster's etcd answers.",
                  cluster == CLUSTER_UNREACHABLE ? 0 : 1000);
    add_gauge(out, "aecron_store_size_bytes",
              "The size of the database's content, and of a journal over 8 MiB.",
              store_total_bytes(parts->database->store) * 1000);
    add_family(out, "aecron_loop_longest_turn_seconds", "gauge",
               "The longest turn of the event loop.");
    buf_printf(out, "aecron_loop_longest_turn_seconds %.6f\n",
               (double)aeLongestTurnUs(parts->health.engine->loop) / 1e6);
    add_family(out, "aecron_runs_total", "counter",
               "Runs and idle slots since the daemon started.");
    for (enum result result = 0; result < RESULT_COUNT; result++) {
        if (!result_is_open(result))
            buf_printf(out, "aecron_runs_total{result=\"%s\"} %" PRId64 "\n", result_name(result),
                       metrics->rows[result]);
    }
    add_histogram(out, "aecron_run_lateness_seconds", "From when a run was due to its start.",
                  &metrics->lateness, lateness_bounds_ms);
    add_histogram(out, "aecron_run_duration_seconds", "How long runs took.", &metrics->duration,
                  duration_bounds_ms);
}

static void add_daemon_families(const struct metrics *metrics, const struct viewer *viewer,
                                struct buf *out)
{
    const struct metrics_parts *parts = &metrics->parts;
    struct census census = census_take(&parts->health, viewer);
    struct health_summary health = health_survey(&parts->health, viewer, NULL);

    add_family(out, "aecron_build_info", "gauge", "The daemon's version.");
    buf_add_str(out, "aecron_build_info{version=\"" PACKAGE_VERSION "\"} 1\n");
    add_gauge(out, "aecron_start_timestamp_seconds", "When the daemon started.", parts->started.ms);
    add_gauge(out, "aecron_jobs", "Jobs that are loaded.", census.jobs * 1000);
    add_gauge(out, "aecron_runs_running", "Runs that are going.", census.running * 1000);
    add_gauge(out, "aecron_runs_waiting", "Runs that wait to start.", census.waiting * 1000);
    add_gauge(out, "aecron_alerts_undelivered", "Alerts in the outbox.", census.undelivered * 1000);
    add_gauge(out, "aecron_reload_broken_files", "Files that have errors.",
              health.broken_files * 1000);
    add_gauge(out, "aecron_problems", "Problems that aectl health lists.", health.problems * 1000);
    add_gauge(out, "aecron_health_status", "The verdict: 0 ok, 1 warning, 2 critical.",
              (int64_t)health.severity * 1000);
    add_gauge(out, "aecron_store_writable", "Whether the database can be written.",
              commit_failure(parts->commit) ? 0 : 1000);
    if (viewer_sees_owner(viewer, OWNER_ADMIN))
        add_admin_families(metrics, out);
}

/* A cursor has the family's number, from 1, in its high half, and a position in the registry in its
 * low half. */
int64_t metrics_write(const struct metrics *metrics, const struct viewer *viewer, int64_t cursor,
                      struct buf *out)
{
    struct engine *engine = metrics->parts.health.engine;
    uint32_t position = (uint32_t)cursor, looks = 0;

    if (cursor == 0)
        add_daemon_families(metrics, viewer, out);
    for (int64_t i = MAX((cursor >> 32) - 1, 0); i < (int64_t)ARRAY_SIZE(job_families);
         i++, position = 0) {
        struct job_sample sample = {.engine = engine,
                                    .owners = metrics->parts.owners,
                                    .name = job_families[i].name,
                                    .out = out};
        if (position == 0)
            add_family(out, sample.name, job_families[i].type, job_families[i].help);
        while ((sample.entry = registry_next(&engine->jobs, &position))) {
            if (viewer_sees_job(viewer, sample.entry))
                job_families[i].write(&sample);
            if (out->len >= PAGE_BYTES || ++looks == PAGE_JOBS)
                return (i + 1) << 32 | position;
        }
    }
    return 0;
}
