#include "daemon/exec/lookup.h"

#include <inttypes.h>
#include <stdio.h>

#define FRESH_MS MINUTE_MS
#define FRESH_IF_UNKNOWN_MS SECOND_MS

/* A look-up that is under way, or its recent answer. */
struct user_query {
    struct link link;
    struct lookups *lookups;
    char *def; /* its `user` is what was asked for */
    enum lookup state;
    struct process *process; /* while it is pending */
    struct mono expires;
    uint32_t uid;
};

struct lookups {
    aeEventLoop *loop;
    struct launcher *launcher;
    struct owners *owners;
    const struct events *events;
    struct list queries;
};

struct lookups *lookups_new(aeEventLoop *loop, struct launcher *launcher, struct owners *owners,
                            const struct events *events)
{
    struct lookups lookups = {loop, launcher, owners, events, {0}};

    return mem_copy(&lookups, sizeof(lookups));
}

static void query_free(struct user_query *query)
{
    if (query->process)
        launcher_forget(query->process);
    list_remove(&query->lookups->queries, &query->link);
    free(query->def);
    free(query);
}

void lookups_free(struct lookups *lookups)
{
    LIST_EACH (query, &lookups->queries, struct user_query, link)
        query_free(query);
    free(lookups);
}

static void on_answer(void *context, const struct run_status *status)
{
    struct user_query *query = context;
    struct lookups *lookups = query->lookups;
    char *name;

    query->uid = (uint32_t)strtoul(status->message, &name, 10);
    bool found = launcher_succeeded(status) && *name == ' ';
    query->state = found ? LOOKUP_DONE : LOOKUP_UNKNOWN;
    query->expires.ms = aeMonoNow(lookups->loop).ms + (found ? FRESH_MS : FRESH_IF_UNKNOWN_MS);
    if (found)
        owners_learn(lookups->owners, query->uid, name + 1);
    launcher_forget(query->process);
    query->process = NULL;
    events_raise_bare(lookups->events, EVENT_PROGRESS);
}

static void ask(struct lookups *lookups, const char *name)
{
    struct user_query *query = mem_zalloc(sizeof(*query));
    struct draft draft = {0};

    draft_put(&draft, FIELD_USER, name);
    const char *def = draft_def(&draft);
    *query = (struct user_query){
        .lookups = lookups, .def = mem_copy(def, def_size(def)), .state = LOOKUP_PENDING};
    draft_destroy(&draft);
    struct run_request request = {.task = TASK_LOOKUP, .name = "lookup", .def = query->def};
    query->process = launcher_run(lookups->launcher, &request, on_answer, query);
    list_append(&lookups->queries, &query->link);
}

enum lookup lookups_find(struct lookups *lookups, const char *name, uint32_t *uid)
{
    LIST_EACH (query, &lookups->queries, struct user_query, link) {
        if (query->state != LOOKUP_PENDING && query->expires.ms < aeMonoNow(lookups->loop).ms) {
            query_free(query);
        } else if (strcmp(def_get(query->def, FIELD_USER), name) == 0) {
            *uid = query->uid;
            return query->state;
        }
    }
    ask(lookups, name);
    return LOOKUP_PENDING;
}

enum lookup lookups_refresh(struct lookups *lookups, uint32_t owner)
{
    char digits[16];
    uint32_t uid;

    if (owner == OWNER_ADMIN)
        return LOOKUP_DONE;
    snprintf(digits, sizeof(digits), "%" PRIu32, owner);
    enum lookup lookup = lookups_find(lookups, digits, &uid);
    if (lookup == LOOKUP_UNKNOWN)
        owners_learn(lookups->owners, owner, NULL);
    return lookup == LOOKUP_PENDING ? LOOKUP_PENDING : LOOKUP_DONE;
}
