/* show, export and edit. */
#include "base/mem.h"
#include "config/writer.h"
#include "ctl/cmd.h"
#include "ctl/editor.h"
#include "ctl/inputs.h"
#include "ctl/jobview.h"
#include "ctl/pager.h"
#include "ctl/picture.h"
#include "ctl/sorted.h"
#include "ctl/times.h"
#include "ctl/tojson.h"

#define SPARKLINE_RUNS 30

static void write_job(struct buf *out, const char *name, const char *def)
{
    struct writer *writer = writer_new(out, "");

    writer_add(writer, name, def);
    writer_finish(writer);
}

/* The oldest first. */
struct durations {
    int64_t room[SPARKLINE_RUNS];
    const int64_t *ms;
    size_t count;
};

static bool fetch_durations(struct ctl *ctl, struct durations *durations)
{
    struct pager pager = {
        .client = &ctl->client, .query = query_start(COMMAND_JOB_HISTORY), .limit = SPARKLINE_RUNS};

    query_add(&pager.query, ctl->args.words[0]);
    query_add(&pager.query, "STARTED");
    for (const struct reply *row; (row = pager_next(&pager));) {
        const struct reply *took = reply_member(row, "duration_ms");
        if (took->type == REPLY_NUMBER && reply_member(row, "finished")->size &&
            durations->count < SPARKLINE_RUNS)
            durations->room[SPARKLINE_RUNS - ++durations->count] = took->number;
    }
    durations->ms = durations->room + SPARKLINE_RUNS - durations->count;
    return pager_finish(&pager);
}

/* The state is in comments, so that the whole is YAML. */
static struct buf *start_fact(struct ctl *ctl, const char *label)
{
    buf_printf(&ctl->console.out, "# %-10s ", label);
    return &ctl->console.out;
}

static void print_fact(struct ctl *ctl, const char *label, const char *text)
{
    const struct style *style = &ctl->console.style;
    struct buf lines = {0};

    if (!text || !*text)
        return;
    style_wrap(&lines, text, 0, 0, style->terminal ? style->width - 13 : SIZE_MAX);
    for (char *rest = lines.data; rest && *rest; label = "")
        buf_printf(start_fact(ctl, label), "%s\n", strsep(&rest, "\n"));
    buf_destroy(&lines);
}

static void print_state(struct ctl *ctl, const struct reply *job)
{
    const char *reason = reply_member(job, "pause_reason")->text;
    struct wall until = ctl_instant(ctl, job, "paused_until");
    long long line = reply_member(job, "line")->number;
    char *next = jobview_next(ctl, job);
    struct buf text = {0};

    buf_add_str(&text, reply_member(job, "source")->text);
    if (line > 0)
        buf_printf(&text, ":%lld", line);
    print_fact(ctl, "Source", text.data);
    print_fact(ctl, "Owner", reply_member(job, "owner")->text);
    buf_clear(&text);
    buf_add_str(&text, reply_member(job, "state")->text);
    if (until.ms)
        buf_printf(&text, " until %s", zone_casual(ctl_zone(ctl), until, ctl->now).text);
    if (*reason)
        buf_printf(&text, " (%s)", reason);
    print_fact(ctl, "State", text.data);
    print_fact(ctl, "Runs", reply_member(job, "words")->text);
    print_fact(ctl, "Next", next);
    buf_destroy(&text);
    free(next);
}

static void print_record(struct ctl *ctl, const struct reply *job,
                         const struct durations *durations)
{
    struct wall success = ctl_instant(ctl, job, "last_success");
    long long failures = reply_member(job, "failures")->number;
    struct buf *out = start_fact(ctl, "Last");

    jobview_add_last(ctl, out, job);
    if (failures > 0)
        buf_printf(out, " (%lld failure%s in a row; last success: %s)", failures,
                   style_plural(failures),
                   success.ms ? times_relative(success, ctl->now).text : "never");
    buf_add_char(out, '\n');
    if (reply_member(job, "recent")->count > 0) {
        jobview_add_recent(ctl, start_fact(ctl, "Recent"), job);
        buf_add_char(out, '\n');
    }
    if (durations->count == 0)
        return;
    picture_sparkline(start_fact(ctl, "Durations"), &ctl->console.style, durations->ms,
                      durations->count);
    buf_printf(out, "  median %s, p95 %s\n",
               duration_rough(picture_percentile(durations->ms, durations->count, 50)).text,
               duration_rough(picture_percentile(durations->ms, durations->count, 95)).text);
}

static void print_show_json(struct ctl *ctl, const struct reply *job,
                            const struct durations *durations)
{
    json_t *object = jobview_json(job), *all = json_array();
    bool any = durations->count > 0;

    for (size_t i = 0; i < durations->count; i++)
        json_array_append_new(all, json_integer(durations->ms[i]));
    json_object_set_new(object, "durations_ms", all);
    json_object_set_new(object, "median_ms",
                        any ? json_integer(picture_percentile(durations->ms, durations->count, 50))
                            : json_null());
    json_object_set_new(object, "p95_ms",
                        any ? json_integer(picture_percentile(durations->ms, durations->count, 95))
                            : json_null());
    tojson_print(&ctl->console.out, object);
}

static bool run_show(struct ctl *ctl)
{
    struct durations durations = {0};
    struct draft draft = {0};

    /* If there is no such job, JOB.SHOW says so best. */
    if (!fetch_durations(ctl, &durations) && ctl->client.failure != CLIENT_REFUSED)
        return false;
    const struct reply *job = client_call(&ctl->client, COMMAND_JOB_SHOW, ctl->args.words[0]);
    if (job && ctl->json) {
        print_show_json(ctl, job, &durations);
    } else if (job) {
        write_job(&ctl->console.out, reply_member(job, "name")->text,
                  client_definition(reply_member(job, "definition"), &draft));
        buf_add_char(&ctl->console.out, '\n');
        print_state(ctl, job);
        print_record(ctl, job, &durations);
    }
    draft_destroy(&draft);
    return job;
}

