#include "daemon/exec/runner.h"

#include "daemon/common/catalog.h"
#include "engine/quota.h"
#include "engine/recovery.h"
#include "engine/results.h"
#include "engine/runs.h"
#include "schedule/timespec.h"
#include "store/history.h"

struct runner {
    struct database *database;
    struct launcher *launcher;
    struct outputs *outputs;
    const struct options *options;
    const struct settings *settings;
    struct list assignments;
    const struct run_file *ending; /* or NULL */
};

/* What a run's `process` points to. */
struct assignment {
    struct link link;
    struct runner *runner;
    struct run *run;
    struct process *process;
};

struct runner *runner_new(struct database *database, struct launcher *launcher,
                          struct outputs *outputs, const struct options *options,
                          const struct settings *settings)
{
    struct runner runner = {database, launcher, outputs, options, settings, {0}, NULL};

    return mem_copy(&runner, sizeof(runner));
}

static struct assignment *assign(struct runner *runner, struct run *run)
{
    struct assignment *assignment = run->process = mem_zalloc(sizeof(*assignment));

    *assignment = (struct assignment){.runner = runner, .run = run};
    list_append(&runner->assignments, &assignment->link);
    return assignment;
}

/* Gives the process, which the caller has the launcher forget. */
static struct process *unassign(struct assignment *assignment)
{
    struct process *process = assignment->process;

    assignment->run->process = NULL;
    list_remove(&assignment->runner->assignments, &assignment->link);
    free(assignment);
    return process;
}

void runner_free(struct runner *runner)
{
    LIST_EACH (assignment, &runner->assignments, struct assignment, link)
        launcher_forget(unassign(assignment));
    free(runner);
}

static struct process *process_of(const struct run *run)
{
    return ((const struct assignment *)run->process)->process;
}

static struct run_result result_of(const struct run_status *status)
{
    struct run_result result = {
        .result = RESULT_LOST,
        .exit_code = -1,
        .started = status->started,
        .output_bytes = status->output.total,
        .dropped_bytes = status->output.total - runfile_kept_bytes(status),
    };

    if (status->phase != PHASE_ENDED)
        return result;
    result.result = end_cause_result(status->end_cause);
    result.exit_code = status->exit_code;
    result.signal = status->signal;
    result.finished = status->finished;
    result.duration_ms = status->duration_ms;
    result.cpu_ms = status->cpu_ms;
    result.max_rss_kb = status->max_rss_kb;
    result.message = status->message;
    result.fence = status->standing.fence;
    result.cluster_failures = status->standing.failures;
    result.cluster_stale = status->standing.stale;
    return result;
}

/* Where the output that has to be copied ends. */
static int64_t output_end(const struct run_status *status)
{
    return runfile_kept_bytes(status) > 0 ? status->output.total : 0;
}

static void on_ended(void *context, const struct run_status *status)
{
    struct assignment *assignment = context;
    struct runner *runner = assignment->runner;
    struct run *run = assignment->run;
    struct run_result result = result_of(status);
    bool has_row = ledger_has_row(run);
    struct run_file file = launcher_take_file(unassign(assignment));

    if (status->phase == PHASE_WAITING) {
        runs_unstarted(run, status->message);
        return;
    }
    /* The engine is about to free the run's room, but the output is on the disk until it is copied.
     */
    file.owner = run->entry->owner;
    file.counted_bytes = runfile_kept_bytes(status);
    quota_count_output(runner->database->engine, file.owner, file.counted_bytes);
    char *variables = runfile_read_variables(file.fd, status);
    result.variables = variables;
    /* A success without its values would start the later steps with none. */
    if (status->variables_at && !variables)
        result.result = RESULT_LOST;
    runner->ending = &file;
    results_report(run, &result);
    free(variables);
    runner->ending = NULL;
    outputs_add(runner->outputs, file, output_end(status), has_row);
}

static void on_probed(void *context, const struct run_status *status)
{
    struct assignment *assignment = context;
    struct run *run = assignment->run;
    struct run_result result = result_of(status);

    result.message = status->message[0] ? status->message : "they could not be tested";
    result.unit_ran = status->unit_ran;
    launcher_forget(unassign(assignment));
    results_probed(run, &result);
}

/* A user's output stays out of the log, and a unit's is in the journal already. */
static enum copy_format copy_format_of(const struct runner *runner, const struct run *run)
{
    if (run->entry->owner != OWNER_ADMIN)
        return COPY_TEXT;
    if (runner->options->container)
        return runner->options->json_log ? COPY_JSON : COPY_TEXT;
    return runner->settings->journal_output && !run->job.unit ? COPY_JOURNAL : COPY_TEXT;
}

