#include "base/log.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"

/* With its prefix, a line stays under PIPE_BUF, so a writable pipe takes it in one piece. */
#define MESSAGE_MAX (PIPE_BUF / 2 - 256)

static struct {
    bool json;
    int fd, syslog_fd, journal_fd;
    unsigned long dropped;
} logger = {.fd = STDERR_FILENO, .syslog_fd = -1, .journal_fd = -1};

/* systemd names the stream by device and inode, since a child may inherit the variable alone. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat info;
    char own[48];

    if (!stream || fstat(STDERR_FILENO, &info) < 0)
        return false;
    snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return strcmp(stream, own) == 0;
}

void log_open(bool json, bool to_syslog)
{
    logger.json = json;
    if (logger.journal_fd < 0 && stderr_is_journal())
        logger.journal_fd = log_journal_open();
    /* syslog(3) would block on a full socket. */
    if (to_syslog)
        logger.syslog_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* A terminal polls as writable if it has any room, and a longer write then blocks. So open
     * it again in non-blocking mode; the flags of stderr itself are shared with the shell and
     * with children. */
    int terminal = !to_syslog && isatty(STDERR_FILENO)
                       ? open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                       : -1;
    if (logger.fd != STDERR_FILENO)
        close(logger.fd);
    logger.fd = terminal >= 0 ? terminal : STDERR_FILENO;
}

static void add_text(struct buf *line, const struct log_entry *entry, const char *message)
{
    if (logger.syslog_fd < 0 && logger.journal_fd < 0) {
        log_add_time(line);
        buf_add_char(line, ' ');
    }
    if (entry->level != LOG_LEVEL_INFO)
        buf_printf(line, "%s: ", log_level_name(entry->level));
    if (entry->job) {
        text_escape_line(line, entry->job, strlen(entry->job));
        buf_add_str(line, ": ");
    }
    buf_add_str(line, message);
}

static bool send_to_syslog(struct buf *out, const struct log_entry *entry, const char *line)
{
    static const struct sockaddr_un address = {AF_UNIX, "/dev/log"};

    buf_printf(out, "<%d>aecrond[%d]: %s", LOG_CRON | log_level_priority(entry->level),
               (int)getpid(), line);
    return sendto(logger.syslog_fd, out->data, out->len, 0, (const struct sockaddr *)&address,
                  sizeof(address)) > 0;
}

static bool deliver(struct buf *out, const struct log_entry *entry, const char *line)
{
    struct pollfd ready = {.fd = logger.fd, .events = POLLOUT};

    if (logger.syslog_fd >= 0)
        return send_to_syslog(out, entry, line);
    if (logger.journal_fd >= 0) {
        log_entry_journal(out, entry, line);
        if (log_journal_send(logger.journal_fd, out))
            return true;
        /* The journal queues few datagrams. Stderr has room of its own, and keeps the priority. */
        buf_clear(out);
        buf_printf(out, "<%d>", log_level_priority(entry->level));
    }
    buf_printf(out, "%s\n", line);
    return poll(&ready, 1, 0) == 1 && write(logger.fd, out->data, out->len) > 0;
}

static bool emit(const struct log_entry *entry, const char *message)
{
    struct buf safe = {0}, line = {0}, out = {0};

    text_escape_line(&safe, message, strnlen(message, PIPE_BUF));
    text_cut(&safe, MESSAGE_MAX);
    (logger.json ? log_entry_json : add_text)(&line, entry, buf_str(&safe));
    bool delivered = deliver(&out, entry, buf_str(&line));
    buf_destroy(&out);
    buf_destroy(&line);
    buf_destroy(&safe);
    return delivered;
}

void log_write_entry(const struct log_entry *entry, const char *message)
{
    char notice[100];

    if (logger.dropped > 0) {
        snprintf(notice, sizeof(notice), "%lu log lines were dropped: the reader did not keep up",
                 logger.dropped);
        if (emit(&(struct log_entry){.level = LOG_LEVEL_WARNING}, notice))
            logger.dropped = 0;
    }
    logger.dropped += !emit(entry, message);
}

void log_write(enum log_level level, const char *job, const char *format, ...)
{
    char message[PIPE_BUF];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    log_write_entry(&(struct log_entry){.level = level, .job = job}, message);
}
