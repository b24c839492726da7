#include "unit/notifications/rig.h"

#include <ftw.h>
#include <stdio.h>

#include "ae/simulated.h"
#include "daemon/reload/reload.h"
#include "engine/jobs.h"
#include "support/settings.h"

#define ANY_RUN_FILE 99

struct rig rig;

struct process *launcher_run(struct launcher *launcher, const struct run_request *request,
                             process_ended *ended, void *context)
{
    struct process *process = mem_zalloc(sizeof(*process));

    (void)launcher;
    *process = (struct process){.request = *request, .ended = ended, .context = context};
    list_append(&rig.processes, &process->link);
    return process;
}

void launcher_stop(struct process *process)
{
    (void)process;
    rig.stops++;
}

void launcher_forget(struct process *process)
{
    list_remove(&rig.processes, &process->link);
    free(process);
}

int launcher_file(const struct process *process)
{
    (void)process;
    return ANY_RUN_FILE;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
void runfile_read_output(int fd, int64_t *offset, size_t limit, struct buf *out)
{
    ck_assert_int_eq(fd, ANY_RUN_FILE);
    if (rig.output && (size_t)*offset < strlen(rig.output))
        buf_add(out, rig.output + *offset, strnlen(rig.output + *offset, limit));
}

int64_t commit_need(struct commit *commit, enum ledger_need need)
{
    (void)commit;
    rig.need = MAX(rig.need, need);
    return rig.commits_begun + 1;
}

const char *commit_failure(const struct commit *commit)
{
    (void)commit;
    return rig.commit_failure;
}

const char *reload_errors(const struct reload *reload)
{
    (void)reload;
    return rig.reload_errors;
}

const char *cron_probe_cron(struct cron_probe *probe)
{
    (void)probe;
    return rig.other_cron;
}

const char *cron_probe_anacron(struct cron_probe *probe)
{
    (void)probe;
    return NULL;
}

static void count_event(void *context, const struct event *event)
{
    (void)context;
    rig.raised[event->kind]++;
}

static void open_database(const char *name)
{
    char *path = mem_printf("%s/%s", rig.directory, name);
    struct error err;
    bool damaged;

    rig.database.store = store_open(path, STORE_READ_WRITE, &damaged, &err);
    ck_assert_msg(rig.database.store, "%s", err.text);
    free(path);
}

static void make_modules(void)
{
    rig.owners = owners_new(&rig.database.deferred, &rig.events);
    owners_learn(rig.owners, ALICE, "alice");
    owners_learn(rig.owners, BOB, "bob");
    rig.sources = sources_new(&rig.database.deferred, &rig.events);
    rig.delivery = delivery_new(&(struct delivery_parts){.engine = &rig.engine,
                                                         .settings = &rig.settings,
                                                         .events = &rig.events,
                                                         .owners = rig.owners,
                                                         .database = &rig.database});
    rig.alerter = alerter_new(&(struct alerter_parts){.engine = &rig.engine,
                                                      .settings = &rig.settings,
                                                      .events = &rig.events,
                                                      .owners = rig.owners,
                                                      .sources = rig.sources,
                                                      .delivery = rig.delivery});
    rig.cluster = cluster_new(&(struct cluster_parts){.engine = &rig.engine,
                                                      .settings = &rig.settings,
                                                      .events = &rig.events,
                                                      .notices = &rig.notices});
    rig.metrics = metrics_new(&(struct metrics_parts){.health = {.engine = &rig.engine,
                                                                 .settings = &rig.settings,
                                                                 .notices = &rig.notices,
                                                                 .owners = rig.owners,
                                                                 .delivery = rig.delivery,
                                                                 .sources = rig.sources},
                                                      .events = &rig.events,
                                                      .owners = rig.owners,
                                                      .database = &rig.database,
                                                      .cluster = rig.cluster,
                                                      .started = {RIG_START_MS}});
}

static void before_sleep(aeEventLoop *loop, void *data)
{
    (void)loop, (void)data;
    delivery_work(rig.delivery);
}

/* The engine is never started, so it never calls its host. */
static void start(void)
{
    static const struct engine_host no_host;

    rig.loop = aeCreateSimulatedLoop((struct wall){RIG_START_MS});
    aeSetBeforeSleepProc(rig.loop, before_sleep, NULL);
    engine_init(&rig.engine, rig.loop, rig.zones, 1, &no_host, NULL);
    settings_init(&rig.settings);
    rig.notices = (struct notices){.events = &rig.events};
    rig.database.engine = &rig.engine;
    events_subscribe(&rig.events, ~0U, count_event, NULL);
    make_modules();
    delivery_load(rig.delivery);
}

static void stop(void)
{
    metrics_free(rig.metrics);
    cluster_free(rig.cluster);
    alerter_free(rig.alerter);
    delivery_free(rig.delivery);
    ck_assert_uint_eq(rig.processes.count, 0);
    sources_free(rig.sources);
    owners_free(rig.owners);
    batch_destroy(&rig.database.deferred);
    batch_destroy(&rig.in_flight);
    notices_destroy(&rig.notices);
    events_destroy(&rig.events);
    settings_destroy(&rig.settings);
    engine_destroy(&rig.engine);
    aeDeleteEventLoop(rig.loop);
}

static void set_up(void)
{
    setenv("TZ", "UTC", 1);
    rig = (struct rig){.directory = "/tmp/aecron-notifications-XXXXXX", .zones = zones_new()};
    ck_assert_ptr_nonnull(mkdtemp(rig.directory));
    open_database("first.db");
    start();
}

static int remove_path(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void tear_down(void)
{
    stop();
    store_close(rig.database.store);
    zones_free(rig.zones);
    nftw(rig.directory, remove_path, 1, FTW_DEPTH | FTW_PHYS);
}

TCase *rig_case(Suite *suite, const char *name)
{
    TCase *tcase = suite_case(suite, name);

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    return tcase;
}

void rig_crash(void)
{
    stop();
    start();
    rig_pass(0);
}

void rig_replace_database(void)
{
    store_close(rig.database.store);
    open_database("second.db");
    events_raise_bare(&rig.events, EVENT_NEW_DATABASE);
}

void rig_read_settings(const char *yaml)
{
    struct problems problems = {0};

    settings_destroy(&rig.settings);
    settings_init(&rig.settings);
    ck_assert(
        settings_read(&rig.settings, "aecrond.yaml", yaml, strlen(yaml), rig.zones, &problems));
    problems_destroy(&problems);
}

struct entry *rig_job(uint32_t owner, const char *name, const char *keys)
{
    char *text = mem_printf("command=backup --all; schedule=@daily; %s", keys);
    struct draft draft = {0};
    struct error err;

    for (char *rest = text; rest;) {
        char *value = strsep(&rest, ";");
        const char *key = strsep(&value, "=");
        if (value)
            ck_assert_msg(draft_add_key(&draft, key + strspn(key, " "), value, strlen(value), &err),
                          "%s", err.text);
    }
    struct entry *entry =
        jobs_put(&rig.engine, owner, named_def_new(name, draft_def(&draft)), (struct origin){0});
    draft_destroy(&draft);
    free(text);
    return entry;
}

void rig_pass(int64_t ms)
{
    aeSimulateRun(rig.loop, ms);
    delivery_work(rig.delivery);
}

void rig_begin_commit(void)
{
    batch_append(&rig.in_flight, &rig.database.deferred);
    batch_clear(&rig.database.deferred);
    rig.commits_begun++;
    rig.need = LEDGER_NOTHING;
    rig_pass(0);
}

/* The content of a commit that fails goes into the next. */
void rig_end_commit(const char *failure)
{
    struct error err;

    if (!failure) {
        store_apply(rig.database.store, &rig.in_flight);
        ck_assert_msg(store_commit(rig.database.store, &err), "%s", err.text);
        batch_clear(&rig.in_flight);
    }
    events_raise(
        &rig.events,
        &(struct event){.kind = EVENT_COMMIT, .number = rig.commits_begun, .text = failure});
    rig_pass(0);
}

void rig_commit(void)
{
    rig_begin_commit();
    rig_end_commit(NULL);
}

struct process *rig_attempt(size_t index)
{
    LIST_EACH (process, &rig.processes, struct process, link) {
        if (index-- == 0)
            return process;
    }
    ck_abort_msg("only %zu attempts are under way", rig.processes.count);
    abort();
}

void rig_end_attempt(struct process *process, struct run_status status)
{
    process->ended(process->context, &status);
    rig_pass(0);
}

void rig_exit(int exit_code)
{
    rig_end_attempt(
        rig_attempt(0),
        (struct run_status){.phase = PHASE_ENDED, .end_cause = END_EXITED, .exit_code = exit_code});
}

void rig_raise(const struct entry *entry, struct event event)
{
    struct view view;

    engine_view(&rig.engine, entry, &view);
    event.entry = entry;
    event.job = &view.job;
    event.run_file = ANY_RUN_FILE;
    events_raise(&rig.events, &event);
}

struct row rig_row(const struct entry *entry, enum result result)
{
    bool started = !result_is_idle(result), ended = started && !result_is_open(result);

    return (struct row){.id = 7,
                        .job_id = entry->id,
                        .owner = entry->owner,
                        .result = result,
                        .attempt = 1,
                        .count = 1,
                        .slot = {RIG_START_MS},
                        .due = {RIG_START_MS},
                        .started = {started ? RIG_START_MS : 0},
                        .finished = {ended ? RIG_START_MS + 2 * SECOND_MS : 0},
                        .duration_ms = ended ? 2 * SECOND_MS : 0,
                        .reason = started ? NULL : "the host was off",
                        .exit_code = result == RESULT_FAILED ? 3 : 0,
                        .output_bytes = rig.output ? (int64_t)strlen(rig.output) : 0};
}
