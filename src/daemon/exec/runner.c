#include "daemon/exec/runner.h"

#include "daemon/cluster/cluster.h"
#include "daemon/common/events.h"
#include "daemon/exec/launcher.h"
#include "daemon/exec/orphans.h"
#include "daemon/notify/alert.h"
#include "daemon/persist/commit.h"
#include "daemon/reload/other_cron.h"
#include "daemon/server/server.h"
#include "engine/cluster.h"
#include "engine/recovery.h"
#include "engine/results.h"
#include "engine/runs.h"
#include "schedule/timespec.h"
#include "store/history.h"

/* Output that waits for a commit: enough to keep one short, and the most while none succeeds. */
#define OUTPUT_PER_COMMIT (256 * KIB)
#define OUTPUT_HELD_MAX (16 * MIB)

struct runner {
    struct list collecting;
    int64_t *finished; /* ids whose files go after the next commit */
    size_t finished_count;
    int ending_file; /* of the run that the engine is being told of, or -1 */
};

/* A run that has ended, while its output is copied. */
struct collection {
    struct link link;
    struct run *run;
    struct run_status progress;
    int64_t offset, kept;
    int piece;
};

void runner_init(struct daemon *daemon)
{
    daemon->runner = mem_zalloc(sizeof(*daemon->runner));
    daemon->runner->ending_file = -1;
}

void runner_destroy(struct daemon *daemon)
{
    LIST_EACH (collection, &daemon->runner->collecting, struct collection, link)
        free(collection);
    free(daemon->runner->finished);
    free(daemon->runner);
}

int runner_file(const struct run *run)
{
    return run->process && run->stage == STAGE_RUNNING ? launcher_file(run->process) : -1;
}

static struct run_result outcome_of(const struct daemon *daemon,
                                    const struct collection *collection)
{
    const struct run_status *progress = &collection->progress;
    struct run_result outcome = {
        .result = RESULT_LOST,
        .exit_code = -1,
        .started = progress->started,
        .output_bytes = progress->output.total,
        .dropped_bytes = progress->output.total - collection->kept,
        .message = "its supervisor died, so its outcome is unknown",
    };

    if (progress->phase == PHASE_ENDED) {
        outcome.result = ending_result(progress->ending);
        outcome.exit_code = progress->exit_code;
        outcome.signal = progress->signal;
        outcome.finished = progress->finished;
        outcome.duration_ms = progress->duration_ms;
        outcome.cpu_ms = progress->cpu_ms;
        outcome.max_rss_kb = progress->max_rss_kb;
        outcome.message = progress->message;
        outcome.fence = progress->standing.fence;
        outcome.cluster_failures = progress->standing.failures;
        outcome.cluster_stale = progress->standing.stale;
    } else if (collection->run->row.id < daemon->engine.first_row_id &&
               daemon->engine.gap.kind == GAP_REBOOTED) {
        outcome.message = "the host went down, so its outcome is unknown";
    } else if (!progress->started.ms) {
        outcome.message = "it left no record, so whether it ran is unknown";
    }
    return outcome;
}

static void report(struct daemon *daemon, const struct collection *collection)
{
    struct runner *runner = daemon->runner;
    struct run *run = collection->run;
    struct process *process = run->process;
    struct run_result outcome = outcome_of(daemon, collection);
    bool stored = run->stored;

    if (stored)
        *ARRAY_PUSH(runner->finished, runner->finished_count) = run->row.id;
    run->process = NULL;
    runner->ending_file = launcher_file(process);
    if (outcome.result == RESULT_SKIPPED || outcome.result == RESULT_MISSED ||
        outcome.result == RESULT_WAITING)
        cluster_refused(run, outcome.result, outcome.fence, outcome.message);
    else
        results_report(run, &outcome);
    runner->ending_file = -1;
    launcher_free(process, stored);
}

