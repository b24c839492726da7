/* Commands that run a job by hand: now, for a slot, again after a failure, or over a span. */
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "daemon/cluster/cluster.h"
#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/common/catalog.h"
#include "daemon/common/reply_map.h"
#include "engine/pipeline/backfill.h"
#include "engine/quota.h"

#define SPAN_OPTIONS (OPTION(FROM) | OPTION(UNTIL) | OPTION(FAILED))

static const char *const state_names[BACKFILL_STATES] = {
    [BACKFILL_GOING] = "running",
    [BACKFILL_DONE] = "done",
    [BACKFILL_CANCELLED] = "cancelled",
};

static bool refuse_call(struct call *call, const char *code, const struct error *err)
{
    call_fail(call, code, "%s", err->text);
    return false;
}

static bool knows_history(struct call *call, bool needs_successes)
{
    struct error err;

    return cluster_check_history(call->parts->live->cluster, call->entry, needs_successes, &err) ||
           refuse_call(call, "DISABLED", &err);
}

static bool read_slot(struct call *call, const struct call_options *options, struct wall *slot)
{
    struct error err;

    slot->ms = options->number[OPTION_SLOT];
    if (!options->text[OPTION_SLOT])
        return true;
    return ((slot->ms > 0 || error_set(&err, "a slot must lie after the start of 1970")) &&
            rerun_check_slot(call->engine, call->entry, *slot, &err)) ||
           refuse_call(call, "INVALID", &err);
}

/* ENV may be repeated. The options have been checked, so the word is no other option's value. */
static bool read_env(struct call *call, struct draft *draft)
{
    struct error err;
    size_t size = 0;

    for (size_t i = 0; i + 1 < call->count; i++) {
        if (strcasecmp(call->args[i], "ENV") != 0)
            continue;
        size += call->sizes[++i] + 2;
        if (size > REPLAY_MAX_ENV)
            return error_set(&err, "the variables exceed the maximum of %s",
                             size_rough(REPLAY_MAX_ENV).text) ||
                   refuse_call(call, "LIMIT", &err);
        if (!draft_add_key(draft, "env", call->args[i], call->sizes[i], &err))
            return refuse_call(call, "INVALID", &err);
    }
    const char *unit = def_get(engine_def(call->engine, call->entry), FIELD_UNIT);
    return size == 0 || !unit || !*unit ||
           error_set(&err, "systemd gives a unit its variables, so a run cannot add any") ||
           refuse_call(call, "INVALID", &err);
}

/* The runs of a plan are all made at once, so the share cannot turn them away one by one. */
static bool has_room_for_plan(struct call *call)
{
    int64_t most = share_rules[SHARE_RUN_BYTES].most / 2;
    struct error err;

    return call->client->owner == OWNER_ADMIN ||
           engine_usage(call->engine, call->entry->owner)->run_bytes <= most ||
           error_set(&err, "too many runs are waiting; wait for them, or kill some") ||
           refuse_call(call, "LIMIT", &err);
}

static bool has_values(struct call *call, struct wall slot, struct draft *env)
{
    struct error err;

    return rerun_check_values(call->engine, call->entry, slot, draft_def(env), &err) ||
           refuse_call(call, "INVALID", &err);
}

enum answer cmd_job_run(struct call *call)
{
    struct run_options run = {.caller = call->client->owner};
    struct call_options options;
    struct draft env = {0};

    if (!call_read_options(call, OPTION(SLOT) | OPTION(ENV) | OPTION(ONLY), &options))
        return ANSWER_GIVEN;
    if (options.text[OPTION_SLOT] && call_awaits_gap(call, plan_size(call->engine, call->entry)))
        return ANSWER_LATER;
    if (read_slot(call, &options, &run.slot) && read_env(call, &env) &&
        (!run.slot.ms || (has_room_for_plan(call) && has_values(call, run.slot, &env)))) {
        run.env = options.text[OPTION_ENV] ? draft_def(&env) : NULL;
        run.only = options.text[OPTION_ONLY];
        resp_int(call->out, changes_run(call->parts->live->changes, call->entry, &run));
    }
    draft_destroy(&env);
    return ANSWER_GIVEN;
}

struct rerun_listing {
    struct call *call;
    size_t count;
};

