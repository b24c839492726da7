#include "daemon/server/target.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/common/catalog.h"
#include "daemon/server/permission.h"
#include "job/value.h"
#include "store/history.h"

bool target_is_word(const struct request *request, size_t index)
{
    return strlen(request->words[index]) == request->sizes[index];
}

/* Would a rule of `access` at any level let the caller know of this job of the admin's? */
static bool is_known_by_rule(const struct call *call)
{
    struct viewer viewer = viewer_of(call->owners, call->client->owner, ACCESS_HEALTH);

    return viewer.rules && viewer_sees_past_job(&viewer, call->database, OWNER_ADMIN, call->name);
}

/* Does a user's bare name stand for a job of the admin's? The user's own jobs come first. */
static bool means_admins_job(const struct call *call)
{
    return call->command->access != ACCESS_NONE && is_known_by_rule(call) &&
           !database_recall_job(call->database, call->owner, call->name) &&
           database_recall_job(call->database, OWNER_ADMIN, call->name);
}

/* A job that the rules do not cover gets the same answer whether or not it exists. */
static enum verdict check_access(struct call *call)
{
    static const char *const verbs[] = {[ACCESS_NONE] = "change",
                                        [ACCESS_HEALTH] = "see the health of",
                                        [ACCESS_READ] = "read",
                                        [ACCESS_OPERATE] = "operate"};

    if (!viewer_is_guest_of(&call->viewer, call->owner) ||
        call_sees_job(call, call->owner, call->name))
        return VERDICT_PASS;
    return REFUSE(call, "NOPERM", "no rule of the setting access allows you to %s root's \"%s\"",
                  verbs[call->command->access], call->name);
}

/* With no rule for it, a command is refused as if it had named any other user. */
static bool may_name_admin(const struct call *call, const char *user)
{
    return call->command->access != ACCESS_NONE &&
           viewer_of(call->owners, call->client->owner, ACCESS_HEALTH).rules &&
           (strcmp(user, owners_name(call->owners, OWNER_ADMIN)) == 0 || strcmp(user, "0") == 0);
}

/* A user learns nothing of other users, not even whether they exist. */
static enum verdict find_owner(struct dispatch *dispatch, const char *user)
{
    struct call *call = &dispatch->call;
    uint32_t caller = call->client->owner;
    struct error ignored;
    int64_t uid;

    if (may_name_admin(call, user)) {
        call->owner = OWNER_ADMIN;
        return VERDICT_PASS;
    }
    if (caller != OWNER_ADMIN) {
        bool self = strcmp(user, owners_name(call->owners, caller)) == 0 ||
                    (number_parse(user, 0, UINT32_MAX, &uid, &ignored) && uid == caller);
        return self ? VERDICT_PASS : REFUSE(call, "NOPERM", "only root may name another user");
    }
    enum lookup lookup =
        lookups_find_owner(dispatch->dispatcher->lookups, call->owners, user, &call->owner);
    if (lookup == LOOKUP_UNKNOWN)
        return REFUSE(call, "NOTFOUND", "this daemon knows no user \"%.60s\"", user);
    if (lookup == LOOKUP_PENDING)
        return VERDICT_LATER;
    const char *successor = owners_successor(call->owners, call->owner);
    if (successor && strcmp(user, successor) == 0)
        return REFUSE(call, "EXISTS", "the uid of %s still has the jobs of %s; see aectl health",
                      user, owners_name(call->owners, call->owner));
    return VERDICT_PASS;
}

static enum verdict find_job(struct dispatch *dispatch, const char *reference)
{
    struct call *call = &dispatch->call;
    const char *slash = strchr(reference, '/');
    enum command_target target = call->command->target;
    struct error err;

    call->name = slash ? slash + 1 : reference;
    if (!value_check_name(call->name, &err))
        return REFUSE(call, "INVALID", "%s", err.text);
    if (slash) {
        char *user = mem_copy(reference, (size_t)(slash - reference));
        enum verdict verdict = find_owner(dispatch, user);
        free(user);
        if (verdict != VERDICT_PASS)
            return verdict;
    } else if (means_admins_job(call)) {
        call->owner = OWNER_ADMIN;
    }
    if (check_access(call) != VERDICT_PASS)
        return VERDICT_REFUSED;
    if (target == TARGET_NAME)
        return VERDICT_PASS;
    call->entry = target == TARGET_JOB
                      ? catalog_find(call->engine, call->owner, call->name)
                      : database_recall_job(call->database, call->owner, call->name);
    if (!call->entry)
        call_no_such_job(call);
    return call->entry ? VERDICT_PASS : VERDICT_REFUSED;
}

