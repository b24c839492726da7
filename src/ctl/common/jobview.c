#include "ctl/common/jobview.h"

#include "base/mem.h"
#include "base/text.h"
#include "ctl/common/selector.h"
#include "ctl/view/picture.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

json_t *jobview_json(const struct reply *job)
{
    const struct reply *definition = reply_member(job, "definition");
    json_t *object = tojson_reply(job);
    struct draft draft = {0};

    if (definition->count > 0)
        json_object_set_new(object, "definition",
                            tojson_definition(NULL, client_definition(definition, &draft), false));
    draft_destroy(&draft);
    return object;
}

char *jobview_next(struct ctl *ctl, const struct reply *job)
{
    struct wall next = ctl_instant(ctl, job, "next");
    struct error unknown;
    const struct zone *zone = zones_get(ctl->zones, reply_member(job, "timezone")->text, &unknown);

    if (!next.ms)
        return NULL;
    return mem_printf("%s (%s)", times_full(zone ? zone : ctl_zone(ctl), next).text,
                      times_relative(wall_latest(next, ctl->now), ctl->now).text);
}

void jobview_warn(struct ctl *ctl, const struct reply *job)
{
    if (job && strcmp(reply_member(job, "problem")->text, "no_parent") == 0)
        console_note(&ctl->console, "warning: %s", reply_member(job, "problem_message")->text);
}

bool jobview_announce(struct ctl *ctl, const char *verb, const struct reply *job)
{
    if (!job)
        return false;
    jobview_warn(ctl, job);
    if (ctl->json) {
        tojson_print(&ctl->console.out, jobview_json(job));
        return true;
    }
    char *next = jobview_next(ctl, job);
    console_sentence(&ctl->console, "%s %s: %s.", verb, reply_member(job, "job")->text,
                     reply_member(job, "words")->text);
    if (strcmp(reply_member(job, "state")->text, "paused") == 0)
        console_line(&ctl->console, "It is paused or not enabled.");
    else if (next)
        console_line(&ctl->console, "Next run: %s", next);
    free(next);
    return true;
}

void jobview_add_last(struct ctl *ctl, struct buf *out, const struct reply *job)
{
    const char *result = reply_member(job, "last_result")->text;
    struct wall when = ctl_instant(ctl, job, "last_run");

    style_add(out, &ctl->console.style, picture_colour(result_find(result)),
              *result ? result : "-");
    if (*result && when.ms) {
        buf_add_char(out, ' ');
        buf_add_str(out, times_relative(when, ctl->now).text);
    }
}

void jobview_add_recent(struct ctl *ctl, struct buf *out, const struct reply *job)
{
    REPLY_EACH (result, reply_member(job, "recent"))
        picture_mark(out, &ctl->console.style, result_letter(result_find(result->text)));
}

static enum colour state_colour(const char *state)
{
    if (strcmp(state, "scheduled") == 0)
        return COLOUR_NONE;
    if (strcmp(state, "running") == 0)
        return COLOUR_CYAN;
    return strcmp(state, "done") == 0 ? COLOUR_DIM : COLOUR_YELLOW;
}

void jobview_add_cells(struct ctl *ctl, struct text_table *table, const struct reply *job,
                       struct buf *cell)
{
    const char *state = reply_member(job, "state")->text;
    const char *schedule = reply_member(job, "schedule")->text;
    const char *problem = reply_member(job, "problem")->text;
    struct wall since = ctl_instant(ctl, job, "running_since");
    /* LAST shows a failure already. */
    bool shows_problem = *problem && strcmp(problem, "failing") != 0;

    table_add(table, COLOUR_NONE, reply_member(job, "job")->text);
    buf_clear(cell);
    buf_add_str(cell, state);
    if (since.ms)
        buf_printf(cell, " %s", times_age(since, ctl->now).text);
    if (shows_problem)
        buf_printf(cell, ", %s", problem);
    table_add(table, shows_problem ? COLOUR_RED : state_colour(state), buf_str(cell));
    table_add(table, COLOUR_NONE, text_starts_with(schedule, "at ") ? "once" : schedule);
}

void jobview_add_result_cells(struct ctl *ctl, struct text_table *table, const struct reply *job,
                              struct buf *cell)
{
    struct wall next = ctl_instant(ctl, job, "next");

    table_add(table, COLOUR_NONE,
              times_relative(next.ms ? wall_latest(next, ctl->now) : next, ctl->now).text);
    buf_clear(cell);
    jobview_add_last(ctl, cell, job);
    table_add_styled(table, buf_str(cell));
    buf_clear(cell);
    jobview_add_recent(ctl, cell, job);
    table_add_styled(table, buf_str(cell));
}

void jobview_add_cause(struct buf *out, const struct reply *entry)
{
    const char *reason = reply_member(entry, "reason")->text;
    long long exit_code = reply_member(entry, "exit_code")->number;
    int signal = (int)reply_member(entry, "signal")->number;

    /* A run that is going has a reason only once it has been told to stop. */
    if (*reason && strcmp(reply_member(entry, "result")->text, result_name(RESULT_RUNNING)) == 0)
        buf_printf(out, "stopping: %s", reason);
    else if (*reason)
        buf_add_str(out, reason);
    else if (signal)
        buf_printf(out, "signal %d (%s)", signal, strsignal(signal));
    else if (exit_code > 0)
        buf_printf(out, "exit %lld", exit_code);
}

void jobview_add_detail(struct buf *out, const struct reply *entry)
{
    const char *trigger = reply_member(entry, "trigger")->text;
    long long count = reply_member(entry, "count")->number,
              attempt = reply_member(entry, "attempt")->number;
    size_t start = out->len;

    if (count > 1)
        buf_printf(out, "%lld slots: ", count);
    jobview_add_cause(out, entry);
    if (attempt > 1)
        buf_printf(out, "%sattempt %lld", out->len > start ? ", " : "", attempt);
    if (*trigger && strcmp(trigger, trigger_name(TRIGGER_SCHEDULE)) != 0)
        buf_printf(out, out->len > start ? " (%s)" : "%s", trigger);
}

void jobview_say_none(struct ctl *ctl)
{
    if (ctl_flag(ctl, "failed"))
        console_aside(&ctl->console, "No job is failing.");
    else if (!selector_is_empty(ctl))
        console_aside(&ctl->console, "No job matches.");
    else
        console_aside(&ctl->console, "No jobs. To add one, see \"aectl add --help\".");
}
