/* aectl edit. */
#include "base/mem.h"
#include "config/yaml/writer.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/editor.h"
#include "ctl/common/inputs.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"

struct job_edit {
    const char *job, *name; /* OWNER/NAME or NAME as typed, and NAME alone */
    struct draft before;
};

static bool replace_job(struct ctl *ctl, struct job_edit *edit, const char *def)
{
    const struct reply *current = client_call(&ctl->client, COMMAND_JOB_EXPORT, edit->job);
    struct draft now = {0};

    if (!current)
        return false;
    bool same = def_equal(client_definition(current, &now), draft_def(&edit->before));
    client_definition(current, &edit->before);
    draft_destroy(&now);
    if (!same)
        return error_set(&ctl->err,
                         "%s was changed while you edited it; saving again overwrites that change",
                         edit->job);
    struct ctl_request query = query_start(COMMAND_JOB_REPLACE);
    query_add(&query, edit->job);
    query_add_definition(&query, def);
    return client_ask(&ctl->client, &query);
}

static bool save_edit(struct ctl *ctl, const char *path, const struct buf *text, void *context)
{
    struct jobfile_options options = {.path = path, .zones = ctl->zones, .now = ctl->now};
    struct job_edit *edit = context;
    struct jobfile file = {0};

    jobfile_read(&options, buf_str(text), text->len, &file);
    bool ok = inputs_print_problems(&ctl->console, &file.problems) ||
              error_set(&ctl->err, "%s was not changed", edit->job);
    if (ok && (file.count != 1 || strcmp(file.jobs[0].named, edit->name) != 0))
        ok =
            error_set(&ctl->err,
                      "the file must hold the job %s and no other; for others use \"aectl add -f\"",
                      edit->name);
    ok = ok && replace_job(ctl, edit, named_def(file.jobs[0].named));
    jobfile_destroy(&file);
    return ok;
}

static bool fetch_editable(struct ctl *ctl, struct job_edit *edit)
{
    const struct reply *reply = client_call(&ctl->client, COMMAND_JOB_SHOW, edit->job);

    if (reply && strcmp(reply_member(reply, "source")->text, "api") != 0)
        return error_set(&ctl->err,
                         "%s comes from %s:%lld; edit that file, and the daemon loads it by itself",
                         edit->job, reply_member(reply, "source")->text,
                         (long long)reply_member(reply, "line")->number);
    if (!reply || !(reply = client_call(&ctl->client, COMMAND_JOB_EXPORT, edit->job)))
        return false;
    client_definition(reply, &edit->before);
    return true;
}

static bool edit_job(struct ctl *ctl, const char *job)
{
    struct job_edit edit = {.job = job, .name = basename(job)};
    struct buf yaml = {0};
    bool changed;

    if (!fetch_editable(ctl, &edit))
        return false;
    writer_one_job(&yaml, edit.name, draft_def(&edit.before));
    char *file_name = mem_printf("%s.yaml", edit.name);
    struct editor editor = {file_name,         buf_str(&yaml), yaml.len,
                            JOBFILE_MAX_BYTES, save_edit,      &edit};
    bool ok = editor_run(ctl, &editor, &changed) &&
              jobview_announce(ctl, changed ? "Saved" : "No change to",
                               client_call(&ctl->client, COMMAND_JOB_SHOW, edit.job));
    free(file_name);
    buf_destroy(&yaml);
    draft_destroy(&edit.before);
    return ok;
}

static bool run_edit(struct ctl *ctl)
{
    struct sorted jobs = {0};
    bool ok = selector_resolve(ctl, &jobs) &&
              (jobs.count == 1 ||
               error_set(&ctl->err, "%zu jobs match, such as %s and %s; edit takes one", jobs.count,
                         jobs.keys[0], jobs.keys[1])) &&
              edit_job(ctl, jobs.keys[0]);

    sorted_destroy(&jobs);
    return ok;
}

const struct cmd cmd_edit = {
    .name = "edit",
    .usage = "SELECTOR",
    .summary = "Change a job that was added, in $VISUAL or $EDITOR",
    .details = "It is checked when you save. An edit that fails is kept, and its path is printed.",
    .example = "EDITOR=nano aectl edit backup",
    .most = 1,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_edit,
};
