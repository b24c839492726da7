#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *err, int errnum, const char *format, ...)
{
    int saved = errno;
    struct error made;
    va_list args;

    va_start(args, format);
    vsnprintf(made.text, sizeof(made.text), format, args);
    va_end(args);
    if (errnum != 0) {
        size_t len = strlen(made.text);
        snprintf(made.text + len, sizeof(made.text) - len, ": %s", strerror(errnum));
    }
    *err = made;
    errno = saved;
}
