#include "daemon/guard.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/instance.h"
#include "daemon/server/listener.h"
#include "sys/file.h"
#include "sys/places.h"

/* By the end of the first, `rm -r` of the whole directory has got to the lock too. */
#define GLANCE_MS 50
#define SETTLE_MS SECOND_MS
#define RETRY_MS (10 * SECOND_MS)

struct guard {
    struct guard_parts parts;
    struct database *database;
    int inotify;
    int directory; /* the state directory that has `stamp`, wherever it is now */
    char *stamp_path;
    struct file_identity stamp, socket;
    struct alarm glance, repair, inspection;
    uint32_t writes; /* IN_MODIFY and IN_CLOSE_WRITE, of the database since its last inspection */
    struct error failure; /* of the last repair, or empty */
    bool has_lost_lock_once;
    bool is_defeated;
};

static bool state_is_in_place(const struct guard *guard)
{
    const struct run_files *run_files = guard->parts.run_files;

    return state_lock_holds(guard->parts.persist->lock) &&
           identity_is_at(guard->stamp, guard->stamp_path) &&
           identity_is_at(run_files->identity, run_files->directory);
}

static bool socket_is_in_place(const struct guard *guard)
{
    return identity_is_at(guard->socket, guard->parts.options->socket);
}

/* Files are watched, and not their directories, which may be as busy as /tmp. A change of
 * attributes is how inotify tells that an open file has lost its name. */
static void watch(struct guard *guard)
{
    const struct options *options = guard->parts.options;
    char *socket_directory = file_parent(options->socket);
    const struct {
        const char *path;
        uint32_t mask;
    } watches[] = {
        {options->state_dir, IN_MOVE_SELF | IN_DELETE | IN_MOVE},
        {socket_directory, IN_MOVE_SELF},
        {options->socket, IN_MOVE_SELF | IN_ATTRIB},
    };

    for (size_t i = 0; i < ARRAY_SIZE(watches); i++)
        inotify_add_watch(guard->inotify, watches[i].path, watches[i].mask | IN_MASK_ADD);
    free(socket_directory);
}

/* `file_mask` is what to hear of the database file besides. */
static void watch_database(struct guard *guard, uint32_t file_mask)
{
    static const char *const names[] = {PLACES_DATABASE, PLACES_DATABASE "-wal",
                                        PLACES_DATABASE "-shm"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        char *path = database_path(guard->database, names[i]);
        inotify_add_watch(guard->inotify, path, IN_CLOSE_WRITE | (i == 0 ? file_mask : 0));
        free(path);
    }
}

static void inspect_database(void *context)
{
    struct guard *guard = context;
    const struct commit_parts *persist = guard->parts.persist;
    bool was_closed = guard->writes & IN_CLOSE_WRITE;
    struct error err;

    guard->writes = 0;
    watch_database(guard, IN_MODIFY);
    /* The stamp may have been overwritten too, and there may be no room for a new database. */
    if (!was_closed || !database_find_overwrite(guard->database, true))
        database_note_checkpoint(guard->database);
    else if (state_lock_holds(persist->lock) && !cover_at_once(persist->cover, &err))
        log_error("%s", err.text);
}

static void on_new_database(void *context, const struct event *event)
{
    (void)event;
    inspect_database(context);
}

/* A directory that has been moved away is about to fall behind. Without its stamp it counts as a
 * copy, should a daemon be started there. */
static void note_stamp(struct guard *guard)
{
    const char *state_dir = guard->parts.options->state_dir;

    if (guard->directory >= 0 && !identity_is_at(identity_of_fd(guard->directory), state_dir))
        unlinkat(guard->directory, STAMP_FILE, 0);
    file_close(&guard->directory);
    guard->directory = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    guard->stamp = identity_of_path(guard->stamp_path);
}

/* Runs may have started that the files now at these paths know nothing of, so the stamp is to
 * cover all that was due by now. */
static bool restore_state(struct guard *guard, struct error *err)
{
    const struct commit_parts *persist = guard->parts.persist;

    if (!instance_lock_state(guard->parts.options, persist->lock, err) ||
        !cover_at_once(persist->cover, err))
        return false;
    note_stamp(guard);
    bool ok = run_files_make_directory(guard->parts.run_files, err);
    launcher_check_files(guard->parts.launcher);
    return ok;
}

bool guard_listen(struct guard *guard, struct error *err)
{
    const char *path = guard->parts.options->socket;
    int fd = listener_clear_the_way(path, err) ? listener_open(path, geteuid() == 0, err) : -1;

    if (fd < 0)
        return false;
    guard->socket = identity_of_path(path);
    return server_listen(guard->parts.server, fd, err);
}

static void give_way(struct guard *guard, const char *cause)
{
    error_format(&guard->failure, 0,
                 "the state directory was removed or replaced, and %s; this one has stopped, so "
                 "that no job runs twice",
                 cause);
    guard->is_defeated = true;
    aeStop(guard->repair.loop);
}

/* While this daemon had no lock, another may have come and gone. One commit may be in flight. */
static bool is_overtaken(const struct guard *guard)
{
    struct stamp stamp;
    struct error ignored;
    bool found;

    return !state_lock_holds(guard->parts.persist->lock) &&
           stamp_read(guard->stamp_path, &stamp, &found, &ignored) &&
           stamp.commits > guard->database->state.commits + 1;
}

