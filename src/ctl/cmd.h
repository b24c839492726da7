/* cmd.h - the one table of aectl's commands. It drives dispatch, help and completion. */
#pragma once

#include "ctl/ctl.h"

/* Each is defined beside its handler. */
extern const struct cmd cmd_add, cmd_at, cmd_list, cmd_show, cmd_export, cmd_edit, cmd_delete,
    cmd_undelete, cmd_run, cmd_pause, cmd_resume, cmd_kill, cmd_history, cmd_logs, cmd_why,
    cmd_timeline, cmd_watch, cmd_events, cmd_status, cmd_ping, cmd_health, cmd_metrics, cmd_reload,
    cmd_diff, cmd_backup, cmd_notify_test, cmd_cluster_reset, cmd_next, cmd_check, cmd_simulate,
    cmd_import, cmd_schema, cmd_help;

struct cmd_entry {
    const struct cmd *cmd;
    const char *heading; /* for help, if it starts a group */
};

/* Ended by an entry with no command. */
extern const struct cmd_entry cmd_table[];
extern const struct flag cmd_global_flags[];

/* By name or alias, or NULL with a message that guesses what was meant. */
const struct cmd *cmd_find(const char *name, struct error *err);

/* All that it takes, or the global ones for NULL. The caller frees them. */
struct flag *cmd_flags(const struct cmd *cmd);

/* A command line, understood. */
struct cmd_line {
    const struct cmd *cmd; /* NULL if there is none */
    struct flag *flags;    /* the caller frees them, after `args` */
};

/* Find the command among the words, and parse the rest with its flags. Whatever was understood
 * before a failure is kept. */
bool cmd_parse(struct cmd_line *line, struct args *args, const char *const *words, size_t count,
               struct error *err);

/* Apply the global flags. */
void cmd_configure(struct ctl *ctl);

/* Run a command line, without the program's name. */
int cmd_main(const char *const *words, size_t count);

/* Print the help of a command, or for NULL that of aectl. */
void cmd_print_help(struct ctl *ctl, const struct cmd *cmd);

/* For the shells' scripts: print what the last of the words could become, one "WORD<tab>help" on
 * each line, or the line ":path" if the shell should offer files. */
int cmd_complete(const char *const *words, size_t count);
