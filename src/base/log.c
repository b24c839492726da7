#include "base/log.h"

#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"

/* With its prefix, a line stays under PIPE_BUF, so a writable pipe takes it in one piece. */
#define MESSAGE_MAX (PIPE_BUF / 2 - 256)

static const struct {
    const char *name;
    int priority;
} levels[] = {
    [LOG_LEVEL_ERROR] = {"error", LOG_ERR},
    [LOG_LEVEL_WARNING] = {"warning", LOG_WARNING},
    [LOG_LEVEL_INFO] = {"info", LOG_INFO},
};

static struct {
    bool json;
    int fd, syslog_fd;
    unsigned long dropped;
} logger = {.fd = STDERR_FILENO, .syslog_fd = -1};

void log_open(bool json, bool to_syslog)
{
    logger.json = json;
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

static void add_time(struct buf *out)
{
    struct timespec now;
    struct tm utc;
    char text[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    buf_printf(out, "%s.%03ldZ", text, now.tv_nsec / 1000000);
}

static void add_json(struct buf *line, enum log_level level, const char *job, const char *message)
{
    struct buf time = {0};

    add_time(&time);
    json_t *object = json_pack("{ss ss ss* ss}", "time", time.data, "level", levels[level].name,
                               "job", job, "message", message);
    size_t len = json_dumpb(object, buf_reserve(line, PIPE_BUF), PIPE_BUF, JSON_COMPACT);
    buf_set_len(line, line->len + MIN(len, PIPE_BUF));
    json_decref(object);
    buf_destroy(&time);
}

static void add_text(struct buf *line, enum log_level level, const char *job, const char *message)
{
    if (logger.syslog_fd < 0) {
        add_time(line);
        buf_add_char(line, ' ');
    }
    if (level != LOG_LEVEL_INFO)
        buf_printf(line, "%s: ", levels[level].name);
    if (job)
        buf_printf(line, "%s: ", job);
    buf_add_str(line, message);
}

static bool deliver(struct buf *line)
{
    static const struct sockaddr_un syslog_address = {AF_UNIX, "/dev/log"};
    struct pollfd ready = {.fd = logger.fd, .events = POLLOUT};

    if (logger.syslog_fd >= 0)
        return sendto(logger.syslog_fd, line->data, line->len, 0,
                      (const struct sockaddr *)&syslog_address, sizeof(syslog_address)) > 0;
    buf_add_char(line, '\n');
    return poll(&ready, 1, 0) == 1 && write(logger.fd, line->data, line->len) > 0;
}

static bool emit(enum log_level level, const char *job, const char *message)
{
    struct buf line = {0}, safe = {0};

    text_escape_line(&safe, message, strlen(message));
    text_cut(&safe, MESSAGE_MAX);
    if (logger.syslog_fd >= 0)
        buf_printf(&line, "<%d>aecrond[%d]: ", LOG_CRON | levels[level].priority, (int)getpid());
    (logger.json ? add_json : add_text)(&line, level, job, buf_str(&safe));
    bool delivered = deliver(&line);
    buf_destroy(&line);
    buf_destroy(&safe);
    return delivered;
}

void log_write(enum log_level level, const char *job, const char *format, ...)
{
    char message[PIPE_BUF];
    va_list args;

    if (logger.dropped > 0) {
        snprintf(message, sizeof(message), "%lu log lines were dropped: the reader did not keep up",
                 logger.dropped);
        if (emit(LOG_LEVEL_WARNING, NULL, message))
            logger.dropped = 0;
    }
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    logger.dropped += !emit(level, job, message);
}
