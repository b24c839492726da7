/* complete.h - the completions that the scripts for bash, zsh and fish ask for. */
#pragma once

#include <stddef.h>

/* Print what the last of the words could become, one "WORD<tab>help" on each line, or the line
 * ":path" if the shell should offer files. Gives the exit status. */
int complete_main(const char *const *words, size_t count);
