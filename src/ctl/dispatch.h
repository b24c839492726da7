/* dispatch.h - run one command line of aectl. */
#pragma once

#include "ctl/view/style.h"

/* `words` lacks the program's name. Gives the exit status. */
int dispatch_main(const char *const *words, size_t count);

/* The same, but unless `style` is NULL it prints in that style, whatever its output is. */
int dispatch_styled(const char *const *words, size_t count, const struct style *style);
