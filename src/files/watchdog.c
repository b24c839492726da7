#include "files/watchdog.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/mem.h"
#include "files/wire.h"

/* Time is counted in ticks, so that a suspend or a frozen cgroup counts as one tick. */
#define TICK_MS 250

struct watchdog {
    pthread_mutex_t mutex;
    int socket;
    struct buf path; /* empty while there is no limit */
    int64_t left_ms;
};

/* The report is written under the lock, so that it cannot land in the middle of the answer. */
static bool tick(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->mutex);
    watchdog->left_ms -= TICK_MS;
    bool stuck = watchdog->path.len > 0 && watchdog->left_ms < 0;
    if (stuck)
        file_record_send(watchdog->socket,
                         &(struct file_record){.kind = TELL_SILENT, .name = watchdog->path.data});
    pthread_mutex_unlock(&watchdog->mutex);
    return !stuck;
}

static void *watch(void *data)
{
    struct watchdog *watchdog = data;
    struct pollfd hangup = {.fd = watchdog->socket};

    do
        poll(NULL, 0, TICK_MS);
    while (tick(watchdog));
    /* Once the daemon has gone, nobody cares when the path answers. */
    while (poll(&hangup, 1, -1) < 0 && errno == EINTR)
        continue;
    _exit(EXIT_FAILURE);
}

struct watchdog *watchdog_start(int socket)
{
    struct watchdog *watchdog = mem_zalloc(sizeof(*watchdog));
    pthread_t thread;

    watchdog->socket = socket;
    pthread_mutex_init(&watchdog->mutex, NULL);
    if (pthread_create(&thread, NULL, watch, watchdog) == 0)
        return watchdog;
    free(watchdog);
    return NULL;
}

void watchdog_touch(struct watchdog *watchdog, const char *path, int64_t patience_ms)
{
    pthread_mutex_lock(&watchdog->mutex);
    buf_clear(&watchdog->path);
    buf_add_str(&watchdog->path, path ? path : "");
    watchdog->left_ms = patience_ms;
    pthread_mutex_unlock(&watchdog->mutex);
}

void watchdog_renew(struct watchdog *watchdog, int64_t patience_ms)
{
    pthread_mutex_lock(&watchdog->mutex);
    watchdog->left_ms = patience_ms;
    pthread_mutex_unlock(&watchdog->mutex);
}
