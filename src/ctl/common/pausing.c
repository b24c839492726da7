#include "ctl/common/pausing.h"

#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/common/selector.h"

#define ROOTS "root/"

/* Is it a job of root's that a user sees by the setting `access`? */
static bool is_roots(const struct reply *job)
{
    return text_starts_with(reply_member(job, "job")->text, ROOTS);
}

void pausing_add_labels(const struct pause_task *task, struct ctl_request *query)
{
    query_add_option(query, "TAG", task->tag);
    query_add_option(query, "LOCK", task->lock);
}

bool pausing_find_jobs(const struct pause_task *task, const char *glob,
                       bool (*is_wanted)(const struct reply *), struct sorted *names)
{
    struct pager pager = {.client = &task->ctl->client, .query = query_start(COMMAND_JOB_LIST)};

    query_add_option(&pager.query, "MATCH", glob);
    pausing_add_labels(task, &pager.query);
    for (const struct reply *job; (job = pager_next(&pager));) {
        if ((!is_wanted || is_wanted(job)) && (strchr(glob, '/') || !is_roots(job)))
            sorted_add(names, reply_member(job, "job")->text, "", 0);
    }
    sorted_sort(names);
    return pager_finish(&pager);
}

static bool carry_on(struct pause_task *task, bool done)
{
    task->any_done |= done;
    return done || ctl_carry_on(task->ctl);
}

static bool means_window(const struct pause_task *task, const char *word)
{
    return task->from.ms || text_is_glob(word) || selector_has_labels(task->ctl);
}

static bool for_each_name(struct pause_task *task, const struct pause_action *action)
{
    const struct args *args = &task->ctl->args;
    bool ok = true;

    for (size_t i = 0; i < args->count; i++) {
        if (!means_window(task, args->words[i]))
            action->send_job(task, args->words[i]);
    }
    for (size_t i = 0; ok && i < args->count; i++) {
        if (!means_window(task, args->words[i]))
            ok = carry_on(task, action->receive_job(task, args->words[i]));
    }
    return ok;
}

/* Step `*value` through the flag's values, from a `*place` of 0. An absent flag has one: NULL. */
static bool next_value(const struct args *args, const char *name, size_t *place, const char **value)
{
    bool is_first = *place == 0;

    for (*value = NULL; !*value && *place < args->given_count; ++*place) {
        if (strcmp(args->given[*place].flag->name, name) == 0)
            *value = args->given[*place].value;
    }
    *place += !*value;
    return *value || is_first;
}

/* A user's window covers one owner's jobs, so those of root's that the user means need another.
 * --all alone and --lock mean the user's own. */
static bool on_windows(struct pause_task *task, const struct pause_action *action, const char *glob)
{
    struct sorted own = {0}, roots = {0};
    char *roots_glob = mem_printf(ROOTS "%s", glob);
    bool may_mean_roots =
        geteuid() != 0 && !strchr(glob, '/') && !task->lock && !selector_is_empty(task->ctl);
    bool ok = !may_mean_roots || (pausing_find_jobs(task, roots_glob, NULL, &roots) &&
                                  (roots.count == 0 || pausing_find_jobs(task, glob, NULL, &own)));

    if (ok && (own.count > 0 || roots.count == 0))
        ok = carry_on(task, action->on_window(task, glob));
    if (ok && roots.count > 0 && (own.count == 0 || text_is_glob(glob)))
        ok = carry_on(task, action->on_window(task, roots_glob));
    sorted_destroy(&own);
    sorted_destroy(&roots);
    free(roots_glob);
    return ok;
}

/* A window has one glob, and at most one tag and one lock, so each combination makes one. */
static bool for_each_window(struct pause_task *task, const struct pause_action *action)
{
    const struct args *args = &task->ctl->args;
    bool ok = true;

    for (size_t i = 0; ok && i < MAX(args->count, 1); i++) {
        const char *glob = args->count ? args->words[i] : "*";
        if (!means_window(task, glob))
            continue;
        for (size_t tag = 0; ok && next_value(args, "tag", &tag, &task->tag);) {
            for (size_t lock = 0; ok && next_value(args, "lock", &lock, &task->lock);)
                ok = on_windows(task, action, glob);
        }
    }
    return ok;
}

bool pausing_act(struct pause_task *task, const struct pause_action *action)
{
    struct ctl *ctl = task->ctl;

    if (!selector_require(ctl) || !ctl_time_flag(ctl, "from", ctl_zone(ctl), &task->from))
        return false;
    task->done = json_array();
    bool ok = for_each_name(task, action) && for_each_window(task, action);
    if (ok && task->any_done && ctl->json)
        tojson_print(&ctl->console.out, json_pack("{s:O}", action->key, task->done));
    json_decref(task->done);
    return ok;
}
