/* title.h - what ps(1) shows for this process. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* The memory that the kernel shows as the command line. */
struct title {
    char *start;
    size_t size;
};

/* Take over the memory of the arguments and of the environment, which moves to the heap. */
struct title title_reserve(char **argv);

/* The arguments are overwritten. A text that does not fit is cut short. */
void title_set(struct title title, const char *format, ...) PRINTF_LIKE(2, 3);
