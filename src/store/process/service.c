#include "store/process/service.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "store/connection.h"
#include "store/lock.h"
#include "store/process/backup.h"
#include "store/retention.h"
#include "store/writer.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/places.h"

/* How long pruning and a backup work before they look for a request. */
#define SLICE_US 3000

/* A row takes about this many times as long to prune as to store. To keep up with large commits,
 * the slice after one is that much longer than the commit's own work, within a limit. */
#define PRUNING_COST 4
#define SLICE_MAX_US 25000

/* The size of a request, or of the cache, beyond which memory is given back afterwards. */
#define RESTING_BYTES (128 * KIB)

/* The journal is wiped this long after the first secret in it was deleted, so that a batch of at
 * jobs shares the syncs. While a reader prevents that, it is tried again as often. */
#define WIPE_DELAY_MS SECOND_MS

/* One name, so that the copies of killed processes do not pile up. */
#define PARTIAL_BACKUP_FILE "backup.partial"

struct store_service {
    int fd, lock_fd;
    pid_t daemon;
    char *database_path, *stamp_path, *lock_path, *partial_path;
    struct store *store; /* NULL until a request needs it */
    bool wants_trim;
    struct mono wipe_at; /* 0 unless the journal is to be wiped */
    int64_t applying_us; /* spent on the last batch, if no slice has followed it yet */

    /* Each is NULL unless it is under way, for the request beside it. */
    struct retention *retention;
    struct message_header prune_request;
    struct store_backup *backup;
    struct message_header backup_request;
};

void service_send_answer(int fd, struct message_header request, const struct error *failure)
{
    struct {
        struct message_header header;
        struct error failure;
    } answer = {.header = request};

    if (failure)
        answer.failure = *failure;
    answer.header.size = strlen(answer.failure.text);
    /* The daemon would wait for this answer for ever. Hanging up ends this process instead, and the
     * daemon then reads from the database how its commit went. */
    if (!file_write_fd(fd, &answer, sizeof(answer.header) + answer.header.size))
        shutdown(fd, SHUT_RDWR);
}

/* Answer the request to prune; with a NULL `failure` it is complete. */
static void end_pruning(struct store_service *service, const struct error *failure)
{
    service_send_answer(service->fd, service->prune_request, failure);
    retention_free(service->retention);
    service->retention = NULL;
    service->wants_trim = true;
}

/* Answer the request for a backup. `failure` says why it is cut short, or is NULL. */
static void end_backup(struct store_service *service, const struct error *failure)
{
    struct error err;
    bool complete = store_backup_end(service->backup, &err);

    service_send_answer(service->fd, service->backup_request,
                        complete  ? NULL
                        : failure ? failure
                                  : &err);
    service->backup = NULL;
    service->wants_trim = true;
}

static void close_database(struct store_service *service, const struct error *why)
{
    if (service->retention)
        end_pruning(service, why);
    if (service->backup)
        end_backup(service, why);
    store_close(service->store);
    service->store = NULL;
}

static bool hold_lock(struct store_service *service, struct error *err)
{
    return store_lock_hold(service->lock_path, &service->lock_fd, service->daemon, err);
}

/* Have a connection to the database that is at its path now. `*damaged` says if it is corrupt. */
static bool reach_database(struct store_service *service, bool *damaged, struct error *err)
{
    *damaged = false;
    if (!hold_lock(service, err))
        return false;
    if (!service->store)
        service->store = connection_join(service->database_path, damaged, err);
    if (!service->store)
        return false;
    if (!connection_check_in_place(service->store)) {
        store_check(service->store, err);
        close_database(service, err);
        return false;
    }
    if ((*damaged = store_is_damaged(service->store)))
        sql_fail(service->store, SQLITE_CORRUPT);
    return store_check(service->store, err);
}

static bool commit_batch(struct store_service *service, const struct batch *batch, int64_t commits,
                         struct error *err)
{
    struct store *store = service->store;
    int64_t began_us = clock_mono_us();

    connection_begin_writing(store);
    int64_t found = store_commits(store);
    if (!store->failed && found != commits - 1) {
        store_release(store);
        return error_set(
            err, "%s has been overwritten: it has had %" PRId64 " commits instead of %" PRId64,
            store->path, found, commits - 1);
    }
    store_apply(store, batch);
    service->applying_us = clock_mono_us() - began_us;
    return store_commit(store, err);
}

static void commit(struct store_service *service, struct message_header request, char *body)
{
    struct stamp stamp;
    struct batch batch = {{.data = body + sizeof(stamp), .len = request.size - sizeof(stamp)}};
    struct error err;
    bool damaged;

    memcpy(&stamp, body, sizeof(stamp));
    bool ok = reach_database(service, &damaged, &err) &&
              commit_batch(service, &batch, stamp.commits, &err);
    if (ok)
        stamp_advance(service->stamp_path, &stamp);
    request.damaged = damaged || (service->store && store_is_damaged(service->store));
    service_send_answer(service->fd, request, ok ? NULL : &err);
    if (service->store && connection_wants_checkpoint(service->store))
        connection_checkpoint(service->store, false);
}

static void write_stamp(struct store_service *service, struct message_header request, char *body)
{
    struct stamp stamp;
    struct error err;

    memcpy(&stamp, body, sizeof(stamp));
    bool ok = hold_lock(service, &err) && stamp_write(service->stamp_path, &stamp, true, &err);
    service_send_answer(service->fd, request, ok ? NULL : &err);
}

