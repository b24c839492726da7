/* The environment follows the arguments in memory. Once the NUL that ends the arguments has been
 * overwritten, Linux reads a command line on into the environment, as far as the next NUL. */
#include "sys/title.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"

#define TITLE_MAX_BYTES 256

struct title title_reserve(char **argv)
{
    char *end = argv[0];

    for (char **argument = argv; *argument; argument++)
        end += strlen(*argument) + 1;
    for (char **variable = environ;
         *variable && *variable == end && end - argv[0] < TITLE_MAX_BYTES; variable++) {
        end += strlen(*variable) + 1;
        *variable = mem_strdup(*variable);
    }
    return (struct title){argv[0], (size_t)(end - argv[0])};
}

void title_set(struct title title, const char *format, ...)
{
    va_list args;

    memset(title.start, 0, title.size);
    va_start(args, format);
    vsnprintf(title.start, title.size, format, args);
    va_end(args);
}
