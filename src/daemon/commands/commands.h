/* commands.h - the handlers of the protocol's commands, and what they work on. */
#pragma once

#include "daemon/common/options.h"
#include "daemon/common/sources.h"
#include "daemon/observe/census.h"
#include "daemon/observe/health.h"
#include "daemon/persist/commit.h"
#include "daemon/server/page.h"

/* The parts that only a running daemon has. */
struct live_parts {
    const struct options *options;
    struct wall started;
    struct commit *commit;
    struct accounts *accounts;
    struct changes *changes;
    struct backups *backups;
    struct outputs *outputs;
    struct alerter *alerter;
    struct delivery *delivery;
    struct cluster *cluster;
    struct reload *reload;
    struct cron_probe *cron_probe;
    struct file_tasks *file_tasks;
    struct metrics *metrics;
    struct watchers *watchers;
    struct health_parts health;
};

struct command_parts {
    const struct settings *settings;
    struct sources *sources;

    /* Exactly one of these is set. Only a command with COMMAND_OFFLINE needs to ask which. */
    const struct live_parts *live;
    const struct orphans *orphans; /* the run files that a stopped daemon has left */
};

/* By command. */
extern handler *const command_handlers[COMMAND_COUNT];

/* connection.c */
handler cmd_ping, cmd_echo, cmd_hello, cmd_client, cmd_quit, cmd_command, cmd_subscribe,
    cmd_unsubscribe;

/* multi.c */
handler cmd_multi, cmd_exec, cmd_discard;

/* shares.c */
handler cmd_shares;

/* status.c */
handler cmd_info, cmd_status, cmd_health;

/* admin.c */
handler cmd_reload, cmd_diff, cmd_backup, cmd_cluster_reset, cmd_metrics;

/* define.c */
handler cmd_job_add, cmd_job_replace, cmd_job_stage, cmd_job_commit, cmd_job_del, cmd_job_undelete,
    cmd_job_deleted, cmd_at_add, cmd_at_stage, cmd_at_commit;

/* list.c */
handler cmd_job_list, cmd_job_show, cmd_job_export, cmd_job_next, cmd_at_list;

/* control.c */
handler cmd_job_kill, cmd_job_notify;

/* replay.c */
handler cmd_job_run, cmd_job_rerun, cmd_backfill_add, cmd_backfill_slots, cmd_backfill_show,
    cmd_backfill_cancel;

/* pause.c */
handler cmd_job_pause, cmd_job_resume, cmd_window_add, cmd_window_end;

/* locks.c */
handler cmd_lock_set, cmd_lock_get, cmd_lock_list, cmd_lock_queue, cmd_job_progress;

/* history.c */
handler cmd_history, cmd_events, cmd_run_info, cmd_run_output;

/* soonest.c */
handler cmd_job_soonest;

/* runs.c */
handler cmd_run_list;

/* timeline.c */
handler cmd_timeline;

/* pipeline.c */
handler cmd_job_slots, cmd_job_step;

/* why.c */
handler cmd_job_why;

/* owner.c */
handler cmd_owner_adopt, cmd_owner_purge;

/* crontab.c */
handler cmd_crontab_get, cmd_crontab_set, cmd_crontab_del;
