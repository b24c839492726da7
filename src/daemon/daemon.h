/* daemon.h - the parts of aecrond. Each keeps its own state, and holds no policy about jobs. */
#pragma once

#include <sys/resource.h>

#include "config/settings.h"
#include "daemon/options.h"
#include "engine/engine.h"
#include "store/state.h"

#define DAEMON_MAX_JOBS 1000000
#define USER_MAX_JOB_BYTES (32 * MIB)

struct daemon {
    struct options options;
    struct settings settings;
    bool is_root;
    struct rlimit original_nofile;
    int64_t max_clients, max_runs; /* as far as descriptors go */
    struct wall started;

    aeEventLoop *loop;
    struct zones *zones;
    struct engine engine;
    struct store *store;
    struct daemon_state state; /* the engine has the live marks */

    struct instance *instance;
    struct config *config;
    struct marker *marker;
    struct commit *commit;
    struct changes *changes;
    struct launcher *launcher;
    struct runner *runner;
    struct courier *courier;
    struct cluster *cluster;
    struct sources *sources;
    struct watcher *watcher;
    struct reload *reload;
    struct users *users;
    struct server *server;
    struct housekeeping *housekeeping;
    struct metrics *metrics;
    struct textfile *textfile;
    struct signals *signals;
    struct traces *traces; /* during the start */
    struct backup *backup; /* while one is being made */
    char *set_aside;       /* a sentence about a damaged database, or NULL */
    bool store_is_moved;   /* it has been set aside, and there is no new one yet */
    bool store_is_behind;  /* at start it lacked commits that had been made */
    struct {
        struct mono checked;
        unsigned running; /* an enum rival */
        bool had_boot;
        unsigned directories; /* see other_cron_directories_run_by() */
    } rival;
};

/* A path in the state directory, which the caller frees. */
char *daemon_path(const struct daemon *daemon, const char *name);

const struct zone *daemon_host_zone(struct daemon *daemon);

/* The zone of the job with this name; the host's if there is no such job. */
const struct zone *daemon_job_zone(struct daemon *daemon, uint32_t owner, const char *name);

/* The job, unless it is gone. */
struct entry *daemon_find_job(struct daemon *daemon, uint32_t owner, const char *name);

/* The same, but one that is gone is brought back from the store, until the next commit. */
struct entry *daemon_recall_job(struct daemon *daemon, uint32_t owner, const char *name);

/* Put `daemon->settings` into effect. */
void daemon_apply_settings(struct daemon *daemon);
