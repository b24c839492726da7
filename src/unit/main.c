/* aecron-unit: the only program that links libsystemd. A supervisor runs it as the job's user, in
 * place of the command of a job with `unit`.
 *
 *     aecron-unit run UNIT TIMER TRIGGER SLOT OVERLAP KILL_GRACE
 *         Start the unit, copy what it logs to stdout, and wait for its end. SIGTERM stops it.
 *     aecron-unit probe UNIT TIMER TRIGGER SLOT AFTER_BOOT REPEAT_AFTER JITTER [COMMAND...]
 *         Report if the unit's timer takes this run. Otherwise become COMMAND, or exit with 0.
 *
 * Times are in milliseconds, and TIMER may be empty. Stdin is the file for the report (see
 * run/runfile-v2.h). The user id alone chooses the systemd, and systemd checks it. */
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/unit.h"
#include "run/runfile-v2.h"
#include "sys/process.h"
#include "unit/invocation.h"
#include "unit/timer.h"

enum argument {
    ARGUMENT_VERB = 1,
    ARGUMENT_UNIT,
    ARGUMENT_TIMER,
    ARGUMENT_TRIGGER,
    ARGUMENT_SLOT,
    ARGUMENT_REST,
    ARGUMENT_COMMAND = ARGUMENT_REST + 3,
};

static bool parse(const char *text, int64_t most, int64_t *number)
{
    struct error ignored;

    return text && number_parse(text, 0, most, number, &ignored);
}

static bool read_common_arguments(int argc, char **argv, struct unit_request *request)
{
    int64_t trigger;

    if (argc < ARGUMENT_REST || !parse(argv[ARGUMENT_TRIGGER], TRIGGER_COUNT - 1, &trigger))
        return false;
    request->trigger = (enum trigger)trigger;
    return parse(argv[ARGUMENT_SLOT], INT64_MAX / 2, &request->slot.ms);
}

/* A job with no after_boot has -1. */
static bool read_probe_arguments(char **rest, struct unit_request *request)
{
    request->after_boot_ms = -1;
    return rest[0] &&
           (strcmp(rest[0], "-1") == 0 || parse(rest[0], INT64_MAX / 4, &request->after_boot_ms)) &&
           parse(rest[1], INT64_MAX / 4, &request->repeat_after_ms) &&
           parse(rest[2], INT64_MAX / 4, &request->jitter_ms);
}

static bool read_run_arguments(char **rest, struct unit_request *request)
{
    int64_t overlap;

    if (!parse(rest[0], OVERLAP_ALLOW, &overlap))
        return false;
    request->overlap = (enum overlap)overlap;
    return parse(rest[1], INT64_MAX / 2, &request->kill_grace_ms);
}

/* Returns only if there is a report to make, or no command. */
static bool probe(const struct unit_request *request, char **command, struct run_status *report)
{
    if (timer_takes_slot(request, report))
        return true;
    if (!command[0])
        return false;
    process_silence(STDIN_FILENO);
    execvp(command[0], command);
    _exit(errno == ENOENT ? 127 : 126);
}

int main(int argc, char **argv)
{
    struct unit_request request = {.system = geteuid() == 0};
    struct run_status report = {.exit_code = -1};
    bool is_whole = read_common_arguments(argc, argv, &request);
    bool is_probe = is_whole && strcmp(argv[ARGUMENT_VERB], "probe") == 0 &&
                    read_probe_arguments(argv + ARGUMENT_REST, &request);
    bool is_run = is_whole && strcmp(argv[ARGUMENT_VERB], "run") == 0 &&
                  read_run_arguments(argv + ARGUMENT_REST, &request);

    if (!is_probe && !is_run) {
        fputs("aecron-unit: only aecrond starts this; to run a job now, use: aectl run JOB\n",
              stderr);
        return 2;
    }
    char *sibling = unit_sibling(argv[ARGUMENT_UNIT], ".timer");
    request.unit = argv[ARGUMENT_UNIT];
    request.timer_is_named = *argv[ARGUMENT_TIMER];
    request.timer = request.timer_is_named ? argv[ARGUMENT_TIMER] : sibling;
    if (is_run)
        invocation_run(&request, &report);
    bool has_report = is_run || probe(&request, argv + ARGUMENT_COMMAND, &report);
    free(sibling);
    return !has_report || runfile_write_report(STDIN_FILENO, &report) ? EXIT_SUCCESS : EXIT_FAILURE;
}