/* Copy one piece; false when there are no more. */
static bool collect(struct daemon *daemon, struct collection *collection)
{
    int64_t total = collection->progress.output.total;
    struct buf piece = {0};

    if (collection->offset >= total || store_deferred_bytes(daemon->store) > OUTPUT_HELD_MAX)
        return false;
    runfile_read_output(runner_file(collection->run), &collection->offset, HISTORY_PIECE_BYTES,
                        &piece);
    int64_t size = (int64_t)piece.len;
    if (size > 0)
        history_put_output(daemon->store, collection->run->row.id, collection->piece++,
                           collection->offset, piece.data, piece.len);
    collection->offset += size;
    collection->kept += size;
    buf_destroy(&piece);
    return size > 0 && collection->offset < total;
}

static void on_ended(struct daemon *daemon, void *context, const struct run_status *progress)
{
    struct collection collection = {.run = context, .progress = *progress};
    struct run *run = context;

    if (progress->phase == PHASE_WAITING) {
        launcher_free(run->process, false);
        run->process = NULL;
        runs_unstarted(run, progress->message);
    } else if (daemon->engine.phase == ENGINE_LOADING ||
               progress->output.total > HISTORY_PIECE_BYTES / 16 || collect(daemon, &collection)) {
        struct collection *slow = mem_copy(&collection, sizeof(collection));
        list_append(&daemon->runner->collecting, &slow->link);
    } else {
        report(daemon, &collection);
    }
}

void runner_collect_ended(struct daemon *daemon)
{
    bool writable = true;
    struct error ignored;

    launcher_conclude_gone(daemon);
    LIST_EACH (collection, &daemon->runner->collecting, struct collection, link) {
        for (bool more = true; more;) {
            more = collect(daemon, collection);
            if (writable && store_deferred_bytes(daemon->store) >= OUTPUT_HELD_MAX / 4)
                writable = store_commit(daemon->store, &ignored);
        }
    }
}

void runner_report_ended(struct daemon *daemon)
{
    LIST_EACH (collection, &daemon->runner->collecting, struct collection, link) {
        report(daemon, collection);
        free(collection);
    }
    daemon->runner->collecting = (struct list){0};
}

void runner_work(struct daemon *daemon)
{
    struct list *collecting = &daemon->runner->collecting;

    while (collecting->first) {
        struct collection *collection = LIST_FIRST_ITEM(collecting, struct collection, link);
        list_remove(collecting, &collection->link);
        if (collect(daemon, collection)) {
            list_append(collecting, &collection->link);
        } else {
            report(daemon, collection);
            free(collection);
        }
        if (store_deferred_bytes(daemon->store) >= OUTPUT_PER_COMMIT ||
            aeSliceIsOver(daemon->loop)) {
            commit_hurry(daemon);
            aeSkipNextWait(daemon->loop);
            return;
        }
    }
}

void runner_saved(struct daemon *daemon)
{
    struct runner *runner = daemon->runner;

    while (runner->finished_count > 0)
        launcher_remove_file(daemon, runner->finished[--runner->finished_count]);
}

static void on_probed(struct daemon *daemon, void *context, const struct run_status *progress)
{
    struct run *run = context;
    bool met = progress->phase == PHASE_ENDED && progress->ending == ENDING_EXITED &&
               progress->exit_code == 0;

    (void)daemon;
    launcher_free(run->process, false);
    run->process = NULL;
    runs_probed(run, met, progress->message[0] ? progress->message : "they could not be tested");
}

static void order_for(struct daemon *daemon, struct run *run, enum task task)
{
    struct phrase slot =
        zone_rfc3339(engine_zone(&daemon->engine, run->job.timezone), run->row.slot);
    char *cluster = run->job.cluster ? cluster_order(daemon, run) : NULL;
    struct run_request order = {
        .cluster = cluster,
        .task = task,
        .id = run->row.id,
        .attempt = run->row.attempt,
        .owner = run->entry->owner,
        .name = entry_name(run->entry),
        .slot = slot.text,
        .def = run->def,
    };

    run->process = launcher_prepare(daemon, &order, task == TASK_JOB ? on_ended : on_probed, run);
    free(cluster);
}