static void request(struct runner *runner, struct run *run, enum task task, const char *cluster)
{
    struct assignment *assignment = assign(runner, run);
    const struct zone *zone = engine_zone(runner->database->engine, run->job.timezone);
    struct phrase slot = zone_rfc3339(zone, run->row.slot);
    struct run_request request = {
        .task = task,
        .id = run->row.id,
        .attempt = row_attempt_number(&run->row),
        .owner = run->entry->owner,
        .name = entry_name(run->entry),
        .slot = slot.text,
        .def = run->def,
        .cluster = cluster,
        .copy = task == TASK_JOB ? copy_format_of(runner, run) : COPY_TEXT,
        .slot_ms = run->row.slot.ms,
        .due_ms = run->row.due.ms,
        .trigger = run->row.trigger,
        .variables = run->variables,
        .is_plain = task == TASK_JOB && run->entry->owner == OWNER_ADMIN && job_is_plain(&run->job),
        .is_step =
            graph_find(runner->database->engine, run->entry) || (run->job.queue && run->job.lock),
    };

    if (request.owner != OWNER_ADMIN) {
        request.output_limit = MAX(run->output_room, QUOTA_LEAST_OUTPUT);
        request.grace_limit_ms = share_rules[SHARE_KILL_GRACE].most;
        request.env_file_limit = share_rules[SHARE_ENV_FILE].most;
    }
    assignment->process = launcher_prepare(runner->launcher, &request,
                                           task == TASK_JOB ? on_ended : on_probed, assignment);
}

void runner_prepare(struct runner *runner, struct run *run, const char *cluster)
{
    request(runner, run, TASK_JOB, cluster);
}

void runner_start(struct run *run)
{
    launcher_release(process_of(run));
}

void runner_probe(struct runner *runner, struct run *run)
{
    request(runner, run, TASK_PROBE, NULL);
    runner_start(run);
}

void runner_stop(struct run *run)
{
    launcher_stop(process_of(run));
}

void runner_kill(struct run *run)
{
    launcher_kill(process_of(run));
}

void runner_call_off(struct run *run)
{
    if (run->stage == STAGE_PROBING)
        runner_stop(run);
    launcher_forget(unassign(run->process));
}

bool runner_has_ended(const struct run *run)
{
    return run->process && launcher_has_ended(process_of(run));
}

int runner_ending_file(const struct runner *runner, int64_t run_id)
{
    return runner->ending && runner->ending->id == run_id ? runner->ending->fd : -1;
}

static bool is_running(const struct run *run)
{
    return run->process && run->stage == STAGE_RUNNING;
}

pid_t runner_supervisor(const struct run *run)
{
    return is_running(run) ? runfile_supervisor(launcher_file(process_of(run))) : 0;
}

void runner_read_output(const struct run *run, int64_t *offset, struct buf *out)
{
    if (is_running(run) && launcher_file(process_of(run)) >= 0)
        runfile_read_output(launcher_file(process_of(run)), offset, HISTORY_PIECE_BYTES, out);
}

/* The start of a run that is not running yet raises EVENT_RUN. */
bool runner_follow(const struct run *run)
{
    return !is_running(run) || launcher_follow(process_of(run));
}

static void adopt(struct runner *runner, struct run *run, struct run_file file)
{
    struct assignment *assignment = assign(runner, run);

    assignment->process = launcher_adopt(runner->launcher, file, on_ended, assignment);
}

bool runner_adopt(struct runner *runner, struct orphans *orphans, struct entry *entry,
                  const struct row *row)
{
    struct run_file file;

    if (!orphans_take(orphans, row->id, &file))
        return false;
    struct run *run = recovery_started(runner->database->engine, entry, row);
    adopt(runner, run, file);
    /* A reason on a running entry means that the run had been asked to stop. */
    if (run->reason)
        runner_stop(run);
    return true;
}

static bool adopt_unrecorded(void *context, struct run_file file)
{
    struct runner *runner = context;
    struct engine *engine = runner->database->engine;
    struct row row = {.id = file.id};
    struct run_request request;
    struct run_status status;
    struct buf storage = {0};
    struct entry *entry = NULL;
    struct error ignored;

    if (runfile_read_request(file.fd, &request, &storage) && request.task == TASK_JOB &&
        runfile_read_status(file.fd, &status) &&
        timespec_parse_absolute(request.slot, engine_zone(engine, NULL), &row.slot, &ignored))
        entry = catalog_find(engine, request.owner, request.name);
    if (entry) {
        row.attempt = request.attempt;
        row.started = status.started;
        adopt(runner, recovery_unrecorded(engine, entry, &row), file);
    }
    buf_destroy(&storage);
    return entry != NULL;
}

void runner_adopt_unrecorded(struct runner *runner, struct orphans *orphans)
{
    orphans_offer_going(orphans, adopt_unrecorded, runner);
}

static bool keep_row(void *context, const struct row *row, const char *job_name)
{
    (void)job_name;
    *(struct row *)context = *row;
    return true;
}

/* The id alone is not enough: that of a run which was never recorded is given out again. */
static bool resume_copy(void *context, struct run_file file)
{
    struct runner *runner = context;
    struct run_status status;
    struct row row;

    if (!runfile_read_status(file.fd, &status) || output_end(&status) == 0 ||
        !history_find(runner->database->store, file.id, keep_row, &row) ||
        result_is_open(row.result) || row.started.ms != status.started.ms ||
        row.output_bytes != status.output.total)
        return false;
    outputs_add(runner->outputs, file, output_end(&status), false);
    return true;
}

void runner_sweep(struct runner *runner, struct orphans *orphans)
{
    orphans_sweep(orphans, resume_copy, runner);
}
