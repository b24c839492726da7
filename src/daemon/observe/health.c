#include "daemon/observe/health.h"

#include <inttypes.h>

#include "daemon/common/reply_map.h"
#include "daemon/notify/alert.h"
#include "daemon/observe/census.h"
#include "daemon/reload/reload.h"
#include "engine/alerts.h"

#define SHOWN_MAX 100

struct health_listing {
    const struct health_parts *parts;
    uint32_t viewer;
    struct resp *out;
    size_t count, hidden;
    enum severity severity;
};

static const struct {
    const char *kind;
    enum severity severity;
    bool for_everybody; /* else only the admin sees it */
} notice_traits[NOTICE_KINDS] = {
    [NOTICE_DISK_STALLED] = {"store", SEVERITY_CRITICAL, true},
    [NOTICE_CLUSTER] = {"cluster", SEVERITY_CRITICAL, false},
    [NOTICE_WATCHER] = {"daemon", SEVERITY_WARNING, false},
    [NOTICE_TEXTFILE] = {"daemon", SEVERITY_WARNING, false},
    [NOTICE_SET_ASIDE] = {"daemon", SEVERITY_WARNING, false},
};

void health_write_one(struct resp *out, const char *kind, bool is_error, const char *message)
{
    struct reply_map map = {0};

    reply_map_text(&map, "kind", kind);
    reply_map_text(&map, "level", is_error ? "error" : "warning");
    reply_map_text(&map, "message", message);
    reply_map_write(&map, 0, out);
}

PRINTF_LIKE(4, 5)
static void add(struct health_listing *listing, const char *kind, enum severity severity,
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

static void add_file_errors(struct health_listing *listing, const char *errors)
{
    for (const char *line = errors; line && *line;) {
        size_t len = strcspn(line, "\n");
        add(listing, "file", SEVERITY_WARNING, "%.*s", (int)len, line);
        line += len + (line[len] != '\0');
    }
}

static void add_delivery(void *context, const char *job, uint32_t owner, const char *problem)
{
    struct health_listing *listing = context;
    struct reference reference;

    if (!owners_may_see(listing->viewer, true, owner))
        return;
    owners_reference(listing->parts->owners, listing->viewer, owner, job, &reference);
    add(listing, "delivery", SEVERITY_WARNING, "%s: %s", reference.text, problem);
}

static void add_jobs(struct health_listing *listing)
{
    const struct health_parts *parts = listing->parts;
    const struct entry *entry;
    struct reference reference;

    for (uint32_t position = 0; (entry = registry_next(&parts->engine->jobs, &position));) {
        if (!owners_may_see(listing->viewer, true, entry->owner) ||
            !(census_is_failing(parts->engine, entry) || alerts_is_stale(entry)))
            continue;
        int64_t failures = entry_record(entry)->failures;
        /* Another owner's job is only a warning, so that no user can page the admin. */
        enum severity severity =
            entry->owner == listing->viewer ? SEVERITY_CRITICAL : SEVERITY_WARNING;
        owners_reference(parts->owners, listing->viewer, entry->owner, entry_name(entry),
                         &reference);
        if (alerts_is_stale(entry))
            add(listing, "job", severity, "%s is stale: it has had no success in time",
                reference.text);
        else
            add(listing, "job", severity, "%s is failing (%" PRId64 " in a row)", reference.text,
                failures);
    }
}

static void add_unknown_notifiers(struct health_listing *listing)
{
    const struct health_parts *parts = listing->parts;
    const char *name =
        alert_unknown_notifier(parts->settings, OWNER_ADMIN, parts->settings->defaults);
    const struct entry *entry;
    struct reference reference;

    if (name && listing->viewer == OWNER_ADMIN)
        add(listing, "delivery", SEVERITY_WARNING,
            "the settings' defaults notify \"%s\", which is not among their notifiers", name);
    for (uint32_t position = 0; (entry = registry_next(&parts->engine->jobs, &position));) {
        if (!owners_may_see(listing->viewer, true, entry->owner) ||
            !(name = alert_unknown_notifier(parts->settings, entry->owner, entry_def(entry))))
            continue;
        owners_reference(parts->owners, listing->viewer, entry->owner, entry_name(entry),
                         &reference);
        add(listing, "delivery", SEVERITY_WARNING,
            "%s notifies \"%s\", which is not among the settings' notifiers", reference.text, name);
    }
}

static void add_notices(struct health_listing *listing)
{
    for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
        const char *text = listing->parts->notices->texts[kind];
        if (text && (listing->viewer == OWNER_ADMIN || notice_traits[kind].for_everybody))
            add(listing, notice_traits[kind].kind, notice_traits[kind].severity, "%s", text);
    }
}

static void add_other_crons(struct health_listing *listing)
{
    struct cron_probe *probe = listing->parts->cron_probe;
    const char *cron = cron_probe_cron(probe);
    const char *anacron = listing->viewer == OWNER_ADMIN ? cron_probe_anacron(probe) : NULL;

    if (cron)
        add(listing, "cron", SEVERITY_WARNING, "%s", cron);
    if (anacron)
        add(listing, "cron", SEVERITY_OK, "%s", anacron);
}

static void add_broken_sources(struct health_listing *listing)
{
    const struct source *source;

    for (uint32_t id = 0; (source = sources_next(listing->parts->sources, &id));) {
        if (owners_may_see(listing->viewer, true, source->owner))
            add_file_errors(listing, source->errors);
    }
}

enum severity health_write(const struct health_parts *parts, uint32_t viewer, bool with_jobs,
                           struct resp *out)
{
    struct health_listing listing = {.parts = parts, .viewer = viewer, .out = out};
    size_t start = out->buf.len;

    if (commit_failure(parts->commit))
        add(&listing, "store", SEVERITY_CRITICAL,
            "the database cannot be written (%s): recurring jobs "
            "go on, one-shots wait, and changes are refused",
            commit_failure(parts->commit));
    /* Before the jobs, which could fill the list. */
    add_notices(&listing);
    if (with_jobs)
        add_jobs(&listing);
    if (viewer == OWNER_ADMIN)
        add_file_errors(&listing, reload_errors(parts->reload));
    add_other_crons(&listing);
    add_broken_sources(&listing);
    delivery_each_problem(parts->delivery, add_delivery, &listing);
    add_unknown_notifiers(&listing);
    if (listing.hidden > 0) {
        struct error more;
        error_format(&more, 0, "and %zu more", listing.hidden);
        health_write_one(out, "daemon", false, more.text);
    }
    resp_array_at(out, start, listing.count + (listing.hidden > 0));
    return listing.severity;
}