static bool keep_row(void *context, const struct row *row, const char *job_name)
{
    struct dispatch *dispatch = context;
    struct call *call = &dispatch->call;

    call->row = *row;
    snprintf(dispatch->name.text, sizeof(dispatch->name.text), "%s", job_name);
    call->name = dispatch->name.text;
    if (row->reason) {
        error_format(&dispatch->reason, 0, "%s", row->reason);
        call->row.reason = dispatch->reason.text;
    }
    return true;
}

static enum verdict find_run(struct dispatch *dispatch, const char *text)
{
    struct call *call = &dispatch->call;
    struct error err;
    int64_t id;

    if (!number_parse(text, 1, INT64_MAX / 8192, &id, &err))
        return REFUSE(call, "INVALID", "\"%.60s\" is not the id of a run", text);
    if (!history_find(call->database->store, id, keep_row, dispatch) ||
        !call_sees_job(call, call->row.owner, call->name))
        return REFUSE(call, "NOTFOUND", "there is no run %" PRId64 " in the history", id);
    call->owner = call->row.owner;
    call->entry = registry_find(&call->engine->jobs, call->owner, call->name);
    return VERDICT_PASS;
}

static enum verdict find_target(struct dispatch *dispatch)
{
    struct call *call = &dispatch->call;
    enum command_target target = call->command->target;

    if (target == TARGET_DAEMON && call->client->owner != OWNER_ADMIN)
        return REFUSE(call, "NOPERM", "only root may do that");
    if (target == TARGET_DAEMON || target == TARGET_CALLER)
        return VERDICT_PASS;
    if (!target_is_word(dispatch->request, 1))
        return REFUSE(call, "INVALID", "a name cannot hold a NUL byte");
    const char *word = *call->args++;
    call->sizes++;
    call->count--;
    if (target == TARGET_OWNER)
        return *word ? find_owner(dispatch, word) : VERDICT_PASS;
    return target == TARGET_RUN ? find_run(dispatch, word) : find_job(dispatch, word);
}

/* A new job is judged by its definition, in changes_add(). The lists say who may have jobs, and so
 * have no bearing on the admin's. */
static enum verdict check_allowed(struct call *call, enum command_id id)
{
    const struct command *command = call->command;
    bool defines = (command->target == TARGET_NAME && id != COMMAND_LOCK_SET) ||
                   id == COMMAND_AT_ADD || id == COMMAND_AT_COMMIT;
    struct refusal refusal;

    if ((command->flags & (COMMAND_OFFLINE | COMMAND_STOPS)) || command->target == TARGET_CALLER ||
        defines || call->owner == OWNER_ADMIN ||
        permission_check(call->owners, call->client->owner,
                         call->entry ? entry_def(call->entry) : NULL, &refusal))
        return VERDICT_PASS;
    call_refuse(call, &refusal);
    return VERDICT_REFUSED;
}

enum verdict target_check(struct dispatch *dispatch, enum command_id id)
{
    struct call *call = &dispatch->call;

    call->viewer = viewer_of(call->owners, call->client->owner, call->command->access);
    enum verdict verdict = find_target(dispatch);
    return verdict == VERDICT_PASS ? check_allowed(call, id) : verdict;
}

enum lookup dispatch_look_up_user(const struct call *exec, const struct queued_request *queued)
{
    enum command_target target = commands[queued->id].target;
    uint32_t owner;

    if (exec->client->owner != OWNER_ADMIN || target == TARGET_DAEMON || target == TARGET_CALLER)
        return LOOKUP_DONE;
    const char *word = queued->request.words[1];
    size_t size = strcspn(word, "/");
    if (size == 0 || (target != TARGET_OWNER && !word[size]))
        return LOOKUP_DONE;
    char *user = mem_copy(word, size);
    enum lookup lookup = lookups_find_owner(exec->dispatcher->lookups, exec->owners, user, &owner);
    free(user);
    return lookup;
}
