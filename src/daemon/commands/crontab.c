/* Commands behind crontab(1). The table stays a file in the spool, which is then read like any
 * other. */
#include <inttypes.h>

#include "config/spool.h"
#include "daemon/commands/commands.h"
#include "daemon/common/owners.h"
#include "daemon/common/sources.h"
#include "daemon/reload/reload.h"
#include "daemon/server/server.h"
#include "sys/places.h"

/* Each change syncs files, so a user gets only so many. */
#define CHANGE_INTERVAL_MS 50

struct table_check {
    struct usage *usage;
    char *user;
    struct jobfile_options options;
    struct jobfile_reader *reader;
    struct jobfile file;
};

static bool spool_is_ours(struct call *call)
{
    if (call->daemon->is_root && call->daemon->settings.system_crontabs)
        return true;
    call_fail(call, "DISABLED",
              "this aecrond does not run users' crontabs; root can set "
              "\"system_crontabs: true\" in its settings");
    return false;
}

static const char *user_of(struct call *call)
{
    return owners_name(call->daemon, call->owner);
}

static enum answer fail_on_spool(struct call *call, const struct error *err)
{
    if (errno == ENOENT)
        return call_fail(call, "NOTFOUND", "no crontab for %s", user_of(call));
    return call_fail(call, "STORE", "%s", err->text);
}

enum answer cmd_crontab_get(struct call *call)
{
    struct buf content = {0};
    struct error err;

    if (!spool_is_ours(call))
        return ANSWER_GIVEN;
    if (spool_read(user_of(call), &content, &err))
        resp_bulk(call->out, buf_str(&content), content.len);
    else
        fail_on_spool(call, &err);
    buf_destroy(&content);
    return ANSWER_GIVEN;
}

void cmd_crontab_forget(struct client *client)
{
    struct table_check *check = client->table_check;

    if (!check)
        return;
    check->usage->table_in_check = false;
    jobfile_reader_free(check->reader);
    jobfile_destroy(&check->file);
    free(check->user);
    free(check);
    client->table_check = NULL;
}

/* False until the whole table has been read. Its jobs can take far more memory than its text, so
 * one user's tables take turns. */
static bool check_some(struct call *call)
{
    struct table_check *check = call->client->table_check;
    struct usage *usage = owners_usage(call->daemon, call->client->owner);

    if (!check) {
        if (usage->table_in_check)
            return false;
        usage->table_in_check = true;
        check = call->client->table_check = mem_zalloc(sizeof(*check));
        check->usage = usage;
        check->user = mem_strdup(user_of(call));
        check->options =
            reload_file_options(call->daemon, FORMAT_CRONTAB, call->owner, check->user);
        check->options.path = "crontab";
        check->reader =
            jobfile_reader_new(&check->options, call->args[0], call->sizes[0], &check->file);
    }
    while (jobfile_reader_step(check->reader)) {
        if (aeSliceIsOver(call->daemon->loop))
            return false;
    }
    return true;
}

/* Gives false after answering. */
static bool judge_table(struct call *call, const struct jobfile *file)
{
    struct daemon *daemon = call->daemon;
    int64_t others = gates_account(&daemon->engine, call->owner)->jobs;
    char *errors = problems_error_lines(&file->problems);
    const struct source *source;

    for (uint32_t id = 0; (source = sources_next(daemon, &id));)
        others -= source->owner == call->owner ? source->jobs : 0;
    bool fits = call->owner == OWNER_ADMIN ||
                others + (int64_t)file->count <= daemon->settings.users.max_jobs;
    bool ok = !errors && fits;
    if (errors)
        call_fail(call, "INVALID", "%s", errors);
    else if (!fits)
        call_fail(call, "LIMIT", "a user may have at most %" PRId64 " jobs in all",
                  daemon->settings.users.max_jobs);
    free(errors);
    return ok;
}

/* Gives false after answering. */
static bool write_table(struct call *call, bool install)
{
    char *backups = daemon_path(call->daemon, PLACES_OLD_CRONTABS);
    struct error err;
    bool ok = install ? spool_install(user_of(call), call->owner, call->args[0], call->sizes[0],
                                      backups, &err)
                      : spool_remove(user_of(call), backups, &err);

    if (!ok && install)
        call_fail(call, "STORE", "%s", err.text);
    else if (!ok)
        fail_on_spool(call, &err);
    free(backups);
    return ok;
}

static enum answer change_table(struct call *call, bool install)
{
    struct daemon *daemon = call->daemon;
    struct client *client = call->client;
    struct mono now = aeMonoNow(daemon->loop),
                *changed = &owners_usage(daemon, call->owner)->table_changed;

    if (client->ticket)
        return reload_report(daemon, RELOAD_TABLES, client->ticket) ? call_ok(call) : ANSWER_LATER;
    if (!spool_is_ours(call))
        return ANSWER_GIVEN;
    if (call->owner != OWNER_ADMIN && !owners_has_account(daemon, call->owner))
        return call_fail(call, "NOTFOUND", "user %s has no account on this host", user_of(call));
    if (install && call->sizes[0] > SPOOL_MAX_BYTES)
        return call_fail(call, "LIMIT", "a crontab may have at most %d bytes", SPOOL_MAX_BYTES);
    if ((call->owner != OWNER_ADMIN && now.ms - changed->ms < CHANGE_INTERVAL_MS) ||
        (install && !check_some(call))) {
        server_wake_within(daemon, 1);
        return ANSWER_LATER;
    }
    *changed = now;
    bool ok =
        (!install || judge_table(call, &client->table_check->file)) && write_table(call, install);
    cmd_crontab_forget(client);
    if (ok)
        client->ticket = reload_request(daemon, RELOAD_TABLES);
    return ok ? ANSWER_LATER : ANSWER_GIVEN;
}

enum answer cmd_crontab_set(struct call *call)
{
    return change_table(call, true);
}

enum answer cmd_crontab_del(struct call *call)
{
    return change_table(call, false);
}
