#include "run/task.h"

#include <inttypes.h>

#include "base/mem.h"
#include "run/command.h"
#include "run/control.h"
#include "run/require.h"
#include "run/runfile-v2.h"
#include "run/unit_helper.h"
#include "sys/clock.h"
#include "sys/file.h"

#define PROBE_TIMEOUT_MS MINUTE_MS

/* False if this host is not to run the slot; the reason is then recorded. */
static bool claim_slot(struct supervised_run *run)
{
    struct run_status refusal;
    int stop = control_open_stop_signal();
    bool won = lease_claim(&run->lease, stop, &refusal);

    file_close(&stop);
    if (!won)
        runfile_mark_ended(RUN_FD, &refusal);
    return won;
}

/* The job's process is forked only after the claim, too late to prepare for marking the start. So
 * the supervisor marks it. If that fails, the job's process tries, and reports the error. */
static void run_in_cluster(struct supervised_run *run)
{
    struct run_status result;
    struct start_mark mark;

    lease_prepare(&run->lease, run->request.cluster);
    bool can_mark = runfile_prepare_start(RUN_FD, &mark);
    if (!control_await_slot() || !claim_slot(run))
        return;
    run->start_is_marked = can_mark && runfile_mark_started(&mark, clock_wall());
    command_run(run);
    if (runfile_read_status(RUN_FD, &result) && result.phase == PHASE_ENDED) {
        char *given = run->request.is_step ? runfile_read_variables(RUN_FD, &result) : NULL;
        lease_finish(&run->lease, &run->job, run->request.attempt, given, &result);
        free(given);
        runfile_mark_ended(RUN_FD, &result);
    }
}

static void run_job(struct supervised_run *run)
{
    if (run->job.cluster)
        run_in_cluster(run);
    else
        command_run(run);
}

static void probe(struct supervised_run *run)
{
    struct job *job = &run->job;
    struct error why;

    if (!control_await_slot())
        return;
    if (!require_host(job, REQUIRE_POWER_DIRECTORY, REQUIRE_LOAD_FILE, &why)) {
        control_end_without_command(END_EXITED, 1, why.text);
    } else if (!job->require.command && !unit_helper_is_needed(run)) {
        control_end_without_command(END_EXITED, 0, "");
    } else {
        job->command = job->require.command;
        job->argv = (struct values){0};
        job->input = NULL;
        job->timeout_ms = PROBE_TIMEOUT_MS;
        command_run(run);
    }
}

/* The request's input lists the groups that the daemon asks about. */
static void look_up(struct supervised_run *run)
{
    const struct run_request *request = &run->request;
    struct error answer;
    uint64_t members = 0;

    control_allow_abandon(&run->request, true);
    bool found = account_find(run->job.user, &run->account, &answer);
    if (found && request->input_size > 0) {
        char *groups = mem_copy(request->input, request->input_size);
        members = account_test_groups(&run->account, groups);
        free(groups);
    }
    control_allow_abandon(&run->request, false);
    if (members)
        error_format(&answer, 0, "%u:%" PRIx64 " %s", run->account.uid, members, run->account.name);
    else if (found)
        error_format(&answer, 0, "%u %s", run->account.uid, run->account.name);
    if (control_await_slot())
        control_end_without_command(END_EXITED, !found, answer.text);
}

void task_perform(struct supervised_run *run)
{
    static void (*const tasks[TASK_COUNT])(struct supervised_run *) = {
        [TASK_JOB] = run_job,
        [TASK_PROBE] = probe,
        [TASK_HELPER] = command_run,
        [TASK_LOOKUP] = look_up,
        [TASK_OWN_HELPER] = command_run,
    };

    tasks[run->request.task](run);
}
