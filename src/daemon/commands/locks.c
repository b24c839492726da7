/* Commands about locks, and about the work that jobs still have to do. */
#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "engine/run.h"

#define CAPACITY_MAX 100000

enum answer cmd_lock_set(struct call *call)
{
    struct capacity capacity = {.owner = call->owner, .name = call->name};
    struct error err;

    if (!number_parse(call->args[0], 1, CAPACITY_MAX, &capacity.runs, &err))
        return call_fail(call, "INVALID", "capacity: %s", err.text);
    if (call->owner == OWNER_ADMIN && settings_lock_capacity(call->parts->settings, call->name) > 1)
        return call_fail(call, "READONLY",
                         "the settings give the lock \"%s\" its capacity; change it there",
                         call->name);
    if (!changes_set_capacity(call->parts->live->changes, &capacity))
        return call_fail(call, "LIMIT",
                         "a user may raise the capacity of at most %d locks; set one back to 1",
                         CAPACITIES_MAX);
    return call_ok(call);
}

enum answer cmd_lock_get(struct call *call)
{
    resp_int(call->out, gates_lock_capacity(call->engine, call->owner, call->name));
    return ANSWER_GIVEN;
}

enum answer cmd_lock_list(struct call *call)
{
    const struct capacities *capacities = &call->engine->capacities;
    const struct settings *settings = call->parts->settings;
    size_t start = call->out->buf.len, count = 0;

    for (size_t i = 0; i < capacities->count; i++) {
        if (capacities->items[i].owner == call->owner) {
            resp_text(call->out, capacities->items[i].name);
            count++;
        }
    }
    for (size_t i = 0; call->owner == OWNER_ADMIN && i < settings->lock_count; i++, count++)
        resp_text(call->out, settings->locks[i].name);
    resp_array_at(call->out, start, count);
    return ANSWER_GIVEN;
}

/* Is the job a one-shot whose slot is still to come? */
static bool awaits_only_slot(const struct entry *entry, const struct job *job)
{
    return !entry->gone && job->at && job->enabled && !entry->done;
}

static const char *queue_state(const struct run *run)
{
    if (run->gates[GATE_LOCK])
        return run->passed == GATE_LOCK ? "queued" : "holding";
    return run->stage == STAGE_PAUSED ? "paused" : "waiting";
}

/* `run` is NULL for a one-shot that has none yet. */
static void write_claimant(struct call *call, const struct entry *entry, const struct job *job,
                           const struct run *run)
{
    bool is_queued = run && run->gates[GATE_LOCK] && run->passed == GATE_LOCK;
    struct buf command = {0};
    struct reply_map map;

    map.count = 0;
    owners_reference(call->owners, call->client->owner, entry->owner, entry_name(entry),
                     &map.reference);
    job_command_text(&command, job);
    reply_map_text(&map, "lock", job->lock);
    reply_map_text(&map, "job", map.reference.text);
    reply_map_number(&map, "run", run ? run->row.id : 0, run);
    reply_map_text(&map, "state",
                   run                      ? queue_state(run)
                   : entry_is_paused(entry) ? "paused"
                                            : "waiting");
    reply_map_number(&map, "priority", job->priority, true);
    reply_map_number(&map, "order", is_queued ? run->ticket : entry->id, true);
    reply_map_text(&map, "command", buf_str(&command));
    reply_map_write(&map, 0, call->out);
    buf_destroy(&command);
}

static bool write_claimants(struct call *call, struct entry *entry, const void *context)
{
    size_t start = call->out->buf.len, count = 0;
    struct job job;

    (void)context;
    job_unpack(&job, engine_def(call->engine, entry));
    if (job.lock && awaits_only_slot(entry, &job)) {
        write_claimant(call, entry, &job, NULL);
        count++;
    }
    LIST_EACH (run, entry->activity ? &entry->activity->runs : &(struct list){0}, struct run,
               job_link) {
        if (run->job.lock) {
            write_claimant(call, entry, &run->job, run);
            count++;
        }
    }
    if (count > 0)
        resp_array_at(call->out, start, count);
    return count > 0;
}

enum answer cmd_lock_queue(struct call *call)
{
    struct call_options options;

    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT) | SELECTOR_OPTIONS, &options))
        return ANSWER_GIVEN;
    options.selector.own = true;
    return page_of_jobs(call, &options, write_claimants, NULL);
}

enum answer cmd_job_progress(struct call *call)
{
    const struct entry *entry = call->entry;
    const struct list *runs = entry->activity ? &entry->activity->runs : &(struct list){0};
    const struct run *oldest = LIST_FIRST_ITEM(runs, struct run, job_link);
    const struct run *newest = list_item(runs->last, offsetof(struct run, job_link));
    struct reply_map map = {0};
    struct job job;

    job_unpack(&job, engine_def(call->engine, entry));
    bool has_started = oldest && (oldest->stage == STAGE_RUNNING || oldest->row.attempt > 1);
    reply_map_text(&map, "state",
                   has_started                               ? "started"
                   : oldest || awaits_only_slot(entry, &job) ? "waiting"
                                                             : "idle");
    reply_map_number(&map, "oldest_run", oldest ? oldest->row.id : 0, oldest);
    reply_map_number(&map, "attempt", oldest ? oldest->row.attempt : 0, oldest);
    reply_map_number(&map, "newest_run", newest ? newest->row.id : 0, newest);
    reply_map_text(&map, "last_result", result_name(record_result(entry_record(entry), 0)));
    reply_map_write(&map, 0, call->out);
    return ANSWER_GIVEN;
}
