#include "daemon/observe/health.h"

#include <inttypes.h>

#include "daemon/cluster/cluster.h"
#include "daemon/common/reply_map.h"
#include "daemon/common/sources.h"
#include "daemon/notify/alert.h"
#include "daemon/notify/delivery.h"
#include "daemon/observe/textfile.h"
#include "daemon/persist/commit.h"
#include "daemon/reload/other_cron.h"
#include "daemon/reload/reload.h"
#include "daemon/reload/watcher.h"
#include "engine/alerts.h"
#include "engine/run.h"

#define SHOWN_MAX 100

struct listing {
    struct daemon *daemon;
    uint32_t viewer;
    struct resp *out;
    size_t count, hidden;
    enum severity severity;
};

/* A job that was switched off can never clear its failure. */
static bool is_failing(struct daemon *daemon, const struct entry *entry)
{
    struct job job;

    if (!(entry_record(entry)->alerted & ALERTED_FAILURE))
        return false;
    job_unpack(&job, engine_def(&daemon->engine, entry));
    return job.enabled;
}

struct census health_census(struct daemon *daemon, uint32_t viewer, bool everybody)
{
    const struct registry *jobs = &daemon->engine.jobs;
    struct census census = {.undelivered = delivery_backlog(daemon, viewer, everybody)};
    const struct source *source;
    const struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(jobs, &position));) {
        if (!health_sees(viewer, everybody, entry->owner))
            continue;
        census.jobs += !entry->gone;
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link)
            ++*(run->stage == STAGE_RUNNING ? &census.running : &census.waiting);
        census.paused += !entry->gone && entry_is_paused(entry);
        census.failing += !entry->gone && is_failing(daemon, entry);
        census.stale += !entry->gone && alerts_is_stale(entry);
    }
    for (uint32_t id = 0; (source = sources_next(daemon, &id));)
        census.broken_files += source->errors && health_sees(viewer, everybody, source->owner);
    census.broken_files += viewer == OWNER_ADMIN && reload_errors(daemon);
    return census;
}

void health_write_one(struct resp *out, const char *kind, bool is_error, const char *message)
{
    struct reply_map facts = {0};

    reply_map_text(&facts, "kind", kind);
    reply_map_text(&facts, "level", is_error ? "error" : "warning");
    reply_map_text(&facts, "message", message);
    reply_map_write_map(&facts, 0, out);
}

PRINTF_LIKE(4, 5)
static void add(struct listing *listing, const char *kind, enum severity severity,
                const char *format, ...)
{
    struct buf text = {0};
    va_list args;

    listing->severity = MAX(listing->severity, severity);
    if (listing->count == SHOWN_MAX) {
        listing->hidden++;
        return;
    }
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    health_write_one(listing->out, kind, severity == SEVERITY_CRITICAL || strcmp(kind, "file") == 0,
                     text.data);
    listing->count++;
    buf_destroy(&text);
}

static void add_file_errors(struct listing *listing, const char *errors)
{
    for (const char *line = errors; line && *line;) {
        size_t len = strcspn(line, "\n");
        add(listing, "file", SEVERITY_WARNING, "%.*s", (int)len, line);
        line += len + (line[len] != '\0');
    }
}

static void add_delivery(void *context, const char *job, uint32_t owner, const char *trouble)
{
    struct listing *listing = context;
    struct reference reference;

    if (!health_sees(listing->viewer, true, owner))
        return;
    owners_reference(listing->daemon, listing->viewer, owner, job, &reference);
    add(listing, "delivery", SEVERITY_WARNING, "%s: %s", reference.text, trouble);
}

static void add_jobs(struct listing *listing)
{
    struct daemon *daemon = listing->daemon;
    const struct entry *entry;
    struct reference reference;

    for (uint32_t position = 0; (entry = registry_next(&daemon->engine.jobs, &position));) {
        if (!health_sees(listing->viewer, true, entry->owner) ||
            !(is_failing(daemon, entry) || alerts_is_stale(entry)))
            continue;
        int64_t failures = entry_record(entry)->failures;
        /* No user can page the admin by having a job fail. */
        enum severity severity =
            entry->owner == listing->viewer ? SEVERITY_CRITICAL : SEVERITY_WARNING;
        owners_reference(daemon, listing->viewer, entry->owner, entry_name(entry), &reference);
        if (alerts_is_stale(entry))
            add(listing, "job", severity, "%s is stale: it has had no success in time",
                reference.text);
        else
            add(listing, "job", severity, "%s is failing (%" PRId64 " in a row)", reference.text,
                failures);
    }
}

static void add_unknown_notifiers(struct listing *listing)
{
    struct daemon *daemon = listing->daemon;
    const char *name = alert_unknown_notifier(daemon, OWNER_ADMIN, daemon->settings.defaults);
    const struct entry *entry;
    struct reference reference;

    if (name && listing->viewer == OWNER_ADMIN)
        add(listing, "delivery", SEVERITY_WARNING,
            "the settings' defaults notify \"%s\", which is not among their notifiers", name);
    for (uint32_t position = 0; (entry = registry_next(&daemon->engine.jobs, &position));) {
        if (!health_sees(listing->viewer, true, entry->owner) ||
            !(name = alert_unknown_notifier(daemon, entry->owner, entry_def(entry))))
            continue;
        owners_reference(daemon, listing->viewer, entry->owner, entry_name(entry), &reference);
        add(listing, "delivery", SEVERITY_WARNING,
            "%s notifies \"%s\", which is not among the settings' notifiers", reference.text, name);
    }
}

static void add_admins(struct listing *listing)
{
    struct daemon *daemon = listing->daemon;
    const char *const notes[] = {watcher_trouble(daemon), textfile_trouble(daemon),
                                 daemon->set_aside};

    if (cluster_trouble(daemon))
        add(listing, "cluster", SEVERITY_CRITICAL, "%s", cluster_trouble(daemon));
    add_file_errors(listing, reload_errors(daemon));
    for (size_t i = 0; i < ARRAY_SIZE(notes); i++) {
        if (notes[i])
            add(listing, "daemon", SEVERITY_WARNING, "%s", notes[i]);
    }
}

enum severity health_write(struct daemon *daemon, uint32_t viewer, bool with_jobs, struct resp *out)
{
    struct listing listing = {.daemon = daemon, .viewer = viewer, .out = out};
    size_t start = out->buf.len;
    const struct source *source;

    if (commit_failure(daemon))
        add(&listing, "store", SEVERITY_CRITICAL,
            "the database cannot be written (%s): recurring jobs "
            "go on, one-shots wait, and changes are refused",
            commit_failure(daemon));
    if (with_jobs)
        add_jobs(&listing);
    if (viewer == OWNER_ADMIN)
        add_admins(&listing);
    if (other_cron_cron(daemon))
        add(&listing, "cron", SEVERITY_WARNING, "%s", other_cron_cron(daemon));
    if (viewer == OWNER_ADMIN && other_cron_anacron(daemon))
        add(&listing, "cron", SEVERITY_OK, "%s", other_cron_anacron(daemon));
    for (uint32_t id = 0; (source = sources_next(daemon, &id));) {
        if (health_sees(viewer, true, source->owner))
            add_file_errors(&listing, source->errors);
    }
    delivery_each_trouble(daemon, add_delivery, &listing);
    add_unknown_notifiers(&listing);
    if (listing.hidden > 0) {
        struct error more;
        error_format(&more, 0, "and %zu more", listing.hidden);
        health_write_one(out, "daemon", false, more.text);
    }
    resp_array_at(out, start, listing.count + (listing.hidden > 0));
    return listing.severity;
}
