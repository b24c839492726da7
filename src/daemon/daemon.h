/* daemon.h - all the parts of aecrond, and how they are wired together. Only the files of this
 * directory see this; each part below it is given the few others that it uses. */
#pragma once

#include "daemon/commands/commands.h"
#include "daemon/exec/run_files.h"
#include "daemon/instance.h"
#include "daemon/observe/backlog.h"
#include "daemon/persist/commit.h"
#include "daemon/server/dispatch.h"

struct daemon {
    const struct options *options;
    const struct instance *instance;

    struct settings settings;
    struct engine engine;
    struct events events;
    struct notices notices;
    struct helpers helpers;
    struct owners *owners;
    struct sources *sources;
    struct file_tasks *file_tasks;

    struct database database;
    struct store_process store_process;
    struct cover cover;
    struct commit_parts persist;
    struct commit *commit;
    struct pruner *pruner;
    struct backups *backups;

    struct run_files run_files;
    struct launcher *launcher;
    struct outputs *outputs;
    struct runner *runner;
    struct lookups *lookups;
    struct accounts *accounts;

    struct delivery *delivery;
    struct alerter *alerter;
    struct cluster *cluster;
    struct cron_probe *cron_probe;
    struct reload *reload;

    struct event_log *event_log;
    struct backlog backlog;
    struct watchers *watchers;
    struct metrics *metrics;
    struct textfile *textfile;

    struct changes *changes;
    struct audit *audit;
    struct live_parts live_parts;
    struct command_parts command_parts;
    struct dispatcher dispatcher;
    struct server *server;

    struct guard *guard;
    struct signals *signals;
};

/* This opens nothing, and so cannot fail. */
void daemon_assemble(struct daemon *daemon, aeEventLoop *loop, const struct options *options,
                     const struct instance *instance, struct state_lock *lock);
void daemon_dismantle(struct daemon *daemon);
