#include "unit/core/rig.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "ae/simulated.h"
#include "daemon/common/catalog.h"
#include "daemon/persist/restore.h"

struct core_rig rig;

static const struct writer_host *writer_host;

/* These take the place of store/writer.c. */

struct writer *writer_new(aeEventLoop *loop, const char *state_dir, const struct writer_host *host,
                          void *context)
{
    (void)loop, (void)state_dir;
    writer_host = host;
    return context;
}

void writer_free(struct writer *writer)
{
    (void)writer;
}

void writer_finish(struct writer *writer)
{
    (void)writer;
    ck_assert(!rig.has_commit && !rig.has_stamp);
}

void writer_commit(struct writer *writer, struct batch *taken, const struct stamp *stamp)
{
    (void)writer, (void)stamp;
    ck_assert_msg(!rig.has_commit, "two commits are in flight");
    batch_clear(&rig.batch);
    batch_append(&rig.batch, taken);
    batch_clear(taken);
    rig.has_commit = true;
    rig.commits++;
}

void writer_stamp(struct writer *writer, const struct stamp *stamp)
{
    (void)writer;
    ck_assert_msg(!rig.has_stamp, "two stamps are in flight");
    rig.has_stamp = true;
    rig.stamp = *stamp;
}

void writer_remove(struct writer *writer, const char *path)
{
    (void)writer;
    ck_assert_int_eq(unlink(path), 0);
    rig.removals++;
}

void rig_write_commit(void)
{
    struct error err;

    ck_assert(rig.has_commit);
    store_release(rig.database.store);
    store_apply(rig.database.store, &rig.batch);
    ck_assert_msg(store_commit(rig.database.store, &err), "%s", err.text);
}

void rig_end_commit(const char *failure)
{
    ck_assert(rig.has_commit);
    if (!failure)
        rig_write_commit();
    rig.has_commit = false;
    writer_host->committed(&rig.process, failure, false);
}

void rig_end_stamp(const char *failure)
{
    ck_assert(rig.has_stamp);
    rig.has_stamp = false;
    writer_host->stamped(&rig.process, failure);
}

static void note_presence(void *context, const struct saved_job *job)
{
    *(bool *)context = !job->gone;
}

bool rig_database_has(const char *name)
{
    bool present = false;

    state_find_job(rig.database.store, OWNER_ADMIN, name, note_presence, &present);
    store_release(rig.database.store);
    return present;
}

struct entry *rig_add(const char *name, const char *every)
{
    struct draft draft = {0};
    struct refusal refusal;

    draft_put(&draft, every ? FIELD_EVERY : FIELD_SCHEDULE, every ? every : "@manual");
    draft_put(&draft, FIELD_COMMAND, "true");
    draft_put(&draft, FIELD_OVERLAP, "allow");
    struct candidate job = {OWNER_ADMIN, named_def_new(name, draft_def(&draft))};
    draft_destroy(&draft);
    ck_assert(changes_add(rig.changes, OWNER_ADMIN, &job, 1, true, &refusal));
    return catalog_find(&rig.engine, OWNER_ADMIN, name);
}

void rig_run(int64_t ms)
{
    aeSimulateRun(rig.loop, ms);
    commit_work(rig.commit);
}

static void ignore_run(void *context, struct run *run)
{
    (void)context, (void)run;
}

static void count_start(void *context, struct run *run)
{
    (void)context, (void)run;
    rig.starts++;
}

static void before_sleep(aeEventLoop *loop, void *data)
{
    (void)loop, (void)data;
    commit_work(rig.commit);
}

static void set_up(void)
{
    static const struct engine_host host = {
        .prepare = ignore_run, .start = count_start, .call_off = ignore_run, .stop = ignore_run};
    struct error err;

    rig = (struct core_rig){.directory = "/tmp/aecron-core-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(rig.directory));
    rig.loop = aeCreateSimulatedLoop((struct wall){INT64_C(1900000000000)});
    settings_init(&rig.settings);
    engine_init(&rig.engine, rig.loop, zones_new(), 0, &host, NULL);
    engine_configure(&rig.engine, "", (struct engine_limits){.max_runs = 100});
    rig.notices.events = &rig.events;
    rig.database = (struct database){.state_dir = rig.directory,
                                     .engine = &rig.engine,
                                     .events = &rig.events,
                                     .notices = &rig.notices};
    state_lock_init(&rig.lock, rig.directory);
    store_process_init(&rig.process, rig.loop, rig.directory, NULL);
    cover_init(&rig.cover, &rig.database, &rig.process, &rig.lock);
    rig.persist = (struct commit_parts){&rig.database, &rig.process, &rig.lock, &rig.cover};
    rig.commit = commit_new(&rig.persist);
    rig.owners = owners_new(&rig.database.deferred, &rig.events);
    rig.sources = sources_new(&rig.database.deferred, &rig.events);
    rig.changes =
        changes_new(&(struct changes_parts){&rig.engine, &rig.settings, &rig.events, rig.owners,
                                            rig.sources, &rig.database, rig.commit});
    ck_assert_msg(state_lock_take(&rig.lock, &err) && database_open(&rig.database, false, &err),
                  "%s", err.text);
    restore_begin(&rig.database, true);
    /* A new state counts its events on from the clock, and small ids are easier to check. */
    rig.database.state.last_event = 0;
    engine_start(&rig.engine, false);
    commit_at_once(rig.commit);
    ck_assert_ptr_null(commit_failure(rig.commit));
    aeSetBeforeSleepProc(rig.loop, before_sleep, NULL);
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void tear_down(void)
{
    struct zones *zones = rig.engine.zones;

    events_destroy(&rig.events);
    changes_free(rig.changes);
    sources_free(rig.sources);
    owners_free(rig.owners);
    database_destroy(&rig.database);
    commit_free(rig.commit);
    state_lock_destroy(&rig.lock);
    notices_destroy(&rig.notices);
    engine_destroy(&rig.engine);
    zones_free(zones);
    settings_destroy(&rig.settings);
    aeDeleteEventLoop(rig.loop);
    batch_destroy(&rig.batch);
    nftw(rig.directory, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

TCase *rig_case(Suite *suite, const char *name)
{
    TCase *tcase = suite_case(suite, name);

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    return tcase;
}

void suite_fill(Suite *suite)
{
    add_commit_tests(suite);
    add_backlog_tests(suite);
    add_output_tests(suite);
    add_promise_tests(suite);
}
