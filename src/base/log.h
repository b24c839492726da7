/* log.h - the daemon's log: one line for each message, with users' text escaped.
 * It never waits for a reader. Lines that do not fit are dropped, and counted in the next one. */
#pragma once

#include "base/error.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
};

/* Until this is called, lines go to stderr as text. */
void log_open(bool json, bool to_syslog);

/* `job` may be NULL. */
void log_write(enum log_level level, const char *job, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_error(...) log_write(LOG_LEVEL_ERROR, NULL, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
