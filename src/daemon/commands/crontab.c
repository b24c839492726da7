/* Commands behind crontab(1). The crontab stays a file in the spool, which a helper reads and
 * writes, and a reload pass then takes like any other. Requests about one user's crontab take
 * turns: its jobs can take far more memory than its text, and each request has a helper of its own.
 */
#include <unistd.h>

#include "config/spool.h"
#include "daemon/commands/commands.h"
#include "daemon/reload/reload.h"
#include "sys/places.h"

/* Each change syncs files, so a user gets only so many. */
#define CHANGE_INTERVAL_MS 50

#define TURN_POLL_MS 5

struct crontab_work {
    enum file_record_kind kind;
    struct holdings *holdings;
    const struct events *events;
    char *user;

    /* While a new crontab is being checked: */
    struct jobfile_options options;
    struct jobfile_reader *reader;
    struct jobfile parsed;

    struct file_task *task; /* after that */
};

static void end_check(struct crontab_work *work)
{
    if (work->reader)
        jobfile_reader_free(work->reader);
    work->reader = NULL;
    jobfile_destroy(&work->parsed);
    work->parsed = (struct jobfile){0};
}

/* If the client leaves, the helper still finishes, and the user's turn lasts until it has. */
static void release_work(void *data)
{
    struct crontab_work *work = data;

    end_check(work);
    if (work->task)
        file_task_abandon(work->task, &work->holdings->crontab_in_check);
    else
        work->holdings->crontab_in_check = false;
    free(work->user);
    free(work);
}

/* Gives false after answering. */
static bool check_request(struct call *call, enum file_record_kind kind)
{
    if (geteuid() != 0 || !call->parts->settings->system_crontabs)
        call_fail(call, "DISABLED",
                  "this aecrond does not run users' crontabs; root can set "
                  "\"system_crontabs: true\" in its settings");
    else if (kind == ASK_CRONTAB_INSTALL && call->owner != OWNER_ADMIN &&
             !owners_has_account(call->owners, call->owner))
        call_fail(call, "NOTFOUND", "user %s has no account on this host, or the look-up failed",
                  owners_name(call->owners, call->owner));
    else if (kind == ASK_CRONTAB_INSTALL && call->sizes[0] > SPOOL_MAX_BYTES)
        call_fail(call, "LIMIT", "a crontab may have at most %d bytes", SPOOL_MAX_BYTES);
    else
        return true;
    return false;
}

/* NULL if it is not this request's turn. */
static struct crontab_work *begin_work(struct call *call, enum file_record_kind kind)
{
    struct holdings *holdings = owners_holdings(call->owners, call->owner);
    struct mono now = aeMonoNow(call->engine->loop);
    bool is_limited = kind != ASK_CRONTAB_READ && call->owner != OWNER_ADMIN;

    if (holdings->crontab_in_check ||
        (is_limited && now.ms - holdings->crontab_changed.ms < CHANGE_INTERVAL_MS))
        return NULL;
    holdings->crontab_in_check = true;
    if (is_limited)
        holdings->crontab_changed = now;

    struct crontab_work *work = mem_zalloc(sizeof(*work));
    *work = (struct crontab_work){.kind = kind,
                                  .holdings = holdings,
                                  .events = call->database->events,
                                  .user = mem_strdup(owners_name(call->owners, call->owner))};
    if (kind == ASK_CRONTAB_INSTALL) {
        work->options = reload_crontab_options(call->parts->live->reload, call->owner, work->user);
        work->options.path = "crontab";
        work->reader =
            jobfile_reader_new(&work->options, call->args[0], call->sizes[0], &work->parsed);
    }
    call->client->continuation.work = (struct attachment){work, release_work};
    return work;
}

static int64_t count_installed_jobs(const struct call *call)
{
    const struct source *source;
    int64_t jobs = 0;

    for (uint32_t id = 0; (source = sources_next(call->parts->sources, &id));) {
        if (source->owner == call->owner && source->system && source->format == FORMAT_CRONTAB)
            jobs += source->jobs;
    }
    return jobs;
}

/* Gives false after answering. */
static bool judge_crontab(struct call *call, const struct jobfile *parsed)
{
    struct quota_request request = {
        .owner = call->owner,
        .max_user_jobs = call->parts->settings->users.max_jobs,
        .growth.jobs = (int64_t)parsed->count - count_installed_jobs(call),
    };
    char *errors = problems_error_lines(&parsed->problems);
    struct error err;
    bool ok = !errors && quota_check(call->engine, &request, &err);

    if (!ok)
        call_fail(call, errors ? "INVALID" : "LIMIT", "%s", errors ? errors : err.text);
    free(errors);
    return ok;
}

static void on_task_over(void *context)
{
    const struct crontab_work *work = context;

    events_raise_bare(work->events, EVENT_PROGRESS);
}

static void start_helper(struct call *call, struct crontab_work *work)
{
    struct file_record request = {work->kind, .uid = call->owner, .name = work->user};
    char *backups = database_path(call->database, PLACES_OLD_CRONTABS);

    if (work->kind == ASK_CRONTAB_INSTALL) {
        request.data = call->args[0];
        request.size = call->sizes[0];
    }
    end_check(work);
    work->task = file_task_start(call->parts->live->file_tasks, -1, on_task_over, work);
    file_task_ask(work->task, &(struct file_record){ASK_BACKUPS, .name = backups});
    file_task_ask(work->task, &request);
    file_task_end_request(work->task);
    free(backups);
}

/* A change is confirmed only when a reload pass has taken it. */
static enum answer take_result(struct call *call, struct crontab_work *work,
                               const struct file_record *result)
{
    struct continuation *continuation = &call->client->continuation;

    if (result->error == ENOENT && work->kind != ASK_CRONTAB_INSTALL)
        call_fail(call, "NOTFOUND", "no crontab for %s", work->user);
    else if (result->error)
        call_fail(call, "STORE", "%s", result->data);
    else if (work->kind == ASK_CRONTAB_READ)
        resp_bulk(call->out, result->data, result->size);
    else
        continuation->ticket = reload_request(call->parts->live->reload, RELOAD_CRONTABS);
    file_task_free(work->task);
    work->task = NULL;
    attachment_release(&continuation->work);
    return continuation->ticket ? ANSWER_LATER : ANSWER_GIVEN;
}

static enum answer serve(struct call *call, enum file_record_kind kind)
{
    int64_t ticket = call->client->continuation.ticket;
    struct crontab_work *work = call->client->continuation.work.data;
    struct file_record result;

    if (ticket)
        return reload_report(call->parts->live->reload, RELOAD_CRONTABS, ticket) ? call_ok(call)
                                                                                 : ANSWER_LATER;
    if (!work && !check_request(call, kind))
        return ANSWER_GIVEN;
    if (!work && !(work = begin_work(call, kind)))
        return call_retry_in(call, TURN_POLL_MS);
    while (work->reader && jobfile_reader_step(work->reader)) {
        if (aeSliceIsOver(call->engine->loop))
            return call_retry_in(call, 1);
    }
    if (work->reader && !judge_crontab(call, &work->parsed))
        return ANSWER_GIVEN;
    if (!work->task)
        start_helper(call, work);
    return file_task_next(work->task, &result) ? take_result(call, work, &result) : ANSWER_LATER;
}

enum answer cmd_crontab_get(struct call *call)
{
    return serve(call, ASK_CRONTAB_READ);
}

enum answer cmd_crontab_set(struct call *call)
{
    return serve(call, ASK_CRONTAB_INSTALL);
}

enum answer cmd_crontab_del(struct call *call)
{
    return serve(call, ASK_CRONTAB_REMOVE);
}