static void begin_pruning(struct store_service *service, struct message_header request, char *body)
{
    struct message_limits limits;

    memcpy(&limits, body, sizeof(limits));
    service->retention = retention_new(limits.horizon, limits.max_bytes);
    service->prune_request = request;
}

static void begin_backup(struct store_service *service, struct message_header request, char *body)
{
    struct error err;
    bool damaged;

    service->backup_request = request;
    if (!reach_database(service, &damaged, &err) ||
        !(service->backup = store_backup_begin(service->store, service->partial_path, body, &err)))
        service_send_answer(service->fd, request, &err);
}

static const struct error stopped = {"the daemon stopped it"};

void service_handle(struct store_service *service, const struct message_header *header, char *body)
{
    service->wants_trim |= header->size > RESTING_BYTES;
    if (header->kind == MESSAGE_COMMIT && header->size >= sizeof(struct stamp))
        commit(service, *header, body);
    else if (header->kind == MESSAGE_STAMP && header->size == sizeof(struct stamp))
        write_stamp(service, *header, body);
    else if (header->kind == MESSAGE_PRUNE && header->size == sizeof(struct message_limits))
        begin_pruning(service, *header, body);
    else if (header->kind == MESSAGE_BACKUP)
        begin_backup(service, *header, body);
    else if (header->kind == MESSAGE_STOP_PRUNING && service->retention)
        end_pruning(service, &stopped);
    else if (header->kind == MESSAGE_STOP_BACKUP && service->backup)
        end_backup(service, &stopped);
    else if (header->kind == MESSAGE_REMOVE)
        unlink(body);
}

/* A power cut that undoes pruning loses nothing, so its commits wait for the daemon's next sync. */
static bool prune_until(struct store_service *service, int64_t deadline_us, bool *more,
                        struct error *err)
{
    struct store *store = service->store;

    connection_set_syncing(store, false);
    connection_begin_writing(store);
    do
        *more = retention_step(service->retention, store);
    while (*more && clock_mono_us() < deadline_us);
    bool ok = store_commit(store, err);
    connection_set_syncing(store, true);
    if (store_check(store, err))
        return ok;
    /* No commit of the daemon's may go through a connection that does not sync. */
    close_database(service, err);
    return false;
}

static void prune(struct store_service *service, int64_t deadline_us)
{
    struct error err;
    bool damaged, more;

    if (!reach_database(service, &damaged, &err) ||
        !prune_until(service, deadline_us, &more, &err)) {
        if (service->retention)
            end_pruning(service, &err);
    } else if (!more) {
        retention_finish(service->retention, service->store);
        end_pruning(service, NULL);
    } else if (connection_wants_checkpoint(service->store)) {
        connection_checkpoint(service->store, false);
    }
}

static void copy(struct store_service *service, int64_t deadline_us)
{
    while (store_backup_step(service->backup)) {
        if (clock_mono_us() >= deadline_us)
            return;
    }
    end_backup(service, NULL);
}

bool service_work(struct store_service *service)
{
    int64_t slice_us = MIN(MAX(service->applying_us * PRUNING_COST, SLICE_US), SLICE_MAX_US);
    int64_t share_us = service->retention && service->backup ? slice_us / 2 : slice_us;

    service->applying_us = 0;
    if (service->retention)
        prune(service, clock_mono_us() + share_us);
    if (service->backup)
        copy(service, clock_mono_us() + share_us);
    return service->retention || service->backup;
}

int service_wipe(struct store_service *service)
{
    struct store *store = service->store;
    struct error ignored;
    bool damaged;

    if (!store || !store->owes_wipe || store->damaged) {
        service->wipe_at.ms = 0;
        return -1;
    }
    struct mono now = clock_mono();
    bool is_due = service->wipe_at.ms && now.ms >= service->wipe_at.ms;
    if (is_due && reach_database(service, &damaged, &ignored))
        connection_wipe_journal(store);
    if (is_due || !service->wipe_at.ms)
        service->wipe_at.ms = now.ms + WIPE_DELAY_MS;
    return (int)(service->wipe_at.ms - now.ms);
}

void service_rest(struct store_service *service)
{
    int cached = 0, highest;

    if (service->store)
        sqlite3_db_status(service->store->db, SQLITE_DBSTATUS_CACHE_USED, &cached, &highest, 0);
    if (!service->wants_trim && cached <= RESTING_BYTES)
        return;
    if (service->store)
        store_shed_memory(service->store);
    mem_trim();
    service->wants_trim = false;
}

struct store_service *service_new(int fd, const char *state_dir, pid_t daemon, struct error *err)
{
    struct store_service *service = mem_zalloc(sizeof(*service));

    *service = (struct store_service){
        .fd = fd,
        .lock_fd = -1,
        .daemon = daemon,
        .database_path = mem_printf("%s/" PLACES_DATABASE, state_dir),
        .stamp_path = mem_printf("%s/" STAMP_FILE, state_dir),
        .lock_path = mem_printf("%s/" WRITER_LOCK_FILE, state_dir),
        .partial_path = mem_printf("%s/" PARTIAL_BACKUP_FILE, state_dir),
    };
    if (hold_lock(service, err))
        return service;
    service_free(service);
    return NULL;
}

void service_free(struct store_service *service)
{
    close_database(service, &stopped);
    file_close(&service->lock_fd);
    free(service->database_path);
    free(service->stamp_path);
    free(service->lock_path);
    free(service->partial_path);
    free(service);
}
