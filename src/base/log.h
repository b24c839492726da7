/* log.h - the daemon's log: one line for each message, with users' text escaped.
 * It never waits for a reader. Lines that do not fit are dropped, and counted in the next one. */
#pragma once

#include "base/error.h"
#include "base/log_entry.h"

/* Until this is called, lines go to stderr as text. If stderr leads to systemd's journal, they
 * then go there in its own protocol. */
void log_open(bool json, bool to_syslog);

/* `job` may be NULL. */
void log_write(enum log_level level, const char *job, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same with fields, which only JSON and the journal show. */
void log_write_entry(const struct log_entry *entry, const char *message);

#define log_error(...) log_write(LOG_LEVEL_ERROR, NULL, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
