/* aectl show. */
#include "base/mem.h"
#include "config/yaml/writer.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"
#include "ctl/view/picture.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

#define SPARKLINE_RUNS 30

/* The durations of a job's latest runs, oldest first. */
struct durations {
    int64_t room[SPARKLINE_RUNS];
    const int64_t *ms;
    size_t count;
};

static bool fetch_durations(struct ctl *ctl, const char *name, struct durations *durations)
{
    struct pager pager = {
        .client = &ctl->client, .query = query_start(COMMAND_JOB_HISTORY), .limit = SPARKLINE_RUNS};

    query_add(&pager.query, name);
    query_add(&pager.query, "STARTED");
    for (const struct reply *entry; (entry = pager_next(&pager));) {
        const struct reply *took = reply_member(entry, "duration_ms");
        if (took->type == REPLY_NUMBER && reply_member(entry, "finished")->size &&
            durations->count < SPARKLINE_RUNS)
            durations->room[SPARKLINE_RUNS - ++durations->count] = took->number;
    }
    durations->ms = durations->room + SPARKLINE_RUNS - durations->count;
    return pager_finish(&pager);
}

/* The job's state is printed as comments, so that the whole output is valid YAML. */
static struct buf *start_detail(struct ctl *ctl, const char *label)
{
    buf_printf(&ctl->console.out, "# %-10s ", label);
    return &ctl->console.out;
}

static void print_detail(struct ctl *ctl, const char *label, const char *text)
{
    const struct style *style = &ctl->console.style;
    struct buf lines = {0};

    if (!text || !*text)
        return;
    style_wrap(&lines, text, 0, 0, style->terminal ? style->width - 13 : SIZE_MAX);
    for (char *rest = lines.data; rest && *rest; label = "")
        buf_printf(start_detail(ctl, label), "%s\n", strsep(&rest, "\n"));
    buf_destroy(&lines);
}

static void print_state(struct ctl *ctl, const struct reply *job)
{
    const char *reason = reply_member(job, "pause_reason")->text;
    const char *by = reply_member(job, "paused_by")->text;
    const char *window = reply_member(job, "pause_window")->text;
    struct wall until = ctl_instant(ctl, job, "paused_until");
    long long line = reply_member(job, "line")->number;
    char *next = jobview_next(ctl, job);
    struct buf text = {0};

    buf_add_str(&text, reply_member(job, "source")->text);
    if (line > 0)
        buf_printf(&text, ":%lld", line);
    print_detail(ctl, "Source", text.data);
    print_detail(ctl, "Owner", reply_member(job, "owner")->text);
    buf_clear(&text);
    buf_add_str(&text, reply_member(job, "state")->text);
    if (*by)
        buf_printf(&text, "%s by %s", strcmp(text.data, "paused") == 0 ? "" : ", paused", by);
    if (*window)
        buf_printf(&text, "'s window on %s", window);
    if (until.ms)
        buf_printf(&text, " until %s", zone_casual(ctl_zone(ctl), until, ctl->now).text);
    if (*reason)
        buf_printf(&text, " (%s)", reason);
    print_detail(ctl, "State", text.data);
    print_detail(ctl, "Runs", reply_member(job, "words")->text);
    print_detail(ctl, "Next", next);
    buf_destroy(&text);
    free(next);
}

static void print_record(struct ctl *ctl, const struct reply *job,
                         const struct durations *durations)
{
    struct wall success = ctl_instant(ctl, job, "last_success");
    long long failures = reply_member(job, "failures")->number;
    struct buf *out = start_detail(ctl, "Last");

    jobview_add_last(ctl, out, job);
    if (failures > 0)
        buf_printf(out, " (%lld failure%s in a row; last success: %s)", failures,
                   style_plural(failures),
                   success.ms ? times_relative(success, ctl->now).text : "never");
    buf_add_char(out, '\n');
    if (reply_member(job, "recent")->count > 0) {
        jobview_add_recent(ctl, start_detail(ctl, "Recent"), job);
        buf_add_char(out, '\n');
    }
    if (durations->count == 0)
        return;
    picture_sparkline(start_detail(ctl, "Durations"), &ctl->console.style, durations->ms,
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

static bool show_job(struct ctl *ctl, const char *name)
{
    struct durations durations = {0};
    struct draft draft = {0};

    /* Ignore a refusal here: JOB.SHOW gives the better message for a job that does not exist. */
    if (!fetch_durations(ctl, name, &durations) && ctl->client.failure != CLIENT_REFUSED)
        return false;
    const struct reply *job = client_call(&ctl->client, COMMAND_JOB_SHOW, name);
    if (job && ctl->json) {
        print_show_json(ctl, job, &durations);
    } else if (job) {
        const struct reply *definition = reply_member(job, "definition");
        if (definition->count > 0)
            writer_one_job(&ctl->console.out, reply_member(job, "name")->text,
                           client_definition(definition, &draft));
        else
            buf_printf(&ctl->console.out, "# Only root can see the definition of %s.\n",
                       reply_member(job, "job")->text);
        buf_add_char(&ctl->console.out, '\n');
        print_state(ctl, job);
        print_record(ctl, job, &durations);
    }
    draft_destroy(&draft);
    return job;
}

static bool run_show(struct ctl *ctl)
{
    return selector_each(ctl, "---\n", show_job);
}

const struct cmd cmd_show = {
    .name = "show",
    .usage = "SELECTOR",
    .summary = "Print a job's definition, state and latest durations",
    .details = "The definition includes the settings' defaults, and URLs are hidden.",
    .example = "aectl show backup",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_show,
};
