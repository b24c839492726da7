/* Commands that read the history. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "daemon/exec/orphans.h"
#include "daemon/exec/runner.h"
#include "engine/pipeline/inherit.h"
#include "job/variables.h"
#include "store/history.h"

/* How often a run is looked at for a client that waits, where its file cannot be watched. */
#define POLL_OUTPUT_MS 100

/* How far a listing of output has come within one run. */
struct output_place {
    int64_t run_id; /* 0 between two runs */
    int64_t offset;
    int64_t given; /* in bytes, which leaves out those that were dropped */
};

struct history_listing {
    struct call *call;
    struct call_options options;
    const struct history_query *query;
    struct page page;
    struct output_place place;
    int64_t last_id;
};

static void write_row(struct call *call, const struct row *row, const char *job_name)
{
    struct reply_map map;

    reply_map_of_row(&map, call->engine, call->owners, call->client->owner, row, job_name);
    reply_map_write(&map, 0, call->out);
}

static const struct run *live_run(const struct entry *entry, const struct row *row)
{
    if (!entry || !entry->activity || !result_is_open(row->result))
        return NULL;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->row.id == row->id)
            return run;
    }
    return NULL;
}

/* A run's output is in its run file until it has been copied to the database. */
static void read_output(const struct call *call, int64_t id, const struct run *run, int64_t *offset,
                        struct buf *data)
{
    const struct command_parts *parts = call->parts;

    if (run && parts->live)
        runner_read_output(run, offset, data);
    else if (!(parts->live ? outputs_read(parts->live->outputs, id, offset, data)
                           : orphans_read_output(parts->orphans, id, offset, data)))
        history_read_output(call->database->store, id, offset, data);
}

static void write_piece(struct resp *out, const char *job, const struct output_place *place,
                        const struct buf *data)
{
    resp_map(out, 4);
    resp_text(out, "job");
    resp_text(out, job);
    resp_text(out, "run");
    resp_int(out, place->run_id);
    resp_text(out, "offset");
    resp_int(out, place->offset);
    resp_text(out, "data");
    resp_bulk(out, buf_str(data), data->len);
}

/* A run that is going may write faster than the client reads. It is left once it has given as much
 * as any run can keep. */
static bool has_more_output(const struct row *row, const struct output_place *place)
{
    if (result_is_open(row->result))
        return place->given < FIELD_OUTPUT_MAX;
    return row->output_bytes > row->dropped_bytes && place->offset < row->output_bytes;
}

/* Write pieces of the run's output. If the page fills up first, the place stays within the run. */
static void list_output(struct history_listing *listing, const struct row *row, const char *name)
{
    struct call *call = listing->call;
    struct output_place *place = &listing->place;
    const struct run *run = live_run(registry_find(&call->engine->jobs, row->owner, name), row);
    struct reference job;
    struct buf data = {0};

    owners_reference(call->owners, call->client->owner, row->owner, name, &job);
    place->run_id = row->id;
    for (bool is_full = false; place->run_id && !is_full; buf_clear(&data)) {
        bool is_short = !result_is_open(row->result) && place->offset < row->output_bytes;
        if (has_more_output(row, place))
            read_output(call, row->id, run, &place->offset, &data);
        /* An empty piece at the end shows that the last bytes were dropped. */
        if (data.len == 0 && is_short)
            place->offset = row->output_bytes;
        if (data.len > 0 || is_short) {
            write_piece(call->out, job.text, place, &data);
            listing->page.count++;
        }
        place->offset += (int64_t)data.len;
        place->given += (int64_t)data.len;
        if (data.len == 0 || !has_more_output(row, place))
            *place = (struct output_place){0};
        is_full = page_is_full(call, &listing->page);
    }
    buf_destroy(&data);
}

/* A run that is only claimed or waiting is not history yet. */
static bool has_begun(const struct row *row)
{
    return row->result == RESULT_RUNNING || !result_is_open(row->result);
}

