/* Commands that describe jobs. */
#include "daemon/commands/list.h"

#include <stdio.h>

#include "base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/pause.h"
#include "daemon/common/reply_map.h"
#include "engine/faults.h"
#include "engine/presence.h"
#include "engine/run.h"
#include "engine/slots.h"

#define NEXT_DEFAULT 5
#define NEXT_MAX 1000

/* No rule of `access` shows a definition. */
static void write_definition(struct call *call, const struct entry *entry, const char *def,
                             bool with_secrets)
{
    size_t start = call->out->buf.len, count = 0;

    if (viewer_is_guest_of(&call->viewer, entry->owner))
        def = "";
    DEF_EACH (item, def) {
        const struct field *field = &fields[item_field(item)];
        bool hidden = (field->flags & FIELD_SECRET) && !with_secrets && *item_value(item);
        resp_text(call->out, field->key);
        resp_text(call->out, hidden ? FIELD_HIDDEN : item_value(item));
        count += 2;
    }
    resp_array_at(call->out, start, count);
}

static void write_export(struct call *call, const struct entry *entry)
{
    write_definition(call, entry, entry_def(entry), entry->owner == call->client->owner);
}

static void write_recent(struct resp *out, const struct record *record)
{
    int count = 0;

    while (count < RECENT_MAX && record_result(record, count) != RESULT_NONE)
        count++;
    resp_text(out, "recent");
    resp_array(out, (size_t)count);
    while (count > 0)
        resp_text(out, result_name(record_result(record, --count)));
}

static void write_tags(struct resp *out, const struct job *job)
{
    resp_text(out, "tags");
    resp_array(out, job->tags.count);
    VALUES_EACH (tag, job->tags)
        resp_text(out, tag);
}

/* The start of the job's oldest running run, or 0. */
static struct wall running_since(const struct entry *entry)
{
    LIST_EACH (run, entry->activity ? &entry->activity->runs : &(struct list){0}, struct run,
               job_link) {
        if (run->stage == STAGE_RUNNING)
            return run->row.started;
    }
    return (struct wall){0};
}

/* The caller writes `more` further pairs. */
static void write_job(struct call *call, const struct entry *entry, const struct view *view,
                      size_t more)
{
    const struct record *record = entry_record(entry);
    const struct zone *zone = view->schedule.zone;
    struct diagnosis diagnosis = faults_diagnose(call->engine, entry);
    struct buf trigger = {0}, problem = {0};
    struct reply_map map;
    struct wall next;

    map.count = 0;
    owners_reference(call->owners, call->client->owner, entry->owner, entry_name(entry),
                     &map.reference);
    job_trigger_text(&trigger, &view->job);
    reply_map_text(&map, "name", entry_name(entry));
    reply_map_text(&map, "owner", owners_name(call->owners, entry->owner));
    reply_map_text(&map, "job", map.reference.text);
    reply_map_text(&map, "source", sources_path(call->parts->sources, entry->source));
    reply_map_text(&map, "state", jobs_state_name(jobs_state(call->engine, entry, view, &next)));
    reply_map_time(&map, "running_since", zone, running_since(entry));
    reply_map_text(&map, "schedule", trigger.data);
    reply_map_time(&map, "next", zone, next);
    reply_map_text(&map, "last_result", result_name(record_result(record, 0)));
    reply_map_time(&map, "last_run", zone, record->last_run);
    reply_map_time(&map, "last_success", zone, record->last_success);
    reply_map_number(&map, "failures", record->failures, true);
    reply_map_text(&map, "description", view->job.description);
    if (diagnosis.faults)
        faults_explain(&problem, entry, map.reference.text, diagnosis.first);
    reply_map_text(&map, "problem", diagnosis.faults ? fault_name(diagnosis.first) : NULL);
    reply_map_text(&map, "problem_message", problem.data);
    reply_map_write(&map, more + PAUSE_PAIRS + 2, call->out);
    pause_write_pairs(call, entry, zone);
    write_tags(call->out, &view->job);
    write_recent(call->out, record);
    buf_destroy(&trigger);
    buf_destroy(&problem);
}

void list_write_job(struct call *call, const struct entry *entry)
{
    struct view view;

    engine_view(call->engine, entry, &view);
    write_job(call, entry, &view, 0);
}

static bool write_listed(struct call *call, struct entry *entry, const void *context)
{
    const struct call_options *options = context;
    bool with_definition = options->text[OPTION_DEFINITIONS];
    const struct record *record = entry_record(entry);
    struct view view;

    if (with_definition && viewer_is_guest_of(&call->viewer, entry->owner))
        return false;
    if (options->text[OPTION_FAILED] && !record->failures &&
        !result_is_failure(record_result(record, 0)) &&
        !faults_diagnose(call->engine, entry).faults)
        return false;
    engine_view(call->engine, entry, &view);
    write_job(call, entry, &view, with_definition);
    if (with_definition) {
        resp_text(call->out, "definition");
        write_export(call, entry);
    }
    return true;
}

enum answer cmd_job_list(struct call *call)
{
    unsigned allowed =
        OPTION(CURSOR) | OPTION(COUNT) | SELECTOR_OPTIONS | OPTION(FAILED) | OPTION(DEFINITIONS);
    struct call_options options;

    if (!call_read_options(call, allowed, &options))
        return ANSWER_GIVEN;
    return page_of_jobs(call, &options, write_listed, &options);
}

/* A walk through the stored jobs. */
struct deleted_listing {
    struct call *call;
    struct call_options options;
    struct page page;
    struct stored_place {
        uint32_t owner;
        char name[JOB_NAME_MAX + 1];
    } latest;
};

