/* Commands for what an account has left behind.
 *
 * A purge takes many commits. It keeps no state but the number of the commit that it waits for:
 * each time it does the first thing that is still to do. The uid is set free last, so a purge that
 * is cut short gives nothing away, and can be repeated. */
#include <inttypes.h>

#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/exec/accounts.h"
#include "daemon/server/dispatch.h"
#include "engine/runs.h"
#include "store/purge.h"

typedef enum answer owner_handler(struct call *call, uint32_t owner);

static enum answer with_owner(struct call *call, owner_handler *handle)
{
    const char *user = call->args[0], *failure = commit_failure(call->parts->live->commit);
    uint32_t owner;
    enum lookup lookup = lookups_find_owner(call->dispatcher->lookups, call->owners, user, &owner);

    if (lookup == LOOKUP_PENDING)
        return ANSWER_LATER;
    if (lookup == LOOKUP_UNKNOWN)
        return call_fail(call, "NOTFOUND", "this daemon knows no user \"%.60s\"", user);
    if (failure)
        return call_fail(call, "STORE", "the database cannot be written: %s", failure);
    if (owner == OWNER_ADMIN || owners_has_account(call->owners, owner))
        return call_fail(call, "EXISTS",
                         "%s still has the account that owns these jobs; this command is for an "
                         "account that was renamed or removed",
                         owners_name(call->owners, owner));
    return handle(call, owner);
}

static enum answer adopt(struct call *call, uint32_t owner)
{
    const char *name = owners_name(call->owners, owner);
    const char *successor = owners_successor(call->owners, owner);

    if (!successor)
        return call_fail(call, "NOTFOUND", "no account has the uid %" PRIu32 " of %s", owner, name);
    events_announce(call->database->events, "owner", "the jobs of %s now belong to %s", name,
                    successor);
    owners_adopt(call->owners, owner);
    return call_ok(call);
}

/* True if any of the owner's jobs may still be in memory. */
static bool remove_jobs(struct call *call, uint32_t owner)
{
    bool found = false;
    struct refusal ignored;
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(&call->engine->jobs, &position));) {
        if (entry->owner != owner)
            continue;
        found = true;
        bool is_new = !entry->gone && changes_delete(call->parts->live->changes,
                                                     call->client->owner, entry, &ignored);
        runs_kill(call->engine, entry, 0, "its owner was purged");
        if (is_new && aeSliceIsOver(call->engine->loop))
            break;
    }
    return found;
}

/* True if there was one. */
static bool end_a_window(struct call *call, uint32_t owner)
{
    WINDOWS_EACH (window, &call->engine->windows) {
        if (window->selector.owner == owner && window->state != WINDOW_ENDED) {
            changes_end_window(call->parts->live->changes, window);
            return true;
        }
    }
    return false;
}

static enum answer purge(struct call *call, uint32_t owner)
{
    struct commit *commit = call->parts->live->commit;
    int64_t *awaited = &call->client->continuation.commit;
    const struct source *source = accounts_find_source(call->parts->sources, owner);

    if (source)
        return call_fail(call, "READONLY", "%s belongs to %s; remove that file first", source->path,
                         owners_name(call->owners, owner));
    if (*awaited && !commit_is_over(commit, *awaited))
        return ANSWER_LATER;
    if (remove_jobs(call, owner) || end_a_window(call, owner)) {
        *awaited = commit_need(commit, LEDGER_SOON);
        return ANSWER_LATER;
    }
    if (purge_is_needed(call->database->store, owner)) {
        purge_add_step(&call->database->deferred, owner);
        *awaited = commit_need(commit, LEDGER_NOW);
        return ANSWER_LATER;
    }
    capacities_drop_owner(&call->engine->capacities, owner);
    /* A query that fails finds nothing. */
    struct error err;
    if (!store_check(call->database->store, &err))
        return call_fail(call, "STORE", "%s", err.text);
    events_announce(call->database->events, "owner", "the jobs and history of %s were purged",
                    owners_name(call->owners, owner));
    owners_forget(call->owners, owner);
    return call_ok(call);
}

enum answer cmd_owner_adopt(struct call *call)
{
    return with_owner(call, adopt);
}

enum answer cmd_owner_purge(struct call *call)
{
    return with_owner(call, purge);
}
