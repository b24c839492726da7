/* help.h - the help command, and --help. */
#pragma once

#include "ctl/commands/cmd.h"

/* Print the help of a command, or for NULL that of aectl. */
void help_print(struct ctl *ctl, const struct cmd *cmd);

/* Handle "aectl help [COMMAND]". */
bool help_run(struct ctl *ctl);
