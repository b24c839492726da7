/* cmd.h - the one table of aectl's commands. It drives dispatch, help and completion. */
#pragma once

#include "ctl/common/ctl.h"

enum cmd_trait {
    CMD_OFFLINE = 1 << 0,   /* reads the state directory if the daemon is down */
    CMD_JOB_FLAGS = 1 << 1, /* each key of a job is a flag */
    CMD_SELECTS = 1 << 2,   /* it takes a selector; see common/selector.h */
    CMD_ONE_SHOT = 1 << 3,  /* it refuses the keys that would give the job other times */
    CMD_NO_TABLES = 1 << 4, /* it draws nothing, and so needs no locale outside a terminal */
};

#define CMD_ANY SIZE_MAX
#define CMD_FLAGS(...) ((const struct flag[]){__VA_ARGS__, {.name = ""}})

struct cmd {
    const char *name, *alias;
    const char *usage;   /* what follows the name; a line for each form */
    const char *summary; /* one line */
    const char *details; /* a paragraph, or NULL */
    const char *example; /* a line for each */
    const struct flag *flags;
    size_t least, most; /* the range for the number of words, which the dispatcher checks */
    enum operand operand;
    unsigned traits;
    bool (*run)(struct ctl *ctl);
};

/* Each command is defined beside its handler. */
extern const struct cmd cmd_add, cmd_at, cmd_list, cmd_show, cmd_export, cmd_edit, cmd_delete,
    cmd_undelete, cmd_run, cmd_rerun, cmd_backfill, cmd_pause, cmd_resume, cmd_kill, cmd_wait,
    cmd_lock, cmd_history, cmd_logs, cmd_why, cmd_timeline, cmd_watch, cmd_events, cmd_status,
    cmd_user_shares, cmd_ping, cmd_health, cmd_metrics, cmd_reload, cmd_diff, cmd_backup,
    cmd_notify_test, cmd_cluster_reset, cmd_adopt, cmd_purge, cmd_next, cmd_check, cmd_simulate,
    cmd_import, cmd_schema, cmd_help;

extern const struct cmd cmd_ps, cmd_top, cmd_pipeline;

struct cmd_entry {
    const struct cmd *cmd;
    const char *heading; /* for help, if it starts a group */
};

/* Ended by an entry with no command. */
extern const struct cmd_entry cmd_table[];

/* Find a command by its name or alias; NULL if there is none. */
const struct cmd *cmd_find_exactly(const char *name);

/* The same, but a failure comes with a message that guesses what was meant. */
const struct cmd *cmd_find(const char *name, struct error *err);

/* Become a program of libexec, with the same command line. Work that needs a library of its own is
 * done there, since each library adds about 5% to the cost of a short command. This returns only
 * if it fails. */
bool cmd_hand_over(struct ctl *ctl, const struct cmd *cmd, const char *program);