static void take_stored(void *context, const struct saved_job *job)
{
    struct deleted_listing *listing = context;
    struct call *call = listing->call;
    struct reply_map map = {0};

    listing->latest.owner = job->owner;
    snprintf(listing->latest.name, sizeof(listing->latest.name), "%s", job->name);
    if (!job->gone || job->origin.source != SOURCE_API || def_get(job->def, FIELD_QUEUE) ||
        !selector_has_saved_job(&listing->options.selector, job, call->engine->defaults))
        return;
    owners_reference(call->owners, call->client->owner, job->owner, job->name, &map.reference);
    reply_map_text(&map, "job", map.reference.text);
    reply_map_write(&map, 0, call->out);
    listing->page.count++;
}

/* The cursor is UID/NAME. A user's walk stays within that user's jobs, whatever it says. */
enum answer cmd_job_deleted(struct call *call)
{
    struct deleted_listing listing = {.call = call, .latest.owner = call->client->owner};
    bool is_admin = call->client->owner == OWNER_ADMIN;
    struct stored_place from;
    char next[sizeof(from.name) + 16];

    if (!call_read_options(call, OPTION(CURSOR) | SELECTOR_OPTIONS, &listing.options))
        return ANSWER_GIVEN;
    const char *cursor = listing.options.text[OPTION_CURSOR];
    if (cursor && strcmp(cursor, "0") != 0) {
        if (!strchr(cursor, '/'))
            return call_fail(call, "INVALID", "the cursor is not one that this command gave");
        if (is_admin)
            listing.latest.owner = (uint32_t)strtoul(cursor, NULL, 10);
        snprintf(listing.latest.name, sizeof(from.name), "%s", strchr(cursor, '/') + 1);
    }
    listing.page = page_begin(call, &listing.options);
    do {
        from = listing.latest;
        if (!state_next_job(call->database->store, from.owner, from.name,
                            is_admin ? UINT32_MAX : from.owner, take_stored, &listing))
            return page_end(call, &listing.page, NULL);
    } while (!page_is_full(call, &listing.page));
    snprintf(next, sizeof(next), "%u/%s", (unsigned)listing.latest.owner, listing.latest.name);
    return page_end(call, &listing.page, next);
}

enum answer cmd_job_show(struct call *call)
{
    const struct entry *entry = call->entry;
    struct reply_map map = {0};
    struct buf words = {0};
    struct view view;

    engine_view(call->engine, entry, &view);
    job_trigger_words(&words, &view.job, &view.schedule);
    reply_map_number(&map, "line", entry->line, entry->line > 0);
    reply_map_text(&map, "timezone", zone_name(view.schedule.zone));
    reply_map_text(&map, "words", words.data);
    write_job(call, entry, &view, map.count + 1);
    reply_map_write_pairs(&map, call->out);
    resp_text(call->out, "definition");
    write_definition(call, entry, view.def, false);
    buf_destroy(&words);
    return ANSWER_GIVEN;
}

enum answer cmd_job_export(struct call *call)
{
    write_export(call, call->entry);
    return ANSWER_GIVEN;
}

static bool find_start_after(const struct entry *entry, const struct view *view, struct wall *time)
{
    if (!view_next_start(entry, view, *time, time))
        return false;
    /* A window has no bearing on the past. */
    return time->ms < engine_now(engine_of(entry)).ms || view_pass_windows(entry, view, time);
}

enum answer cmd_job_next(struct call *call)
{
    struct call_options options;
    struct view view;

    if (!call_read_options(call, OPTION(COUNT) | OPTION(SINCE), &options))
        return ANSWER_GIVEN;
    int64_t wanted = options.text[OPTION_COUNT] ? options.number[OPTION_COUNT] : NEXT_DEFAULT;
    if (wanted > NEXT_MAX)
        return call_fail(call, "LIMIT", "at most %d slots can be given at once", NEXT_MAX);
    struct wall time = options.text[OPTION_SINCE] ? (struct wall){options.number[OPTION_SINCE]}
                                                  : aeWallNow(call->engine->loop);
    size_t start = call->out->buf.len;
    int64_t count = 0;
    engine_view(call->engine, call->entry, &view);
    for (; count < wanted && find_start_after(call->entry, &view, &time); count++)
        resp_text(call->out, zone_rfc3339(view.schedule.zone, time).text);
    resp_array_at(call->out, start, (size_t)count);
    return ANSWER_GIVEN;
}

static bool write_numbered(struct call *call, struct entry *entry, const void *context)
{
    const char *name = entry_name(entry);
    struct reference reference;
    struct error ignored;
    struct view view;
    struct wall next;
    int64_t number;

    (void)context;
    if (!text_starts_with(name, AT_PREFIX) || !def_get(entry_def(entry), FIELD_QUEUE) ||
        !number_parse(name + strlen(AT_PREFIX), 1, INT64_MAX, &number, &ignored))
        return false;
    engine_view(call->engine, entry, &view);
    /* A job that has failed is kept for `health`, but has left the queue. */
    if (presence_expiry(entry, &view.job).ms)
        return false;
    owners_reference(call->owners, call->client->owner, entry->owner, name, &reference);
    resp_array(call->out, 6);
    resp_int(call->out, number);
    resp_int(call->out, view.schedule.at.ms / SECOND_MS);
    resp_text(call->out, view.job.queue);
    resp_text(call->out, owners_name(call->owners, entry->owner));
    resp_bool(call->out, jobs_state(call->engine, entry, &view, &next) == STATE_RUNNING);
    resp_text(call->out, reference.text);
    return true;
}

enum answer cmd_at_list(struct call *call)
{
    struct call_options options;

    if (!call_read_options(call, OPTION(CURSOR), &options))
        return ANSWER_GIVEN;
    return page_of_jobs(call, &options, write_numbered, NULL);
}
