/* cmdline.h - find the command on a command line, and parse its flags. */
#pragma once

#include "ctl/commands/cmd.h"

/* The flags of every command, ended by one with no name. */
extern const struct flag cmd_global_flags[];

/* All the flags that a command takes, or only the global ones for NULL. The caller frees them. */
struct flag *cmd_flags(const struct cmd *cmd);

/* The command that a command line names, and the flags that it takes. */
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
