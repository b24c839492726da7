#include "base/log_entry.h"

#include <assert.h>
#include <ctype.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>

#include "base/text.h"

static const struct sockaddr_un journal_address = {AF_UNIX, "/run/systemd/journal/socket"};

static const struct {
    const char *name;
    int priority;
} levels[] = {
    [LOG_LEVEL_ERROR] = {"error", LOG_ERR},
    [LOG_LEVEL_WARNING] = {"warning", LOG_WARNING},
    [LOG_LEVEL_INFO] = {"info", LOG_INFO},
};

const char *log_level_name(enum log_level level)
{
    return levels[level].name;
}

int log_level_priority(enum log_level level)
{
    return levels[level].priority;
}

static void add_field(struct log_entry *entry, struct log_field field)
{
    assert(entry->count < LOG_ENTRY_MAX_FIELDS);
    entry->fields[entry->count++] = field;
}

void log_entry_add_text(struct log_entry *entry, const char *name, const char *text)
{
    add_field(entry, (struct log_field){name, text, 0});
}

void log_entry_add_number(struct log_entry *entry, const char *name, int64_t number)
{
    add_field(entry, (struct log_field){name, NULL, number});
}

void log_add_time(struct buf *out)
{
    struct timespec now;
    struct tm utc;
    char text[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    buf_printf(out, "%s.%03ldZ", text, now.tv_nsec / 1000000);
}

/* Jansson would add a library to every supervisor, and escaped text leaves only three bytes to
 * quote. */
static void add_json_string(struct buf *out, const char *escaped)
{
    buf_add_char(out, '"');
    for (const char *at = escaped; *at; at++) {
        if (log_json_size(*at) > 1)
            buf_add_char(out, '\\');
        buf_add(out, *at == '\t' ? "t" : at, 1);
    }
    buf_add_char(out, '"');
}

static void add_json_field(struct buf *out, const struct log_field *field)
{
    struct buf escaped = {0};

    buf_printf(out, ",\"%s\":", field->name);
    if (!field->text) {
        buf_add_int(out, field->number);
        return;
    }
    text_escape_line(&escaped, field->text, strlen(field->text));
    add_json_string(out, buf_str(&escaped));
    buf_destroy(&escaped);
}

static void add_journal_field(struct buf *out, const struct log_field *field)
{
    buf_add_str(out, "AECRON_");
    for (const char *at = field->name; *at; at++)
        buf_add_char(out, (char)toupper((unsigned char)*at));
    buf_add_char(out, '=');
    if (field->text)
        text_escape_line(out, field->text, strlen(field->text));
    else
        buf_add_int(out, field->number);
    buf_add_char(out, '\n');
}

static void add_fields(struct buf *out, const struct log_entry *entry,
                       void (*add)(struct buf *, const struct log_field *))
{
    if (entry->job)
        add(out, &(struct log_field){"job", entry->job, 0});
    for (size_t i = 0; i < entry->count; i++)
        add(out, &entry->fields[i]);
}

void log_entry_json(struct buf *out, const struct log_entry *entry, const char *message)
{
    buf_add_str(out, "{\"time\":\"");
    log_add_time(out);
    buf_printf(out, "\",\"level\":\"%s\"", levels[entry->level].name);
    add_fields(out, entry, add_json_field);
    buf_add_str(out, ",\"message\":");
    add_json_string(out, message);
    buf_add_char(out, '}');
}

void log_entry_journal(struct buf *out, const struct log_entry *entry, const char *message)
{
    buf_printf(out, "PRIORITY=%d\nSYSLOG_FACILITY=%d\nSYSLOG_IDENTIFIER=aecrond\nMESSAGE=%s\n",
               levels[entry->level].priority, LOG_CRON >> 3, message);
    add_fields(out, entry, add_journal_field);
}

int log_journal_open(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* The socket is connected by the first datagram, and again if the journal has made a new one. */
bool log_journal_send(int fd, const struct buf *datagram)
{
    return send(fd, datagram->data, datagram->len, MSG_NOSIGNAL) > 0 ||
           (errno != EAGAIN &&
            connect(fd, (const struct sockaddr *)&journal_address, sizeof(journal_address)) == 0 &&
            send(fd, datagram->data, datagram->len, MSG_NOSIGNAL) > 0);
}
