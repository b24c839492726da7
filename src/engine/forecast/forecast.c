#include "engine/forecast/forecast.h"

#include <signal.h>

#include "ae/simulated.h"
#include "engine/jobs.h"
#include "engine/ledger.h"
#include "engine/pipeline/pairing.h"
#include "engine/results.h"
#include "engine/runs.h"

#define FILE_SOURCE 1

struct forecast {
    const struct forecast_options *options;
    forecast_report *report;
    struct engine engine;
    bool stopped;
};

/* A timer that stands in for the process of a run. */
struct forecast_process {
    struct run *run;
    aeTimeEventId timer;
    enum result result;
};

static int64_t on_end(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct forecast_process *process = data;
    struct run *run = process->run;
    bool ok = process->result == RESULT_OK;
    const char *code =
        run->job.success_codes.count ? item_value(run->job.success_codes.first) : "0";

    (void)id;
    run->process = NULL;
    if (run->stage == STAGE_PROBING)
        runs_probed(run, true, NULL);
    else
        results_report(run, &(struct run_result){
                                .result = process->result,
                                .exit_code = ok ? (int)field_number(FIELD_SUCCESS_CODES, code) : -1,
                                .signal = ok ? 0 : SIGTERM,
                                .duration_ms = aeWallNow(loop).ms - run->row.started.ms,
                            });
    return AE_NOMORE;
}

static void on_finalize(aeEventLoop *loop, void *data)
{
    (void)loop;
    free(data);
}

static void call_off(void *context, struct run *run)
{
    struct forecast *forecast = context;
    struct forecast_process *process = run->process;

    if (process)
        aeDeleteTimeEvent(forecast->engine.loop, process->timer);
    run->process = NULL;
}

static void end_after(struct forecast *forecast, struct run *run, int64_t ms, enum result result)
{
    struct forecast_process *process = mem_zalloc(sizeof(*process));

    call_off(forecast, run);
    *process = (struct forecast_process){.run = run, .result = result};
    process->timer = aeCreateTimeEvent(forecast->engine.loop, ms, on_end, process, on_finalize);
    run->process = process;
}

static void start(void *context, struct run *run)
{
    struct forecast *forecast = context;
    int64_t duration_ms = forecast->options->duration_ms, timeout_ms = run->job.timeout_ms;

    if (timeout_ms && timeout_ms < duration_ms)
        end_after(forecast, run, timeout_ms, RESULT_TIMEOUT);
    else
        end_after(forecast, run, duration_ms, RESULT_OK);
}

static void end_now(void *context, struct run *run)
{
    end_after(context, run, 0, RESULT_KILLED);
}

static bool was_started(void *context, const struct entry *entry, struct wall slot)
{
    (void)context, (void)entry, (void)slot;
    return false;
}

static void on_report(void *context, const struct entry *entry, const struct job *job,
                      const struct row *row)
{
    struct forecast *forecast = context;
    bool before = row->due.ms < forecast->options->from.ms;

    if (!forecast->stopped && row->result != RESULT_OK && !before)
        forecast->stopped = !forecast->report(forecast->options->context, entry_name(entry),
                                              engine_zone(&forecast->engine, job->timezone), row);
    if (forecast->stopped)
        forecast->engine.phase = ENGINE_STOPPING;
}

static int64_t lock_capacity(void *context, const char *name)
{
    const struct forecast_options *options = ((struct forecast *)context)->options;

    return options->lock_capacity ? options->lock_capacity(options->context, name) : 1;
}

static void before_sleep(aeEventLoop *loop, void *data)
{
    (void)loop;
    ledger_commit_begun(data);
    ledger_commit_succeeded(data);
}

/* A slot in the span may be paired with a parent's slot from before it, which is taken to have
 * succeeded like any other. */
static void assume_earlier_slots(struct engine *engine, struct wall begin)
{
    for (struct step *step = engine->pipelines.steps; step; step = step->hh.next) {
        if (step->children.count == 0 || pairing_layout(engine, step)->idle)
            continue;
        struct pairing latest = pairing_own(engine, step, begin);
        if (latest.kind == PAIRING_SLOT && pairing_has_slot(engine, step, latest.slot))
            graph_remember(step, &(struct row){.result = RESULT_OK,
                                               .attempt = 1,
                                               .count = 1,
                                               .slot = latest.slot,
                                               .last_slot = latest.slot,
                                               .started = latest.slot});
    }
}

void forecast_run(const struct forecast_options *options, forecast_report *report)
{
    static const struct engine_host host = {
        .prepare = call_off,
        .start = start,
        .probe = end_now,
        .call_off = call_off,
        .stop = end_now,
        .was_started = was_started,
        .report = on_report,
        .lock_capacity = lock_capacity,
    };
    struct forecast forecast = {.options = options, .report = report};
    struct engine *engine = &forecast.engine;
    /* A new job's slots are those after the present instant. */
    struct wall begin = wall_add(options->from, -1);
    aeEventLoop *loop = aeCreateSimulatedLoop(begin);

    engine_init(engine, loop, options->zones, options->host_seed, &host, &forecast);
    engine_configure(engine, options->defaults,
                     (struct engine_limits){.max_runs = options->max_runs});
    for (size_t i = 0; i < options->job_count; i++) {
        const char *named = options->jobs[i].named;
        struct entry *entry =
            jobs_put(engine, OWNER_ADMIN, named_def_new(named, named_def(named)),
                     (struct origin){.source = FILE_SOURCE, .inherits = options->jobs[i].inherits});
        /* There is no timer to take over. */
        if (entry->activity)
            entry->activity->record.relative.boot_from.ms = 0;
    }
    assume_earlier_slots(engine, begin);
    aeSetBeforeSleepProc(loop, before_sleep, engine);
    /* repeat_after and after_boot count from the start, which is no boot for @reboot. */
    aeSimulateRun(loop, options->from.ms - begin.ms);
    engine->booted_at = aeMonoNow(loop);
    engine_start(engine, false);
    aeSimulateRun(loop, options->until.ms - options->from.ms);
    engine_destroy(engine);
    aeDeleteEventLoop(loop);
}