/* A daemon that is about to be refused for another reason holds the lock for a moment, so the first
 * sight of another holder is not final. */
static void note_failure(struct guard *guard, const struct error *err, bool lock_is_taken)
{
    if (lock_is_taken && guard->has_lost_lock_once) {
        give_way(guard, err->text);
        return;
    }
    if (strcmp(guard->failure.text, err->text) != 0)
        log_error("cannot put back what was removed or replaced: %s", err->text);
    guard->failure = *err;
    guard->has_lost_lock_once = lock_is_taken;
    alarm_within(&guard->repair, lock_is_taken ? SETTLE_MS : RETRY_MS);
}

static void repair(void *context)
{
    struct guard *guard = context;
    const struct options *options = guard->parts.options;
    bool state_was_in_place = state_is_in_place(guard);
    struct error err;

    if (is_overtaken(guard)) {
        give_way(guard, "another aecrond has used it since");
        return;
    }
    launcher_hold(guard->parts.launcher, false);
    if (!state_was_in_place && !restore_state(guard, &err)) {
        note_failure(guard, &err, guard->parts.persist->lock->is_lost && errno == EAGAIN);
        return;
    }
    if (!state_was_in_place)
        events_announce(guard->database->events, "store",
                        "files in %s were removed or replaced; the lock, the commit stamp and "
                        "runs/ are back",
                        options->state_dir);
    guard->has_lost_lock_once = false;
    if (socket_is_in_place(guard)) {
        guard->failure.text[0] = '\0';
    } else if (guard_listen(guard, &err)) {
        guard->failure.text[0] = '\0';
        events_announce(guard->database->events, "socket",
                        "the socket %s was removed or replaced, and is back", options->socket);
    } else {
        note_failure(guard, &err, false);
    }
    watch(guard);
}

/* With the lock still in place, nothing is at work on the directory as a whole. */
static void glance(void *context)
{
    struct guard *guard = context;

    alarm_within(&guard->repair, state_lock_holds(guard->parts.persist->lock) ? 0 : SETTLE_MS);
}

/* False if inotify had nothing to tell. */
static bool read_changes(struct guard *guard)
{
    _Alignas(struct inotify_event) char events[4 * KIB];
    ssize_t size = read(guard->inotify, events, sizeof(events));

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        guard->writes |= event->mask & (IN_MODIFY | IN_CLOSE_WRITE);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return size > 0;
}

static void on_change(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct guard *guard = data;

    (void)loop, (void)fd, (void)mask;
    if (!read_changes(guard))
        return;
    if (guard->writes) {
        /* Each further page of a checkpoint would wake the loop. */
        watch_database(guard, 0);
        alarm_within(&guard->inspection, GLANCE_MS);
    }
    if (state_is_in_place(guard) && socket_is_in_place(guard))
        return;
    if (!state_is_in_place(guard)) {
        launcher_check_files(guard->parts.launcher);
        launcher_hold(guard->parts.launcher, true);
    }
    alarm_within(&guard->glance, GLANCE_MS);
}

struct guard *guard_new(const struct guard_parts *parts)
{
    struct guard *guard = mem_zalloc(sizeof(*guard));
    struct database *database = parts->persist->database;

    *guard = (struct guard){
        .parts = *parts,
        .database = database,
        .inotify = -1,
        .directory = -1,
        .stamp_path = database_path(database, STAMP_FILE),
        .glance = {.loop = database->engine->loop, .ring = glance, .context = guard},
        .repair = {.loop = database->engine->loop, .ring = repair, .context = guard},
        .inspection = {.loop = database->engine->loop, .ring = inspect_database, .context = guard},
    };
    return guard;
}

void guard_free(struct guard *guard)
{
    if (socket_is_in_place(guard))
        unlink(guard->parts.options->socket);
    file_close(&guard->inotify);
    file_close(&guard->directory);
    free(guard->stamp_path);
    free(guard);
}

/* Without inotify a lost lock is still noticed, at the next start or commit. */
void guard_start(struct guard *guard)
{
    note_stamp(guard);
    guard->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (guard->inotify >= 0)
        aeCreateFileEvent(guard->repair.loop, guard->inotify, AE_READABLE, on_change, guard);
    watch(guard);
    inspect_database(guard);
    events_subscribe(guard->parts.events, EVENT_BIT(EVENT_NEW_DATABASE), on_new_database, guard);
}

void guard_work(struct guard *guard)
{
    if (guard->parts.persist->lock->is_lost && !alarm_is_set(&guard->repair))
        alarm_within(&guard->repair, SETTLE_MS);
}

/* A directory that has gone altogether is left so: it has nothing that could run again. */
void guard_finish(struct guard *guard)
{
    struct error err;

    launcher_hold(guard->parts.launcher, false);
    read_changes(guard);
    if (guard->writes)
        inspect_database(guard);
    if (!state_is_in_place(guard) && access(guard->parts.options->state_dir, F_OK) == 0 &&
        !is_overtaken(guard) && !restore_state(guard, &err))
        log_error("cannot put back what was removed or replaced: %s", err.text);
}

const char *guard_defeat(const struct guard *guard)
{
    return guard->is_defeated ? guard->failure.text : NULL;
}
