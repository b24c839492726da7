#include "ctl/common/steps.h"

#include "base/json.h"
#include "base/mem.h"
#include "ctl/client/pager.h"

static void read_cell(struct ctl *ctl, struct tree_cell *cell, const struct reply *map)
{
    const struct reply *reason = reply_member(map, "reason");
    int64_t exit_code = reply_member(map, "exit_code")->number;

    cell->result = result_find(reply_member(map, "result")->text);
    cell->run = reply_member(map, "run")->number;
    cell->started = ctl_instant(ctl, map, "started");
    cell->finished = ctl_instant(ctl, map, "finished");
    cell->duration_ms = cell->result == RESULT_RUNNING ? MAX(ctl->now.ms - cell->started.ms, 0)
                                                       : reply_member(map, "duration_ms")->number;
    if (reason->size > 0)
        cell->detail = mem_strdup(reason->text);
    else if (cell->result == RESULT_FAILED && exit_code)
        cell->detail = mem_printf("exit code %lld", (long long)exit_code);
}

/* A step gets its slots from the link by which it is first reached. */
static void read_item(struct ctl *ctl, struct tree *tree, struct tree_step *step,
                      const struct reply *item)
{
    const char *relation = reply_member(item, "relation")->text;
    bool is_new;

    if (strcmp(relation, "self") == 0) {
        const struct reply *results = reply_member(item, "results");
        for (size_t i = 0; i < tree->slot_count; i++)
            read_cell(ctl, &step->cells[i], reply_item(results, i));
        return;
    }
    struct tree_step *other = tree_step(tree, reply_member(item, "job")->text, &is_new);
    for (size_t i = 0; is_new && i < tree->slot_count; i++)
        other->cells[i].slot =
            ctl_parse_instant(ctl, reply_item(reply_member(item, "slots"), i)->text);
    if (strcmp(relation, "parent") == 0)
        tree_link(other, step);
}

static bool fetch_step(struct ctl *ctl, struct tree *tree, struct tree_step *step)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_STEP)};
    struct buf slots = {0};

    for (size_t i = 0; i < tree->slot_count; i++) {
        struct wall slot = step->cells[i].slot;
        buf_printf(&slots, "%s%s", i ? "," : "",
                   slot.ms ? zone_rfc3339(ctl_zone(ctl), slot).text : "-");
    }
    query_add(&pager.query, step->job);
    query_add(&pager.query, buf_str(&slots));
    buf_destroy(&slots);
    for (const struct reply *item; (item = pager_next(&pager));)
        read_item(ctl, tree, step, item);
    /* A step may be deleted meanwhile, as the items of a queue are. */
    return pager_finish(&pager) || client_refused_as(&ctl->client, "NOTFOUND");
}

/* The name by which the daemon's replies call the job. */
static struct tree_step *add_first(struct ctl *ctl, struct tree *tree, const char *job)
{
    const struct reply *reply = client_call(&ctl->client, COMMAND_JOB_SHOW, job);
    bool is_new;

    return reply ? tree_step(tree, reply_member(reply, "job")->text, &is_new) : NULL;
}

bool steps_fetch(struct ctl *ctl, const char *job, struct wall until, int64_t count,
                 struct tree *tree)
{
    struct pager pager = {&ctl->client, query_start(COMMAND_JOB_SLOTS), .limit = count};
    struct wall slots[PIPELINE_MAX_SLOTS] = {0};

    query_add(&pager.query, job);
    if (until.ms)
        query_add_option(&pager.query, "UNTIL", zone_rfc3339(ctl_zone(ctl), until).text);
    for (const struct reply *slot; (slot = pager_next(&pager));) {
        if (tree->slot_count < ARRAY_SIZE(slots))
            slots[tree->slot_count++] = ctl_parse_instant(ctl, slot->text);
    }
    struct tree_step *first = pager_finish(&pager) ? add_first(ctl, tree, job) : NULL;
    if (!first)
        return false;
    for (size_t i = 0; i < tree->slot_count; i++)
        first->cells[i].slot = slots[i];
    for (struct tree_step *step = first; step; step = step->hh.next) {
        if (!fetch_step(ctl, tree, step))
            return false;
    }
    tree_arrange(tree);
    return true;
}

json_t *steps_values(struct ctl *ctl, const struct tree_step *step, size_t slot)
{
    const char *slash = strrchr(step->job, '/'), *name = slash ? slash + 1 : step->job;
    const struct tree_cell *cell = &step->cells[slot];

    if (cell->result != RESULT_OK || !cell->run)
        return json_object();
    struct ctl_request query = query_start(COMMAND_RUN_INFO);
    query_add_number(&query, cell->run);
    const struct reply *info = client_ask(&ctl->client, &query);
    if (!info)
        return client_refused_as(&ctl->client, "NOTFOUND") ? json_object() : NULL;
    json_t *values = json_object();
    REPLY_EACH (value, reply_member(info, "values")) {
        if (strcmp(reply_member(value, "job")->text, name) == 0)
            json_object_set_new(values, reply_member(value, "name")->text,
                                json_of_text(reply_member(value, "value")->text));
    }
    return values;
}
