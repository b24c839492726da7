/* error.h - why something failed, as one sentence with the object, the cause and the fix. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

struct error {
    char text[768];
};

void error_format(struct error *err, int errnum, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool error_false(void)
{
    return false;
}

/* error_set() and error_errno() give false, so that a caller can `return error_set(...)`. They
 * are macros so that static analysis can see the result. An argument may be the error's own
 * text. */
#define error_set(err, ...) (error_format(err, 0, __VA_ARGS__), error_false())

/* Appends ": " and the meaning of errno, and leaves errno as it was. */
#define error_errno(err, ...) (error_format(err, errno, __VA_ARGS__), error_false())
