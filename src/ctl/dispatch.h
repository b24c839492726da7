/* dispatch.h - run one command line of aectl. */
#pragma once

#include <stddef.h>

/* `words` lacks the program's name. Gives the exit status. */
int dispatch_main(const char *const *words, size_t count);