/* Does the row have a slot in the span, or was its run going at some time in it? The query gives no
 * row whose slot is after the span. */
static bool is_in_span(const struct history_query *query, const struct row *row)
{
    return row->last_slot.ms >= query->since.ms ||
           (row->started.ms && row->started.ms <= query->until.ms &&
            history_row_reaches(row, query->since));
}

static bool is_wanted(const struct history_listing *listing, const struct row *row,
                      const char *job_name)
{
    const char *const *given = listing->options.text;

    return has_begun(row) && call_sees_job(listing->call, row->owner, job_name) &&
           (!given[OPTION_FAILED] || result_is_failure(row->result)) &&
           (!given[OPTION_STARTED] || row->started.ms) && is_in_span(listing->query, row) &&
           selector_has_past_job(&listing->options.selector, listing->call->database, row->owner,
                                 job_name);
}

static bool list_row(void *context, const struct row *row, const char *job_name)
{
    struct history_listing *listing = context;
    bool wanted = is_wanted(listing, row, job_name);

    /* The run in which the last page ended may have been pruned since. */
    if (!wanted || listing->place.run_id != row->id)
        listing->place = (struct output_place){0};
    if (wanted && listing->options.text[OPTION_OUTPUT]) {
        list_output(listing, row, job_name);
    } else if (wanted) {
        write_row(listing->call, row, job_name);
        listing->page.count++;
    }
    return !listing->place.run_id && !page_is_full(listing->call, &listing->page);
}

/* ERA.SLOT.ID.OFFSET.GIVEN, where GIVEN is 0 unless the page ended within a run's output. */
static bool read_place(const char *cursor, struct history_query *query, struct output_place *place)
{
    int64_t *parts[] = {&query->era, &query->slot_ms, &query->id, &place->offset, &place->given};
    int64_t last_era = query->era;
    char *end = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++, cursor = end + 1) {
        *parts[i] = strtoll(cursor, &end, 10);
        if (end == cursor || *end != (i + 1 < ARRAY_SIZE(parts) ? '.' : '\0'))
            return false;
    }
    if (query->era > last_era || query->id == INT64_MAX || place->offset < 0 ||
        place->offset > INT64_MAX / 2 || place->given < 0 || place->given > place->offset)
        return false;
    /* The query starts after its place, so this makes it visit that run again. */
    if (place->given > 0)
        place->run_id = query->id++;
    return true;
}

enum answer cmd_history(struct call *call)
{
    unsigned allowed = OPTION(CURSOR) | OPTION(COUNT) | OPTION(FAILED) | OPTION(STARTED) |
                       OPTION(SINCE) | OPTION(UNTIL) | OPTION(OUTPUT) | SELECTOR_OPTIONS;
    struct history_query query = history_everything(call->engine->marks.era);
    struct history_listing listing = {.call = call, .query = &query};
    const struct call_options *options = &listing.options;
    char next[112];

    if (!call_read_options(call, allowed, &listing.options))
        return ANSWER_GIVEN;
    const char *cursor = options->text[OPTION_CURSOR];
    if (cursor && strcmp(cursor, "0") != 0 && !read_place(cursor, &query, &listing.place))
        return call_fail(call, "INVALID", "CURSOR: \"%.60s\" is not one that this command gave",
                         cursor);
    query.job_id = call->entry ? call->entry->id : 0;
    query.user = call->viewer.rules ? OWNER_ADMIN : call->client->owner;
    query.trouble = options->text[OPTION_FAILED];
    if (options->text[OPTION_SINCE])
        query.since.ms = options->number[OPTION_SINCE];
    if (options->text[OPTION_UNTIL])
        query.until.ms = options->number[OPTION_UNTIL];
    listing.page = page_begin(call, options);
    if (history_each(call->database->store, &query, list_row, &listing))
        return page_end(call, &listing.page, NULL);
    snprintf(next, sizeof(next), "%" PRId64 ".%" PRId64 ".%" PRId64 ".%" PRId64 ".%" PRId64,
             query.era, query.slot_ms, query.id, listing.place.offset, listing.place.given);
    return page_end(call, &listing.page, next);
}

