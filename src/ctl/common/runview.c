#include "ctl/common/runview.h"

#include <stdio.h>

#include "base/json.h"
#include "base/mem.h"
#include "base/text.h"
#include "ctl/view/picture.h"
#include "ctl/view/times.h"
#include "sys/clock.h"

static char *copy_member(const struct reply *map, const char *key)
{
    const struct reply *member = reply_member(map, key);

    return member->size ? mem_strdup(member->text) : NULL;
}

static int compare_runs(const void *left, const void *right)
{
    const struct live_run *a = left, *b = right;

    if (!a->started != !b->started)
        return a->started ? -1 : 1;
    if (a->since.ms != b->since.ms)
        return a->since.ms < b->since.ms ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

bool runview_fetch(struct ctl *ctl, struct pager *pager, bool measures, struct live_runs *runs)
{
    for (const struct reply *item; (item = pager_next(pager));) {
        struct live_run run = {
            .id = reply_member(item, "id")->number,
            .attempt = reply_member(item, "attempt")->number,
            .supervisor = reply_member(item, "supervisor")->number,
            .usual_ms = reply_member(item, "usual_ms")->number,
            .job = mem_strdup(reply_member(item, "job")->text),
            .slot = copy_member(item, "slot"),
            .started = copy_member(item, "started"),
            .waiting_for = copy_member(item, "waiting_for"),
            .stopping = copy_member(item, "stopping"),
        };
        run.since = ctl_instant(ctl, item, run.started ? "started" : "slot");
        if (measures)
            run.usage = usage_measure(run.supervisor);
        *ARRAY_PUSH(runs->items, runs->count) = run;
    }
    if (runs->count > 1)
        qsort(runs->items, runs->count, sizeof(*runs->items), compare_runs);
    ctl->now = clock_wall();
    return pager_finish(pager);
}

void runview_destroy(struct live_runs *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        struct live_run *run = &runs->items[i];
        free(run->job);
        free(run->slot);
        free(run->started);
        free(run->waiting_for);
        free(run->stopping);
    }
    free(runs->items);
    *runs = (struct live_runs){0};
}

static void add_number(struct text_table *table, int64_t number)
{
    char text[24];

    snprintf(text, sizeof(text), "%lld", (long long)number);
    table_add(table, COLOUR_NONE, number ? text : "-");
}

/* The table may wrap this cell, and so it has no colour. */
static void add_state(struct text_table *table, const struct live_run *run, int64_t age_ms)
{
    struct buf text = {0};

    if (run->waiting_for)
        buf_printf(&text, "waiting %s", run->waiting_for);
    else if (run->stopping)
        buf_printf(&text, "stopping: %s", run->stopping);
    else
        buf_add_str(&text, "running");
    if (run->started && !run->stopping && run->usual_ms) {
        buf_add_char(&text, ' ');
        picture_progress(&text, table->style, age_ms, run->usual_ms);
    }
    if (run->attempt > 1)
        buf_printf(&text, ", attempt %lld", (long long)run->attempt);
    table_add(table, COLOUR_NONE, text.data);
    buf_destroy(&text);
}

void runview_add_row(const struct ctl *ctl, struct text_table *table, const struct live_run *run)
{
    struct run_usage usage = run->usage;
    int64_t age_ms = MAX(ctl->now.ms - run->since.ms, 0);
    bool is_slow = run->started && run->usual_ms && age_ms > 2 * run->usual_ms + SECOND_MS;

    table_add(table, COLOUR_NONE, run->job);
    add_number(table, run->id);
    add_number(table, usage.pid);
    table_add(table, COLOUR_NONE, usage.pid ? duration_rough(usage.cpu_ms).text : "-");
    table_add(table, COLOUR_NONE, usage.pid ? size_rough(usage.rss_kb * KIB).text : "-");
    table_add(table, is_slow ? COLOUR_YELLOW : COLOUR_NONE, times_age(run->since, ctl->now).text);
    table_add(table, COLOUR_NONE, run->usual_ms ? duration_rough(run->usual_ms).text : "-");
    add_state(table, run, age_ms);
}

static void set_number(json_t *object, const char *key, int64_t number, bool is_known)
{
    json_object_set_new(object, key, is_known ? json_integer(number) : json_null());
}

json_t *runview_json(const struct live_run *run)
{
    struct run_usage usage = run->usage;
    const char *wait = run->waiting_for;
    json_t *object = json_object();

    set_number(object, "id", run->id, true);
    json_object_set_new(object, "job", json_of_text(run->job));
    json_object_set_new(object, "state", json_string(run->started ? "running" : "waiting"));
    set_number(object, "pid", usage.pid, usage.pid);
    json_object_set_new(object, "started", json_of_text(run->started));
    set_number(object, "cpu_ms", usage.cpu_ms, usage.pid);
    set_number(object, "rss_kb", usage.rss_kb, usage.pid);
    json_object_set_new(
        object, "waiting_for",
        json_of_text(wait && text_starts_with(wait, "for ") ? wait + strlen("for ") : wait));
    json_object_set_new(object, "slot", json_of_text(run->slot));
    set_number(object, "attempt", run->attempt, true);
    set_number(object, "usual_ms", run->usual_ms, run->usual_ms);
    set_number(object, "supervisor", run->supervisor, run->supervisor);
    json_object_set_new(object, "stopping", json_of_text(run->stopping));
    return object;
}
