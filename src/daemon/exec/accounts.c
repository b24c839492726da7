#include "daemon/exec/accounts.h"

#include <inttypes.h>

#include "store/purge.h"

#define NAMED_MAX 10

struct accounts {
    struct accounts_parts parts;
    uint64_t passwd_version; /* at the last review */
    uint32_t *unreviewed;
    size_t unreviewed_count;
};

/* The text of the notice, as it is put together. */
struct reused_uids {
    struct owners *owners;
    struct buf text;
    size_t count;
};

const struct source *accounts_find_source(const struct sources *sources, uint32_t owner)
{
    const struct source *source;

    for (uint32_t id = 0; (source = sources_next(sources, &id)) && source->owner != owner;)
        continue;
    return source;
}

static bool has_left_something(const struct accounts_parts *parts, uint32_t owner)
{
    struct engine *engine = parts->database->engine;
    const struct entry *entry;
    struct error ignored;

    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        if (entry->owner == owner)
            return true;
    }
    WINDOWS_EACH (window, &engine->windows) {
        if (window->selector.owner == owner)
            return true;
    }
    return capacities_count(&engine->capacities, owner) > 0 ||
           accounts_find_source(parts->sources, owner) ||
           purge_is_needed(parts->database->store, owner) ||
           !store_check(parts->database->store, &ignored);
}

static void describe_if_reused(void *context, uint32_t owner)
{
    struct reused_uids *reused = context;
    const char *successor = owners_successor(reused->owners, owner);

    if (successor && reused->count++ < NAMED_MAX)
        buf_printf(&reused->text, "uid %" PRIu32 " was %s's and is now %s's; ", owner,
                   owners_name(reused->owners, owner), successor);
}

static void update_notice(const struct accounts_parts *parts)
{
    struct reused_uids reused = {.owners = parts->owners};

    owners_each(parts->owners, describe_if_reused, &reused);
    if (reused.count > NAMED_MAX)
        buf_printf(&reused.text, "%zu more uids have changed hands; ", reused.count - NAMED_MAX);
    if (reused.count > 0)
        buf_add_str(&reused.text, "the old account's jobs do not run, and the new one is refused. "
                                  "After a rename: aectl adopt UID. Otherwise: aectl purge UID");
    notices_set(parts->database->notices, NOTICE_REUSED_UID, reused.text.data);
    buf_destroy(&reused.text);
}

static void on_successor(void *context, const struct event *event)
{
    const struct accounts_parts *parts = &((struct accounts *)context)->parts;
    uint32_t owner = (uint32_t)event->number;
    const char *successor = owners_successor(parts->owners, owner);

    if (successor && !has_left_something(parts, owner))
        owners_forget(parts->owners, owner);
    else if (successor)
        events_announce(parts->database->events, "owner",
                        "uid %" PRIu32 " was %s's and is now %s's; see aectl health", owner,
                        owners_name(parts->owners, owner), successor);
    update_notice(parts);
}

static void on_run(void *context, const struct event *event)
{
    const struct accounts *accounts = context;

    if (event->row->result == RESULT_ERROR)
        lookups_refresh(accounts->parts.lookups, event->entry->owner);
}

static void review_next(void *context, const struct event *event)
{
    struct accounts *accounts = context;

    (void)event;
    while (accounts->unreviewed_count > 0 &&
           lookups_refresh(accounts->parts.lookups,
                           accounts->unreviewed[accounts->unreviewed_count - 1]) == LOOKUP_DONE)
        accounts->unreviewed_count--;
}

static void add_unreviewed(void *context, uint32_t owner)
{
    struct accounts *accounts = context;

    *ARRAY_PUSH(accounts->unreviewed, accounts->unreviewed_count) = owner;
}

void accounts_review(struct accounts *accounts)
{
    uint64_t version = lookups_passwd_version();

    if (version == accounts->passwd_version)
        return;
    accounts->passwd_version = version;
    free(accounts->unreviewed);
    accounts->unreviewed = NULL;
    accounts->unreviewed_count = 0;
    owners_each(accounts->parts.owners, add_unreviewed, accounts);
    review_next(accounts, NULL);
}

struct accounts *accounts_new(const struct accounts_parts *parts, struct events *events)
{
    struct accounts *accounts = mem_zalloc(sizeof(*accounts));

    accounts->parts = *parts;
    events_subscribe(events, EVENT_BIT(EVENT_SUCCESSOR), on_successor, accounts);
    events_subscribe(events, EVENT_BIT(EVENT_RUN), on_run, accounts);
    events_subscribe(events, EVENT_BIT(EVENT_PROGRESS), review_next, accounts);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    free(accounts->unreviewed);
    free(accounts);
}
