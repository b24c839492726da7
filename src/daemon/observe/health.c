/* The list has the viewer's own problems first, with those that `access` adds. The admin then gets
 * those of the other users, which leave the verdict alone, so that no user can page the admin or
 * crowd out the admin's problems. */
#include "daemon/observe/health.h"

#include "daemon/common/reply_map.h"
#include "daemon/notify/alert.h"
#include "daemon/observe/pam_rules.h"
#include "daemon/reload/reload.h"

/* For each kind of the viewer's own problems, and for all of the other users' together. */
#define SHOWN_MAX 100

struct health_listing {
    const struct health_parts *parts;
    const struct viewer *viewer;
    const struct selector *selector; /* or NULL for everything */
    bool of_others;                  /* the turn of the other users' problems */
    struct resp *out;                /* or NULL */
    size_t shown, room;
    struct health_summary summary;
};

static const struct {
    const char *kind;
    enum severity severity;
    bool for_everybody; /* else only the admin sees it */
} notice_traits[NOTICE_KINDS] = {
    [NOTICE_DISK_STALLED] = {"store", SEVERITY_CRITICAL, true},
    [NOTICE_CLUSTER] = {"cluster", SEVERITY_CRITICAL, false},
    [NOTICE_COMPACTION] = {"cluster", SEVERITY_WARNING, false},
    [NOTICE_WATCHER] = {"daemon", SEVERITY_WARNING, false},
    [NOTICE_TEXTFILE] = {"daemon", SEVERITY_WARNING, false},
    [NOTICE_SET_ASIDE] = {"daemon", SEVERITY_WARNING, false},
    [NOTICE_REUSED_UID] = {"daemon", SEVERITY_WARNING, false},
    [NOTICE_JOURNAL] = {"store", SEVERITY_WARNING, false},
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

    if (listing->of_others)
        severity = SEVERITY_OK;
    listing->summary.severity = MAX(listing->summary.severity, severity);
    listing->summary.problems++;
    if (listing->room == 0)
        return;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    health_write_one(listing->out, kind, severity == SEVERITY_CRITICAL || strcmp(kind, "file") == 0,
                     text.data);
    listing->shown++;
    listing->room--;
    buf_destroy(&text);
}

static bool covers(const struct health_listing *listing, uint32_t owner)
{
    bool is_other = owner != listing->viewer->owner && owner != OWNER_ADMIN;

    return is_other == listing->of_others && viewer_sees_owner(listing->viewer, owner);
}

static bool covers_job(const struct health_listing *listing, const struct entry *entry)
{
    return viewer_is_guest_of(listing->viewer, entry->owner)
               ? viewer_sees_job(listing->viewer, entry)
               : covers(listing, entry->owner);
}

static bool sees_host(const struct health_listing *listing)
{
    return viewer_sees_owner(listing->viewer, OWNER_ADMIN);
}

static void add_lines(struct health_listing *listing, const char *kind, enum severity severity,
                      const char *lines)
{
    for (const char *line = lines; line && *line;) {
        size_t len = strcspn(line, "\n");
        add(listing, kind, severity, "%.*s", (int)len, line);
        line += len + (line[len] != '\0');
    }
}

static void add_file_errors(struct health_listing *listing, enum severity severity,
                            const char *errors)
{
    listing->summary.broken_files += errors != NULL;
    add_lines(listing, "file", severity, errors);
}

static void add_delivery(void *context, const char *job, uint32_t owner, const char *problem)
{
    struct health_listing *listing = context;
    const struct entry *entry = registry_find(&listing->parts->engine->jobs, owner, job);
    struct reference reference;

    if (entry ? !covers_job(listing, entry) : !covers(listing, owner))
        return;
    owners_reference(listing->parts->owners, listing->viewer->owner, owner, job, &reference);
    add(listing, "delivery", SEVERITY_WARNING, "%s: %s", reference.text, problem);
}

static void add_deliveries(struct health_listing *listing)
{
    delivery_each_problem(listing->parts->delivery, add_delivery, listing);
}

/* One problem for each job, which tells of its first fault. */
static void add_job(struct health_listing *listing, const struct entry *entry,
                    struct diagnosis diagnosis)
{
    struct reference reference;
    struct buf text = {0};

    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        listing->summary.jobs_with[fault] += diagnosis_has(diagnosis, fault);
    if (listing->room > 0) {
        owners_reference(listing->parts->owners, listing->viewer->owner, entry->owner,
                         entry_name(entry), &reference);
        faults_explain(&text, entry, reference.text, diagnosis.first);
    }
    add(listing, "job", diagnosis.severity, "%s", buf_str(&text));
    buf_destroy(&text);
}

static void add_jobs(struct health_listing *listing)
{
    struct engine *engine = listing->parts->engine;
    const struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));) {
        if (!covers_job(listing, entry) ||
            (listing->selector && !selector_has_job(listing->selector, entry)))
            continue;
        listing->summary.jobs++;
        struct diagnosis diagnosis = faults_diagnose(engine, entry);
        if (diagnosis.faults)
            add_job(listing, entry, diagnosis);
    }
}

