/* dispatch.h - run one command line of aectl. */
#pragma once

#include "ctl/commands/cmd.h"

/* `words` lacks the program's name. Gives the exit status. */
int dispatch_main(const char *const *words, size_t count);

/* The same, but unless `style` is NULL it prints in that style, whatever its output is. */
int dispatch_styled(const char *const *words, size_t count, const struct style *style);

/* The main() of a program that cmd_hand_over() starts for `cmd`. `run` does the work. */
int dispatch_handed_over(const struct cmd *cmd, bool (*run)(struct ctl *ctl), int argc,
                         char **argv);
