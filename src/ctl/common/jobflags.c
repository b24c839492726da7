#include "ctl/common/jobflags.h"

#include <unistd.h>

#include "base/mem.h"
#include "ctl/common/program.h"
#include "sys/dash.h"
#include "sys/file.h"

/* A path on the command line is relative to the caller's directory, which the daemon does not
 * know. */
static bool add_flag(struct draft *draft, enum field_id id, const char *value, struct error *err)
{
    if ((id != FIELD_WORKDIR && id != FIELD_ENV_FILE) || strchr("/~", value[0]))
        return draft_add(draft, id, value, err);
    char *path = strcmp(value, ".") == 0 ? getcwd(NULL, 0) : file_absolute(value);
    bool ok = draft_add(draft, id, path ? path : value, err);
    free(path);
    return ok;
}

bool jobflags_read(struct ctl *ctl, struct draft *draft)
{
    const struct args *args = &ctl->args;
    bool one_word = args->count - args->before_dashes == 1;

    if (args->count > args->before_dashes && ctl_flag(ctl, "command"))
        return ctl_misuse(ctl, "give the command after \"--\" or with --command, not both");
    for (size_t i = 0; i < args->given_count; i++) {
        enum field_id id = args->given[i].flag->field;
        if (id && !add_flag(draft, id, args->given[i].value, &ctl->err))
            return false;
    }
    for (size_t i = args->before_dashes; i < args->count; i++) {
        if (!draft_add(draft, one_word ? FIELD_COMMAND : FIELD_ARGV, args->words[i], &ctl->err))
            return false;
    }
    return true;
}

static void tell_finding(void *context, bool is_error, enum field_id id, const char *message)
{
    struct ctl *ctl = context;

    (void)id;
    console_note(&ctl->console, "%s%s", is_error ? "" : "warning: ", message);
}

static void tell_trap(void *context, enum field_id id, const char *message)
{
    tell_finding(context, false, id, message);
}

static void warn_about_program(struct ctl *ctl, const char *def)
{
    struct program_finder finder = {.endpoint = &ctl->client.endpoint, .path = getenv("PATH")};
    struct error warning;
    struct job job;

    job_unpack(&job, def);
    char *relative = program_relative(&job);
    if (program_is_callers_only(&finder, &job, &warning))
        console_note(&ctl->console, "warning: %s", warning.text);
    else if (relative && !job.workdir)
        console_note(&ctl->console,
                     "warning: there is no %s here, so the job starts in its user's home; to "
                     "change that, add --workdir",
                     relative);
    program_finder_destroy(&finder);
    free(relative);
}

bool jobflags_start_beside_program(struct draft *draft, struct error *err)
{
    struct job job;

    job_unpack(&job, draft_def(draft));
    char *relative = program_relative(&job);
    bool is_here = relative && !job.workdir && access(relative, F_OK) == 0;
    free(relative);
    return !is_here || add_flag(draft, FIELD_WORKDIR, ".", err);
}

bool jobflags_prepare(struct ctl *ctl, const char *name, const char *def, struct draft *out)
{
    struct job_checker checker = {.zones = ctl->zones,
                                  .now = ctl->now,
                                  .is_dash = shell_is_dash,
                                  .report_trap = tell_trap,
                                  .report = tell_finding,
                                  .context = ctl};

    if (!job_fix_instants(out, def, ctl->zones, "", ctl->now, false, &ctl->err))
        return false;
    /* "now" means the start of this minute. That time has passed, but the job runs at once, so
     * the check must not warn. */
    const char *at = def_get(draft_def(out), FIELD_AT);
    if (at)
        checker.now.ms = MIN(ctl->now.ms, ctl_parse_instant(ctl, at).ms - 1);
    if (!job_check(&checker, name, draft_def(out)))
        return ctl_fail_quietly(ctl, EXIT_FAILED);
    warn_about_program(ctl, draft_def(out));
    return true;
}