const struct cmd cmd_show = {
    .name = "show",
    .usage = "JOB",
    .summary = "Print a job's definition, state and latest durations",
    .details = "The definition has the settings' defaults in it, and URLs are hidden.",
    .example = "aectl show backup",
    .least = 1,
    .most = 1,
    .operand = OPERAND_JOB,
    .run = run_show,
};

/* Whoever loads the export must not run another user's job as themselves. */
static void keep_job(struct sorted *jobs, const char *job, const struct reply *definition)
{
    const char *slash = strchr(job, '/');
    struct draft draft = {0};

    client_definition(definition, &draft);
    if (slash && !draft_has(&draft, FIELD_USER)) {
        char *owner = mem_copy(job, (size_t)(slash - job));
        draft_put(&draft, FIELD_USER, owner);
        free(owner);
    }
    const char *def = draft_def(&draft);
    sorted_add(jobs, slash ? slash + 1 : job, def, def_size(def));
    draft_destroy(&draft);
}

static bool fetch_own_jobs(struct ctl *ctl, struct sorted *jobs)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_LIST)};
    int64_t others = 0;

    query_add(&pager.query, "DEFINITIONS");
    for (const struct reply *job; (job = pager_next(&pager));) {
        const char *name = reply_member(job, "job")->text;
        if (strchr(name, '/'))
            others++;
        else
            keep_job(jobs, name, reply_member(job, "definition"));
    }
    if (others > 0)
        console_note(&ctl->console,
                     "left out %lld job%s of other users; to export one, name it as OWNER/NAME",
                     (long long)others, style_plural(others));
    return pager_finish(&pager);
}

static bool fetch_named_jobs(struct ctl *ctl, struct sorted *jobs)
{
    for (size_t i = 0; i < ctl->args.count; i++)
        client_send_simple(&ctl->client, COMMAND_JOB_EXPORT, ctl->args.words[i]);
    for (size_t i = 0; i < ctl->args.count; i++) {
        const struct reply *definition = client_receive(&ctl->client);
        if (!definition)
            return false;
        keep_job(jobs, ctl->args.words[i], definition);
    }
    return true;
}

static void print_export(struct ctl *ctl, const struct sorted *jobs)
{
    struct buf *out = &ctl->console.out;
    struct writer *writer = ctl->json ? NULL : writer_new(out, "");
    size_t printed = 0;

    for (size_t i = 0; i < jobs->count; i++) {
        if (writer) {
            writer_add(writer, jobs->keys[i], sorted_data(jobs, i));
        } else {
            tojson_item(out, &printed);
            tojson_add(out, tojson_definition(jobs->keys[i], sorted_data(jobs, i), false));
        }
    }
    if (writer)
        writer_finish(writer);
    else
        tojson_end(out, printed);
}

static bool run_export(struct ctl *ctl)
{
    struct sorted jobs = {0};
    bool ok = ctl->args.count ? fetch_named_jobs(ctl, &jobs) : fetch_own_jobs(ctl, &jobs);

    sorted_sort(&jobs);
    for (size_t i = 1; ok && i < jobs.count; i++) {
        if (strcmp(jobs.keys[i - 1], jobs.keys[i]) == 0)
            ok = error_set(&ctl->err,
                           "two of these jobs are called %s, and a file can hold only one",
                           jobs.keys[i]);
    }
    if (ok)
        print_export(ctl, &jobs);
    sorted_destroy(&jobs);
    return ok;
}

const struct cmd cmd_export = {
    .name = "export",
    .usage = "[JOB]...",
    .summary = "Print jobs as a YAML file that loads again",
    .details = "With no names, all your own jobs. URLs are whole, so guard the output.",
    .example = "aectl export backup prune >backup.yaml",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_export,
};

struct edit {
    const char *job, *name; /* with its owner if that was given, and without */
    struct draft before;
};

static bool replace_job(struct ctl *ctl, struct edit *edit, const char *def)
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
    struct query query = query_start(COMMAND_JOB_REPLACE);
    query_add(&query, edit->job);
    query_add_definition(&query, def);
    return client_ask(&ctl->client, &query);
}

static bool save_edit(struct ctl *ctl, const char *path, const struct buf *text, void *context)
{
    struct jobfile_options options = {.path = path, .zones = ctl->zones, .now = ctl->now};
    struct edit *edit = context;
    struct jobfile file = {0};

    jobfile_read(&options, buf_str(text), text->len, &file);
    bool ok = inputs_tell_problems(&ctl->console, &file.problems) ||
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

static bool fetch_editable(struct ctl *ctl, struct edit *edit)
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

static bool run_edit(struct ctl *ctl)
{
    struct edit edit = {.job = ctl->args.words[0], .name = basename(ctl->args.words[0])};
    struct buf yaml = {0};
    bool changed;

    if (!fetch_editable(ctl, &edit))
        return false;
    write_job(&yaml, edit.name, draft_def(&edit.before));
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

const struct cmd cmd_edit = {
    .name = "edit",
    .usage = "JOB",
    .summary = "Change a job that was added, in $VISUAL or $EDITOR",
    .details = "It is checked when you save. An edit that fails is kept, and its path is printed.",
    .example = "EDITOR=nano aectl edit backup",
    .least = 1,
    .most = 1,
    .operand = OPERAND_JOB,
    .run = run_edit,
};
