#include "daemon/inspect.h"

#include <fcntl.h>
#include <unistd.h>

#include "daemon/commands/commands.h"
#include "daemon/exec/orphans.h"
#include "daemon/host.h"
#include "daemon/persist/restore.h"
#include "daemon/reload/settings_file.h"
#include "daemon/server/server.h"
#include "engine/recovery.h"
#include "store/history.h"
#include "sys/unix.h"

struct inspection {
    struct settings settings;
    struct engine engine;
    struct events events;
    struct database database;
    struct owners *owners;
    struct sources *sources;
    struct run_files run_files;
    struct orphans *orphans;
};

static bool note_start(void *context, struct entry *entry, const struct row *row)
{
    struct inspection *inspection = context;

    return orphans_has_started(inspection->orphans, row->id) &&
           recovery_started(&inspection->engine, entry, row);
}

static void find_result(void *context, const struct entry *entry, struct wall from,
                        struct wall until, struct slot_result *found)
{
    struct inspection *inspection = context;

    history_find_result(inspection->database.store, entry->id, inspection->engine.marks.era, from,
                        until, found);
}

static bool load(struct inspection *inspection, struct error *err)
{
    struct database *database = &inspection->database;
    struct engine *engine = &inspection->engine;

    if (!database_open_to_inspect(database, err) ||
        !settings_file_load_stored(&inspection->settings, database->store, engine->zones, err))
        return false;
    restore_begin(database, inspection->run_files.identity.inode != 0);
    host_configure(engine, &inspection->settings, INT64_MAX);
    inspection->orphans = orphans_find(&inspection->run_files, engine->unrecorded_until.ms);
    owners_load(inspection->owners, database->store);
    restore_jobs(database, inspection->sources);
    restore_open_runs(database, note_start, inspection);
    return store_check(database->store, err);
}

static void before_sleep(aeEventLoop *loop, void *server)
{
    server_work(server);
    server_send_replies(server);
    if (!server_has_clients(server))
        aeStop(loop);
}

static void answer_client(struct inspection *inspection)
{
    struct command_parts parts = {.settings = &inspection->settings,
                                  .sources = inspection->sources,
                                  .orphans = inspection->orphans};
    struct dispatcher dispatcher = {.handlers = command_handlers,
                                    .parts = &parts,
                                    .database = &inspection->database,
                                    .owners = inspection->owners};

    /* A pager may keep the client waiting for any length of time. */
    inspection->settings.idle_timeout_ms = 365 * DAY_MS;
    struct server *server = server_new(&dispatcher, &inspection->settings, 1, &inspection->events);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    server_adopt(server, STDIN_FILENO);
    aeSetBeforeSleepProc(inspection->engine.loop, before_sleep, server);
    aeMain(inspection->engine.loop);
    server_free(server);
}

bool inspect(const struct options *options, struct error *err)
{
    /* An engine that is not started only reads. */
    static const struct engine_host host = {.find_result = find_result};
    struct inspection it = {0};

    if (unix_socket_type(STDIN_FILENO) < 0)
        return error_set(err,
                         "--inspect needs a socket as its stdin; use aectl history, logs or why");
    aeEventLoop *loop = aeCreateEventLoop(8);
    if (!loop)
        return error_errno(err, "cannot make the event loop");
    struct zones *zones = zones_new();
    settings_init(&it.settings);
    engine_init(&it.engine, loop, zones, 0, &host, &it);
    it.database = (struct database){.state_dir = options->state_dir, .engine = &it.engine};
    it.owners = owners_new(&it.database.deferred, &it.events);
    it.sources = sources_new(&it.database.deferred, &it.events);
    run_files_init(&it.run_files, options->state_dir);

    bool ok = load(&it, err);
    if (ok)
        answer_client(&it);

    orphans_free(it.orphans);
    run_files_destroy(&it.run_files);
    sources_free(it.sources);
    owners_free(it.owners);
    database_destroy(&it.database);
    engine_destroy(&it.engine);
    events_destroy(&it.events);
    settings_destroy(&it.settings);
    zones_free(zones);
    aeDeleteEventLoop(loop);
    return ok;
}
