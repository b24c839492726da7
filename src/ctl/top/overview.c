#include "ctl/top/overview.h"

#include "base/mem.h"
#include "base/text.h"
#include "ctl/common/selector.h"

static struct pager pager_for(struct ctl *ctl, enum command_id command, const char *filter)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(command)};

    if (!*filter) {
        selector_add(ctl, &pager.query);
        return pager;
    }
    char *glob = mem_printf(text_is_glob(filter) ? "%s" : "*%s*", filter);
    query_add_option(&pager.query, "MATCH", glob);
    selector_add_labels(ctl, &pager.query);
    free(glob);
    return pager;
}

static int compare_items(const void *left, const void *right)
{
    const struct overview_item *a = left, *b = right;

    return a->order != b->order ? (a->order < b->order ? -1 : 1) : strcmp(a->name, b->name);
}

/* Trouble that `health` lists goes before a mere failure, and a job with no next start goes last.
 */
static int64_t order_of(struct ctl *ctl, enum overview_section section, const struct reply *job)
{
    struct wall next = ctl_instant(ctl, job, "next");

    if (section == SECTION_TROUBLE)
        return reply_member(job, "problem")->size == 0;
    return next.ms ? next.ms : INT64_MAX;
}

static bool fetch_jobs(struct overview *overview, struct ctl *ctl, enum overview_section section,
                       struct pager *pager)
{
    size_t first = overview->count;

    for (const struct reply *listed; (listed = pager_next(pager));) {
        struct reply *job = reply_copy(listed);
        *ARRAY_PUSH(overview->items, overview->count) =
            (struct overview_item){.section = section,
                                   .name = reply_member(job, "job")->text,
                                   .job = job,
                                   .order = order_of(ctl, section, job)};
    }
    if (overview->count > first)
        qsort(overview->items + first, overview->count - first, sizeof(*overview->items),
              compare_items);
    overview->is_cut[section] = overview->count - first >= OVERVIEW_MAX_JOBS;
    while (overview->count - first > OVERVIEW_MAX_JOBS)
        free(overview->items[--overview->count].job);
    return pager_finish(pager);
}

static bool fetch_trouble(struct overview *overview, struct ctl *ctl, const char *filter)
{
    struct pager pager = pager_for(ctl, COMMAND_JOB_LIST, filter);

    query_add(&pager.query, "FAILED");
    pager.limit = OVERVIEW_MAX_JOBS;
    return fetch_jobs(overview, ctl, SECTION_TROUBLE, &pager);
}

static bool fetch_runs(struct overview *overview, struct ctl *ctl, const char *filter)
{
    struct pager pager = pager_for(ctl, COMMAND_RUN_LIST, filter);
    bool ok = runview_fetch(ctl, &pager, false, &overview->runs);

    for (size_t i = 0; i < overview->runs.count; i++) {
        const struct live_run *run = &overview->runs.items[i];
        *ARRAY_PUSH(overview->items, overview->count) =
            (struct overview_item){.section = SECTION_RUNS, .name = run->job, .run = run};
    }
    return ok;
}

static bool fetch_next(struct overview *overview, struct ctl *ctl, const char *filter)
{
    struct pager pager = pager_for(ctl, COMMAND_JOB_SOONEST, filter);
    size_t first = overview->count;

    query_add(&pager.query, "COUNT");
    query_add_number(&pager.query, OVERVIEW_MAX_JOBS);
    bool ok = fetch_jobs(overview, ctl, SECTION_NEXT, &pager);
    for (size_t i = first; i < overview->count && !overview->next_start.ms; i++) {
        int64_t next_ms = overview->items[i].order;
        if (next_ms > ctl->now.ms && next_ms != INT64_MAX)
            overview->next_start.ms = next_ms;
    }
    return ok;
}

bool overview_fetch(struct overview *overview, struct ctl *ctl, const char *filter)
{
    const struct reply *status = client_call(&ctl->client, COMMAND_STATUS, NULL);

    if (!status)
        return false;
    overview->status = reply_copy(status);
    return fetch_trouble(overview, ctl, filter) && fetch_runs(overview, ctl, filter) &&
           fetch_next(overview, ctl, filter);
}

void overview_destroy(struct overview *overview)
{
    for (size_t i = 0; i < overview->count; i++)
        free(overview->items[i].job);
    free(overview->items);
    free(overview->status);
    runview_destroy(&overview->runs);
    *overview = (struct overview){0};
}

size_t overview_find(const struct overview *overview, const struct overview_item *item)
{
    size_t found = SIZE_MAX;

    for (size_t i = 0; i < overview->count; i++) {
        const struct overview_item *other = &overview->items[i];
        if (strcmp(other->name, item->name) != 0)
            continue;
        if (other->section == item->section && (!item->run || other->run->id == item->run->id))
            return i;
        found = MIN(found, i);
    }
    return found;
}
