/* log_entry.h - a message with named fields, as a line of JSON or as an entry of systemd's journal.
 * The daemon's log and the supervisors' copies of output share it. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

#define LOG_ENTRY_MAX_FIELDS 8

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
};

/* Set `level` and perhaps `job`, and zero the rest. It borrows its texts. */
struct log_entry {
    enum log_level level;
    const char *job;
    struct log_field {
        const char *name;
        const char *text; /* NULL for a number */
        int64_t number;
    } fields[LOG_ENTRY_MAX_FIELDS];
    size_t count;
};

const char *log_level_name(enum log_level level);
int log_level_priority(enum log_level level); /* as syslog numbers it */

/* A name is in lower case. The journal gets it in upper case, after "AECRON_". */
void log_entry_add_text(struct log_entry *entry, const char *name, const char *text);
void log_entry_add_number(struct log_entry *entry, const char *name, int64_t number);

/* Append the present time, in RFC 3339. */
void log_add_time(struct buf *out);

/* For both of these, the message must be one line that text_escape() has made harmless. The JSON
 * has no final newline, and the journal's entry is one datagram. */
void log_entry_json(struct buf *out, const struct log_entry *entry, const char *message);
void log_entry_journal(struct buf *out, const struct log_entry *entry, const char *message);

/* How many bytes this byte of a message takes in JSON. */
static inline size_t log_json_size(char byte)
{
    return byte == '"' || byte == '\\' || byte == '\t' ? 2 : 1;
}

/* A non-blocking socket for log_journal_send(), or -1. */
int log_journal_open(void);

/* False with errno set. After EAGAIN, the socket polls as writable once the journal has room. */
bool log_journal_send(int fd, const struct buf *datagram);