static void add_unknown_notifiers(struct health_listing *listing)
{
    const struct health_parts *parts = listing->parts;
    const char *name =
        alert_unknown_notifier(parts->settings, OWNER_ADMIN, parts->settings->defaults);
    const struct entry *entry;
    struct reference reference;

    if (name && covers(listing, OWNER_ADMIN))
        add(listing, "delivery", SEVERITY_WARNING,
            "the settings' defaults notify \"%s\", which is not among their notifiers", name);
    for (uint32_t position = 0; (entry = registry_next(&parts->engine->jobs, &position));) {
        if (!covers_job(listing, entry) ||
            !(name = alert_unknown_notifier(parts->settings, entry->owner, entry_def(entry))))
            continue;
        owners_reference(parts->owners, listing->viewer->owner, entry->owner, entry_name(entry),
                         &reference);
        add(listing, "delivery", SEVERITY_WARNING,
            "%s notifies \"%s\", which is not among the settings' notifiers", reference.text, name);
    }
}

static void add_notices(struct health_listing *listing)
{
    for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
        const char *text = listing->parts->notices->texts[kind];
        if (text && (sees_host(listing) || notice_traits[kind].for_everybody))
            add(listing, notice_traits[kind].kind, notice_traits[kind].severity, "%s", text);
    }
}

static void add_pam_rules(struct health_listing *listing)
{
    if (sees_host(listing) && listing->parts->needs_pam_rules &&
        pam_rules_are_missed(listing->parts->engine))
        add(listing, "daemon", SEVERITY_WARNING,
            "/etc/pam.d/aecron is missing, so limits.conf and access.conf may not apply to users' "
            "jobs; copy it from aecron.pam, in share/doc/aecron/examples");
}

static void add_other_crons(struct health_listing *listing)
{
    struct cron_probe *probe = listing->parts->cron_probe;
    const char *cron = cron_probe_cron(probe);
    const char *anacron = sees_host(listing) ? cron_probe_anacron(probe) : NULL;

    if (cron)
        add(listing, "cron", SEVERITY_WARNING, "%s", cron);
    if (anacron)
        add(listing, "cron", SEVERITY_OK, "%s", anacron);
}

static void add_broken_sources(struct health_listing *listing)
{
    const struct source *source;

    for (uint32_t id = 0; (source = sources_next(listing->parts->sources, &id));) {
        if (!covers(listing, source->owner))
            continue;
        add_file_errors(listing, source_has_loss(source) ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                        source->errors);
        add_lines(listing, "line", SEVERITY_WARNING, source->traps);
        add_lines(listing, "line", SEVERITY_WARNING, source->timers);
    }
}

static void add_store(struct health_listing *listing)
{
    const char *failure = commit_failure(listing->parts->commit);

    if (failure)
        add(listing, "store", SEVERITY_CRITICAL,
            "the database cannot be written (%s): recurring jobs "
            "go on, one-shots wait, and changes are refused",
            failure);
}

static void add_reload_errors(struct health_listing *listing)
{
    if (sees_host(listing))
        add_file_errors(listing, SEVERITY_WARNING, reload_errors(listing->parts->reload));
}

static const struct {
    void (*add)(struct health_listing *listing);
    bool has_owners; /* else its problems are the daemon's */
} sections[] = {
    {add_store, false},         {add_notices, false},          {add_jobs, true},
    {add_reload_errors, false}, {add_other_crons, false},      {add_broken_sources, true},
    {add_deliveries, true},     {add_unknown_notifiers, true}, {add_pam_rules, false},
};

static void end_array(const struct health_listing *listing, size_t start)
{
    size_t hidden = (size_t)listing->summary.problems - listing->shown;
    struct error more;

    if (hidden > 0) {
        error_format(&more, 0, "and %zu more", hidden);
        health_write_one(listing->out, "daemon", false, more.text);
    }
    resp_array_at(listing->out, start, listing->shown + (hidden > 0));
}

struct health_summary health_survey(const struct health_parts *parts, const struct viewer *viewer,
                                    struct resp *out)
{
    struct health_listing listing = {.parts = parts, .viewer = viewer, .out = out};
    size_t start = out ? out->buf.len : 0, room = out ? SHOWN_MAX : 0;

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        listing.room = room;
        sections[i].add(&listing);
    }
    listing.of_others = true;
    listing.room = room;
    for (size_t i = 0;
         viewer->owner == OWNER_ADMIN && viewer->everybody && i < ARRAY_SIZE(sections); i++) {
        if (sections[i].has_owners)
            sections[i].add(&listing);
    }
    if (out)
        end_array(&listing, start);
    return listing.summary;
}

struct health_summary health_survey_selected(const struct health_parts *parts,
                                             const struct viewer *viewer,
                                             const struct selector *selector, struct resp *out)
{
    struct health_listing listing = {
        .parts = parts, .viewer = viewer, .selector = selector, .out = out, .room = SHOWN_MAX};
    size_t start = out->buf.len;

    add_store(&listing);
    add_notices(&listing);
    add_jobs(&listing);
    listing.of_others = true;
    if (viewer->owner == OWNER_ADMIN)
        add_jobs(&listing);
    end_array(&listing, start);
    return listing.summary;
}