static void prepare(void *context, struct run *run)
{
    order_for(context, run, TASK_JOB);
}

static void start(void *context, struct run *run)
{
    if (!run->process)
        prepare(context, run);
    launcher_release(run->process);
}

static void probe(void *context, struct run *run)
{
    order_for(context, run, TASK_PROBE);
    launcher_release(run->process);
}

static void stop(void *context, struct run *run)
{
    (void)context;
    launcher_stop(run->process);
}

static void call_off(void *context, struct run *run)
{
    if (run->stage == STAGE_PROBING)
        stop(context, run);
    launcher_free(run->process, false);
    run->process = NULL;
}

static bool was_started(void *context, const struct entry *entry, struct wall slot)
{
    struct daemon *daemon = context;

    /* The store has yet to hear of the latest rows. */
    LIST_EACH (change, &daemon->engine.unsaved_rows, struct change, link) {
        const struct row *row = &change->row;
        if (row->job_id == entry->id && row->slot.ms == slot.ms && row->started.ms &&
            trigger_is_scheduled(row->trigger))
            return true;
    }
    return history_was_started(daemon->store, entry->id, daemon->engine.marks.era, slot);
}

static const char *veto(void *context, const struct entry *entry)
{
    return other_cron_veto(context, entry);
}

static void on_report(void *context, const struct entry *entry, const struct job *job,
                      const struct row *row)
{
    struct daemon *daemon = context;

    feed_row(daemon, entry, job, row);
    alert_ping(daemon, entry, job, row, daemon->runner->ending_file);
}

static void on_alert(void *context, const struct entry *entry, const struct job *job,
                     enum alert_kind event, const struct row *row)
{
    struct daemon *daemon = context;
    bool ran = row && row->started.ms;

    if (job->cluster && (event == ALERT_STALE || event == ALERT_MISSED))
        cluster_alert(daemon, entry, job, event, row);
    else
        alert_raise(daemon, entry, job, event, row, ran ? daemon->runner->ending_file : -1);
}

static int64_t lock_capacity(void *context, const char *name)
{
    return settings_lock_capacity(&((struct daemon *)context)->settings, name);
}

const struct engine_host runner_host = {
    .prepare = prepare,
    .start = start,
    .probe = probe,
    .call_off = call_off,
    .stop = stop,
    .was_started = was_started,
    .veto = veto,
    .report = on_report,
    .alert = on_alert,
    .lock_capacity = lock_capacity,
};

bool runner_adopt(struct daemon *daemon, struct entry *entry, const struct row *row)
{
    struct trace trace;

    if (!orphans_take(daemon, row->id, &trace))
        return false;
    struct run *run = recovery_started(&daemon->engine, entry, row);
    run->process = launcher_adopt(daemon, &trace, on_ended, run);
    if (run->reason && !daemon->options.inspect)
        launcher_stop(run->process);
    return true;
}

static bool adopt_unrecorded(struct daemon *daemon, const struct trace *trace,
                             const struct run_request *order)
{
    struct entry *entry = daemon_find_job(daemon, order->owner, order->name);
    struct row row = {.id = trace->id, .attempt = order->attempt};
    struct run_status progress;
    struct error ignored;

    if (!entry || !runfile_read_status(trace->file, &progress) ||
        !timespec_parse_absolute(order->slot, daemon_host_zone(daemon), &row.slot, &ignored))
        return false;
    row.started = progress.started;
    struct run *run = recovery_unrecorded(&daemon->engine, entry, &row);
    run->process = launcher_adopt(daemon, trace, on_ended, run);
    return true;
}

void runner_adopt_unrecorded(struct daemon *daemon)
{
    orphans_offer(daemon, adopt_unrecorded);
}
