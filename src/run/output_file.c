#include "run/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/judge.h"
#include "job/secrets.h"
#include "job/variables.h"
#include "run/env.h"
#include "run/runfile-v2.h"
#include "sys/file.h"

/* Above all of a supervisor's other descriptors. */
#define FIRST_OWN_FD 20

/* No script is likely to choose this descriptor for a lock or a log. */
#define INHERITED_FD 131

bool output_file_open(struct supervised_run *run, struct error *err)
{
    if (run->request.task != TASK_JOB || run->job.unit)
        return true;
    int fd = memfd_create("AECRON_OUTPUT", MFD_CLOEXEC);
    /* An earlier run's path must not lead to this file. */
    run->output_file = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_OWN_FD + run->earlier_runs);
    file_close(&fd);
    return run->output_file >= 0 || error_errno(err, "cannot make the file for AECRON_OUTPUT");
}

bool output_file_pass_on(const struct supervised_run *run, char **variable, struct error *err)
{
    bool is_apart = run->account.foreign || run->sandbox;
    int fd = run->output_file;

    *variable = NULL;
    if (fd < 0)
        return true;
    if (is_apart && !run->request.is_step) {
        *variable = mem_strdup("AECRON_OUTPUT=/dev/null");
        return true;
    }
    if (is_apart && (fd = fcntl(fd, F_DUPFD, INHERITED_FD)) < 0)
        return error_errno(err, "AECRON_OUTPUT needs a limit on open files above %d", INHERITED_FD);
    *variable = mem_printf("AECRON_OUTPUT=/proc/%d/fd/%d",
                           (int)(is_apart ? getpid() : run->supervisor), fd);
    return true;
}

/* A masked value would be a wrong one for the next step, and a secret must not be stored. */
static bool is_free_of_secrets(const struct supervised_run *run, const char *file, size_t size,
                               struct error *err)
{
    struct mask *mask = run->secrets ? secrets_mask(run->secrets, env_file_limit(run)) : NULL;
    struct buf masked = {0};
    size_t same = 0, line = 1;

    if (!mask)
        return true;
    mask_add(mask, file, size, &masked);
    mask_finish(mask, &masked);
    mask_free(mask);
    while (same < MIN(size, masked.len) && file[same] == masked.data[same])
        line += file[same++] == '\n';
    buf_destroy(&masked);
    return same == size ||
           error_set(err,
                     "line %zu of AECRON_OUTPUT has a value from env_file, which is never stored; "
                     "give the later step that env_file, or move the variable to env",
                     line);
}

static bool store_values(const struct supervised_run *run, struct run_status *result,
                         struct error *err)
{
    char *file = mem_resize(NULL, VARIABLES_FILE_MAX + 1, 1);
    ssize_t size = pread(run->output_file, file, VARIABLES_FILE_MAX + 1, 0);
    struct variables set = {0};
    bool ok = size < 0 ? error_errno(err, "cannot read AECRON_OUTPUT")
                       : variables_read_file(&set, run->request.name, file, (size_t)size, err) &&
                             is_free_of_secrets(run, file, (size_t)size, err);
    char *text = variables_take_text(&set);

    ok = ok && (!text || runfile_append_variables(RUN_FD, text, result) ||
                error_errno(err, "cannot save the values of AECRON_OUTPUT"));
    free(text);
    free(file);
    return ok;
}

void output_file_collect(const struct supervised_run *run, struct run_status *result)
{
    struct stat info;
    struct error err;

    if (run->output_file < 0 || (fstat(run->output_file, &info) == 0 && info.st_size == 0) ||
        judge_exit(&run->job, end_cause_result(result->end_cause), result->exit_code,
                   result->signal) != RESULT_OK ||
        store_values(run, result, &err))
        return;
    result->end_cause = END_BAD_OUTPUT;
    snprintf(result->message, sizeof(result->message), "%s", err.text);
}