static bool is_callers(void *context, const struct entry *entry)
{
    return call_sees_job(((struct rerun_listing *)context)->call, entry->owner, entry_name(entry));
}

static void list_entry(struct rerun_listing *listing, const struct entry *entry,
                       const struct row *row, bool is_new)
{
    struct call *call = listing->call;
    struct reply_map map;

    if (!is_callers(listing, entry))
        return;
    reply_map_of_row(&map, call->engine, call->owners, call->client->owner, row, entry_name(entry));
    reply_map_write(&map, 1, call->out);
    resp_text(call->out, "new");
    resp_bool(call->out, is_new);
    listing->count++;
}

static void list_rerun(void *context, struct entry *entry, const struct row *row)
{
    struct rerun_listing *listing = context;
    struct row waiting = *row;

    changes_note_run(listing->call->parts->live->changes, entry, row->id);
    waiting.result = RESULT_WAITING;
    list_entry(listing, entry, &waiting, true);
}

static void list_going(void *context, struct entry *entry, const struct row *row)
{
    list_entry(context, entry, row, false);
}

enum answer cmd_job_rerun(struct call *call)
{
    struct rerun_listing listing = {.call = call};
    size_t start = call->out->buf.len;
    struct call_options options;
    struct wall slot;

    if (!call_read_options(call, OPTION(SLOT) | OPTION(FAILED), &options) ||
        !read_slot(call, &options, &slot) || !has_room_for_plan(call) ||
        !knows_history(call, false))
        return ANSWER_GIVEN;
    if (slot.ms && options.text[OPTION_FAILED])
        return call_fail(call, "ERR", "give SLOT or FAILED, not both");
    int64_t wait_ms = quota_wait_ms(call->engine, call->entry->owner, SHARE_SLOTS);
    if (wait_ms > 0 && call->client->owner != OWNER_ADMIN)
        return call_retry_in(call, wait_ms);
    if (call_awaits_gap(call, plan_size(call->engine, call->entry)))
        return ANSWER_LATER;
    rerun_troubled(call->engine, call->entry,
                   slot.ms                       ? RERUN_SLOT
                   : options.text[OPTION_FAILED] ? RERUN_IF_FAILING
                                                 : RERUN_LAST_TROUBLE,
                   slot,
                   (struct plan_request){.caller = call->client->owner,
                                         .on_run = list_rerun,
                                         .on_going = list_going,
                                         .may_run = is_callers,
                                         .context = &listing});
    resp_array_at(call->out, start, listing.count);
    return ANSWER_GIVEN;
}

static bool read_span(struct call *call, unsigned allowed, struct call_options *options,
                      struct saved_replay *wanted)
{
    struct error err;

    if (!call_read_options(call, SPAN_OPTIONS | allowed, options) ||
        !knows_history(call, options->text[OPTION_FAILED]))
        return false;
    *wanted = (struct saved_replay){.caller = call->client->owner,
                                    .from = {MAX(options->number[OPTION_FROM], 1)},
                                    .until = {MAX(options->number[OPTION_UNTIL], 1)},
                                    .only_failed = options->text[OPTION_FAILED]};
    if (!options->text[OPTION_FROM] || !options->text[OPTION_UNTIL])
        return error_set(&err, "FROM and UNTIL are needed") || refuse_call(call, "ERR", &err);
    return ((wanted->from.ms <= wanted->until.ms ||
             error_set(&err, "the span ends before it begins")) &&
            backfill_measure(call->engine, call->entry, call_reference(call).text, wanted, &err)) ||
           refuse_call(call, "INVALID", &err);
}

static const struct zone *zone_of(const struct call *call)
{
    return catalog_zone(call->engine, call->entry->owner, entry_name(call->entry));
}

static enum answer write_backfill(struct call *call, const struct replay *replay)
{
    const struct saved_replay *saved = &replay->saved;
    const struct zone *zone = zone_of(call);
    bool has_begun = saved->reached.ms >= saved->from.ms;
    struct reply_map map = {0};