static bool list_event(void *context, int64_t id, struct wall time, const char *kind,
                       const char *text)
{
    struct history_listing *listing = context;
    struct reply_map map = {0};

    reply_map_time(&map, "time", engine_zone(listing->call->engine, NULL), time);
    reply_map_text(&map, "kind", kind);
    reply_map_text(&map, "text", text);
    reply_map_write(&map, 0, listing->call->out);
    listing->last_id = id;
    listing->page.count++;
    return !page_is_full(listing->call, &listing->page);
}

enum answer cmd_events(struct call *call)
{
    struct history_listing listing = {.call = call};
    char next[24];
    int64_t before;

    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT), &listing.options) ||
        !call_read_cursor(call, &listing.options, INT64_MAX, &before))
        return ANSWER_GIVEN;
    listing.page = page_begin(call, &listing.options);
    if (history_each_event(call->database->store, before ? before : INT64_MAX, list_event,
                           &listing))
        return page_end(call, &listing.page, NULL);
    snprintf(next, sizeof(next), "%" PRId64, listing.last_id);
    return page_end(call, &listing.page, next);
}

struct variables_reply {
    struct resp *out;
    size_t count;
};

static void write_variable(void *context, const char *pair, const char *job, int distance)
{
    struct variables_reply *reply = context;
    size_t name_size = strcspn(pair, "=");

    (void)distance;
    resp_map(reply->out, 3);
    resp_text(reply->out, "name");
    resp_bulk(reply->out, pair, name_size);
    resp_text(reply->out, "value");
    resp_text(reply->out, pair + name_size + 1);
    resp_text(reply->out, "job");
    resp_text(reply->out, job);
    reply->count++;
}

enum answer cmd_run_info(struct call *call)
{
    char *variables = call->parts->live
                          ? inherit_read(call->engine, call->entry, call->row.id)
                          : history_read_variables(call->database->store, call->row.id);
    struct variables_reply reply = {call->out, 0};
    struct reply_map map;

    reply_map_of_row(&map, call->engine, call->owners, call->client->owner, &call->row, call->name);
    reply_map_write(&map, variables != NULL, call->out);
    if (variables) {
        resp_text(call->out, "values");
        size_t start = call->out->buf.len;
        variables_each(variables, write_variable, &reply);
        resp_array_at(call->out, start, reply.count);
    }
    free(variables);
    return ANSWER_GIVEN;
}

enum answer cmd_run_output(struct call *call)
{
    const struct run *run = live_run(call->entry, &call->row);
    bool open = result_is_open(call->row.result) && call->parts->live;
    struct call_options options;
    struct buf data = {0};

    if (!call_read_options(call, OPTION(OFFSET) | OPTION(WAIT), &options))
        return ANSWER_GIVEN;
    bool waits = open && options.text[OPTION_WAIT];
    /* The file is watched before it is read, so that no write can fall in between. */
    bool is_followed = !waits || !run || runner_follow(run);
    int64_t offset = options.number[OPTION_OFFSET];
    read_output(call, call->row.id, run, &offset, &data);
    if (data.len == 0 && waits) {
        buf_destroy(&data);
        call->client->continuation.awaited_run = call->row.id;
        return is_followed && run ? ANSWER_LATER : call_retry_in(call, POLL_OUTPUT_MS);
    }
    if (data.len == 0)
        offset = MAX(options.number[OPTION_OFFSET], call->row.output_bytes);
    bool more = data.len > 0 && (run || offset + (int64_t)data.len < call->row.output_bytes);
    resp_map(call->out, 3);
    resp_text(call->out, "data");
    resp_bulk(call->out, buf_str(&data), data.len);
    resp_text(call->out, "offset");
    resp_int(call->out, offset);
    resp_text(call->out, "done");
    resp_bool(call->out, !open && !more);
    buf_destroy(&data);
    return ANSWER_GIVEN;
}
