/* Commands that read the ledger. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "daemon/exec/runner.h"
#include "daemon/server/server.h"
#include "run/runfile.h"
#include "store/history.h"

/* How often the file of a run is looked at for somebody who follows it. */
#define FOLLOW_MS 10

struct listing {
    struct call *call;
    struct call_options options;
    struct page page;
    int64_t last_id;
};

static void write_row(struct call *call, const struct row *row, const char *job_name)
{
    struct reply_map facts;

    reply_map_of_row(&facts, call->daemon, call->client->owner, row, job_name);
    reply_map_write_map(&facts, 0, call->out);
}

static bool list_row(void *context, const struct row *row, const char *job_name)
{
    struct listing *listing = context;
    const char *const *given = listing->options.text;

    if (row->result >= RESULT_RUNNING && call_sees(listing->call, row->owner) &&
        (!given[OPTION_FAILED] || result_is_failure(row->result)) &&
        (!given[OPTION_STARTED] || row->started.ms) &&
        (!given[OPTION_SINCE] || row->last_slot.ms >= listing->options.number[OPTION_SINCE])) {
        write_row(listing->call, row, job_name);
        listing->page.count++;
    }
    return !page_is_full(listing->call, &listing->page);
}

/* ERA.SLOT.ID */
static bool read_place(const char *cursor, struct history_query *query)
{
    int64_t *parts[] = {&query->era, &query->slot_ms, &query->id}, last_era = query->era;
    char *end = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++, cursor = end + 1) {
        *parts[i] = strtoll(cursor, &end, 10);
        if (end == cursor || *end != (i + 1 < ARRAY_SIZE(parts) ? '.' : '\0'))
            return false;
    }
    return query->era <= last_era;
}

enum answer cmd_history(struct call *call)
{
    unsigned allowed = OPTION(CURSOR) | OPTION(COUNT) | OPTION(FAILED) | OPTION(STARTED) |
                       OPTION(SINCE) | OPTION(UNTIL);
    struct history_query query = history_everything(call->daemon->engine.marks.era);
    struct listing listing = {.call = call};
    const struct call_options *options = &listing.options;
    char next[80];

    if (!call_read_options(call, allowed, &listing.options))
        return ANSWER_GIVEN;
    const char *cursor = options->text[OPTION_CURSOR];
    if (cursor && strcmp(cursor, "0") != 0 && !read_place(cursor, &query))
        return call_fail(call, "INVALID", "CURSOR: \"%.60s\" is not one that this command gave",
                         cursor);
    query.job_id = call->entry ? call->entry->id : 0;
    query.user = call->client->owner;
    query.trouble = options->text[OPTION_FAILED];
    if (options->text[OPTION_SINCE])
        query.since.ms = options->number[OPTION_SINCE];
    if (options->text[OPTION_UNTIL])
        query.until.ms = options->number[OPTION_UNTIL];
    listing.page = page_begin(call, options);
    if (history_each(call->daemon->store, &query, list_row, &listing))
        return page_end(call, &listing.page, NULL);
    snprintf(next, sizeof(next), "%" PRId64 ".%" PRId64 ".%" PRId64, query.era, query.slot_ms,
             query.id);
    return page_end(call, &listing.page, next);
}

static bool list_event(void *context, int64_t id, struct wall time, const char *kind,
                       const char *text)
{
    struct listing *listing = context;
    struct reply_map facts = {0};

    reply_map_time(&facts, "time", daemon_host_zone(listing->call->daemon), time);
    reply_map_text(&facts, "kind", kind);
    reply_map_text(&facts, "text", text);
    reply_map_write_map(&facts, 0, listing->call->out);
    listing->last_id = id;
    listing->page.count++;
    return !page_is_full(listing->call, &listing->page);
}

enum answer cmd_events(struct call *call)
{
    struct listing listing = {.call = call};
    char next[24];
    int64_t before;

    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT), &listing.options) ||
        !call_read_cursor(call, &listing.options, INT64_MAX, &before))
        return ANSWER_GIVEN;
    listing.page = page_begin(call, &listing.options);
    if (history_each_event(call->daemon->store, before ? before : INT64_MAX, list_event, &listing))
        return page_end(call, &listing.page, NULL);
    snprintf(next, sizeof(next), "%" PRId64, listing.last_id);
    return page_end(call, &listing.page, next);
}

enum answer cmd_run_info(struct call *call)
{
    write_row(call, &call->row, call->name);
    return ANSWER_GIVEN;
}

static const struct run *live_run(const struct call *call)
{
    if (!call->entry || !call->entry->activity || !result_is_open(call->row.result))
        return NULL;
    LIST_EACH (run, &call->entry->activity->runs, struct run, job_link) {
        if (run->row.id == call->row.id)
            return run;
    }
    return NULL;
}

enum answer cmd_run_output(struct call *call)
{
    const struct run *run = live_run(call);
    bool open = result_is_open(call->row.result) && !call->daemon->options.inspect;
    struct call_options options;
    struct buf data = {0};

    if (!call_read_options(call, OPTION(OFFSET) | OPTION(WAIT), &options))
        return ANSWER_GIVEN;
    int64_t offset = options.number[OPTION_OFFSET];
    if (run && runner_file(run) >= 0)
        runfile_read_output(runner_file(run), &offset, HISTORY_PIECE_BYTES, &data);
    else if (!open)
        history_read_output(call->daemon->store, call->row.id, &offset, &data);
    if (data.len == 0 && open && options.text[OPTION_WAIT]) {
        buf_destroy(&data);
        server_wake_within(call->daemon, FOLLOW_MS);
        return ANSWER_LATER;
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
