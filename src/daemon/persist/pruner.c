#include "daemon/persist/pruner.h"

#include "base/log.h"

#define RETRY_MS (10 * SECOND_MS)
#define TRIM_PAUSE_MS (10 * SECOND_MS)

/* A sweep is due when this part of the size limit has been written, or of the age limit has passed.
 */
#define SIZE_DIVISOR 20
#define AGE_DIVISOR 20

/* Settings that have gone may be back in a moment, and what the defaults pruned would not be. */
#define SPARED_MS HOUR_MS

/* A short read or a large commit can also leave the journal large after one sweep. */
#define JOURNAL_TRIES 3

struct pruner {
    struct commit_parts parts;
    const struct commit *commit;
    const struct settings *settings;
    struct alarm due;
    enum {
        SWEEP_NONE,
        SWEEP_GOING,
        SWEEP_GOING_AND_DUE, /* the next is to follow at once */
    } sweep;
    struct mono spared_until, last_growth, last_trim;
    int64_t grown_bytes; /* since the last sweep began */
    int journal_tries;   /* sweeps in a row that left the journal too large */
};

static int64_t now_ms(const struct pruner *pruner)
{
    return aeMonoNow(pruner->due.loop).ms;
}

static void sweep_within(struct pruner *pruner, int64_t ms)
{
    alarm_within(&pruner->due, MAX(ms, pruner->spared_until.ms - now_ms(pruner)));
}

/* History from before this is past its age. */
static struct wall horizon(const struct engine *engine, int64_t keep_ms)
{
    const struct gap *gap = &engine->gap;
    struct wall now = engine_now(engine);
    bool suspect = gap->kind != GAP_NONE && gap->until.ms - gap->from.ms > SUSPECT_LEAP_MS &&
                   now.ms - gap->until.ms < DAY_MS;

    return wall_add(suspect ? gap->from : now, -keep_ms);
}

static void begin_sweep(void *context)
{
    struct pruner *pruner = context;
    const struct settings *settings = pruner->settings;

    if (pruner->sweep != SWEEP_NONE) {
        pruner->sweep = SWEEP_GOING_AND_DUE;
    } else if (commit_failure(pruner->commit) || !state_lock_holds(pruner->parts.lock)) {
        sweep_within(pruner, RETRY_MS);
    } else {
        pruner->sweep = SWEEP_GOING;
        pruner->grown_bytes = 0;
        writer_prune(pruner->parts.process->writer,
                     horizon(pruner->parts.database->engine, settings->history.keep_ms),
                     settings->history.max_size);
    }
}

/* The heap would otherwise stay as large as the longest backlog of runs ever made it. */
static void give_memory_back(struct pruner *pruner)
{
    if (now_ms(pruner) - pruner->last_trim.ms < TRIM_PAUSE_MS)
        return;
    pruner->last_trim.ms = now_ms(pruner);
    mem_trim();
}

static bool journal_is_large(const struct pruner *pruner)
{
    return store_journal_bytes(pruner->parts.database->store) > STORE_JOURNAL_MAX_BYTES;
}

static void check_journal(struct pruner *pruner)
{
    pruner->journal_tries =
        journal_is_large(pruner) ? MIN(pruner->journal_tries + 1, JOURNAL_TRIES) : 0;
    bool is_stuck = pruner->journal_tries == JOURNAL_TRIES;

    notices_set(pruner->parts.database->notices, NOTICE_JOURNAL,
                is_stuck
                    ? "aecron.db-wal grows without limit, because another program keeps a read "
                      "of the database open; end that program"
                    : NULL);
    if (pruner->journal_tries > 0)
        sweep_within(pruner, is_stuck ? RETRY_MS : SECOND_MS);
}

static void on_answer(void *context, const char *failure)
{
    struct pruner *pruner = context;
    int64_t until_old_ms =
        pruner->last_growth.ms + pruner->settings->history.keep_ms + SECOND_MS - now_ms(pruner);

    if (failure && pruner->parts.database->engine->phase == ENGINE_ACTIVE)
        log_warning("cannot prune the history: %s", failure);
    if (failure)
        sweep_within(pruner, RETRY_MS);
    else if (pruner->sweep == SWEEP_GOING_AND_DUE)
        sweep_within(pruner, 0);
    else if (until_old_ms > 0)
        sweep_within(pruner, until_old_ms);
    pruner->sweep = SWEEP_NONE;
    check_journal(pruner);
    give_memory_back(pruner);
}

static void on_commit(void *context, const struct event *commit)
{
    struct pruner *pruner = context;
    const struct settings *settings = pruner->settings;

    if (pruner->journal_tries == 0 && journal_is_large(pruner))
        sweep_within(pruner, SECOND_MS);
    if (commit->bytes == 0)
        return;
    pruner->last_growth.ms = now_ms(pruner);
    pruner->grown_bytes += commit->bytes;
    sweep_within(pruner, pruner->grown_bytes > settings->history.max_size / SIZE_DIVISOR
                             ? 0
                             : MAX(settings->history.keep_ms / AGE_DIVISOR, SECOND_MS));
}

static void on_settings(void *context, const struct event *event)
{
    struct pruner *pruner = context;
    bool vanished = event->name && strcmp(event->name, "vanished") == 0;

    /* A sweep that is under way may have limits that were just found to be a mistake. */
    writer_stop_pruning(pruner->parts.process->writer);
    pruner->sweep = SWEEP_NONE;
    pruner->last_growth.ms = now_ms(pruner);
    pruner->spared_until.ms = vanished ? now_ms(pruner) + SPARED_MS : 0;
    alarm_cancel(&pruner->due);
    sweep_within(pruner, 0);
}

struct pruner *pruner_new(const struct commit_parts *parts, const struct commit *commit,
                          const struct settings *settings, struct events *events)
{
    struct pruner *pruner = mem_zalloc(sizeof(*pruner));

    *pruner = (struct pruner){
        .parts = *parts,
        .commit = commit,
        .settings = settings,
        .due = {.loop = parts->database->engine->loop, .ring = begin_sweep, .context = pruner},
    };
    parts->process->listeners[STORE_ANSWER_PRUNE] = (struct store_listener){on_answer, pruner};
    events_subscribe(events, EVENT_BIT(EVENT_COMMIT), on_commit, pruner);
    events_subscribe(events, EVENT_BIT(EVENT_SETTINGS), on_settings, pruner);
    return pruner;
}

void pruner_free(struct pruner *pruner)
{
    free(pruner);
}