    owners_reference(call->owners, call->client->owner, saved->owner, saved->name, &map.reference);
    reply_map_number(&map, "id", saved->id, true);
    reply_map_text(&map, "job", map.reference.text);
    reply_map_text(&map, "caller", owners_name(call->owners, saved->caller));
    reply_map_text(&map, "state", state_names[saved->state]);
    reply_map_text(&map, "waiting_for", backfill_obstacle(call->engine, replay));
    reply_map_time(&map, "from", zone, saved->from);
    reply_map_time(&map, "until", zone, saved->until);
    reply_map_time(&map, "reached", zone, has_begun ? saved->reached : (struct wall){0});
    reply_map_number(&map, "parallel", saved->parallel, true);
    reply_map_number(&map, "slots", saved->total, true);
    reply_map_number(&map, "succeeded", saved->succeeded, true);
    reply_map_number(&map, "failed", saved->failed, true);
    reply_map_number(&map, "passed_over", saved->passed_over, true);
    reply_map_number(&map, "running", __builtin_popcountll((uint64_t)saved->busy_lanes), true);
    reply_map_write(&map, 0, call->out);
    return ANSWER_GIVEN;
}

enum answer cmd_backfill_add(struct call *call)
{
    const struct replay *replay = replays_backfill_of(call->engine, call->entry);
    struct call_options options;
    struct saved_replay wanted;

    if (!read_span(call, OPTION(PARALLEL) | OPTION(COUNT), &options, &wanted))
        return ANSWER_GIVEN;
    if (options.number[OPTION_PARALLEL] > BACKFILL_MAX_PARALLEL)
        return call_fail(call, "INVALID", "at most %d slots can run in parallel",
                         BACKFILL_MAX_PARALLEL);
    if (replay && backfill_is_busy(replay))
        return call_fail(call, "EXISTS",
                         "%s has a backfill going already; wait for it, or: aectl backfill %s "
                         "--cancel",
                         call_reference(call).text, call_reference(call).text);
    if (options.text[OPTION_COUNT] && wanted.total > options.number[OPTION_COUNT])
        return call_fail(call, "CONFIRM", "the span has %" PRId64 " slots", wanted.total);
    wanted.parallel = (int)MAX(options.number[OPTION_PARALLEL], 1);
    replay = changes_backfill(call->parts->live->changes, call->entry, &wanted);
    if (!replay)
        return call_fail(call, "LIMIT",
                         "a user may have at most %" PRId64 " backfills going; wait for one to end",
                         share_rules[SHARE_BACKFILLS].most);
    return write_backfill(call, replay);
}

enum answer cmd_backfill_slots(struct call *call)
{
    struct call_options options;
    struct saved_replay wanted;
    int64_t after_ms;
    char cursor[24];
    bool is_wanted;

    if (!read_span(call, OPTION(CURSOR) | OPTION(COUNT), &options, &wanted) ||
        !call_read_cursor(call, &options, INT64_MAX, &after_ms))
        return ANSWER_GIVEN;
    struct page page = page_begin(call, &options);
    wanted.reached.ms = MIN(MAX(wanted.reached.ms, after_ms), wanted.until.ms);
    while (backfill_next_slot(call->engine, call->entry, &wanted, &is_wanted)) {
        if (is_wanted)
            resp_text(call->out, zone_rfc3339(zone_of(call), wanted.reached).text);
        page.count += is_wanted;
        if (page_is_full(call, &page)) {
            snprintf(cursor, sizeof(cursor), "%" PRId64, wanted.reached.ms);
            return page_end(call, &page, cursor);
        }
    }
    return page_end(call, &page, NULL);
}

static enum answer no_backfill(struct call *call)
{
    return call_fail(call, "NOTFOUND", "%s has no backfill", call_reference(call).text);
}

enum answer cmd_backfill_show(struct call *call)
{
    const struct replay *replay = replays_backfill_of(call->engine, call->entry);

    return replay ? write_backfill(call, replay) : no_backfill(call);
}

enum answer cmd_backfill_cancel(struct call *call)
{
    struct replay *replay = replays_backfill_of(call->engine, call->entry);
    struct error reason;

    if (!replay)
        return no_backfill(call);
    error_format(&reason, 0, "its backfill was cancelled by %s",
                 owners_name(call->owners, call->client->owner));
    backfill_cancel(call->engine, replay, reason.text);
    return write_backfill(call, replay);
}
