#include "run/echo.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/clock.h"

#define SEPARATOR " | "
#define NAME_MAX_BYTES 512
#define PATIENCE_MS 250 /* for each call; the run's timeout is not watched meanwhile */

static bool wait_for_reader(struct echo *echo)
{
    struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};

    if (echo->stalled || echo->patience_ms <= 0)
        return false;
    struct mono before = clock_mono();
    poll(&out, 1, (int)echo->patience_ms);
    echo->patience_ms -= clock_mono().ms - before.ms;
    return true;
}

static bool write_out(struct echo *echo, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(STDOUT_FILENO, data + done, size - done);
        echo->stalled = wrote < 0 && (errno != EAGAIN || !wait_for_reader(echo));
        if (echo->stalled)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

static bool report_dropped(struct echo *echo)
{
    char notice[NAME_MAX_BYTES + 100];

    if (echo->dropped_lines == 0)
        return true;
    snprintf(notice, sizeof(notice),
             "%.*s" SEPARATOR "[%" PRId64 " lines dropped: stdout was not read in time]\n",
             NAME_MAX_BYTES, echo->name, echo->dropped_lines);
    if (!write_out(echo, notice, strlen(notice)))
        return false;
    echo->dropped_lines = 0;
    return true;
}

static void flush(struct echo *echo)
{
    if (!report_dropped(echo) || !write_out(echo, echo->batch.data, echo->batch.len))
        echo->dropped_lines += echo->batch_lines;
    buf_clear(&echo->batch);
    echo->batch_lines = 0;
}

/* The longest start of `text`, which is longer than `limit`, that splits no UTF-8 character. */
static size_t cut(const char *text, size_t limit)
{
    size_t len = limit;

    while (len > limit - 3 && ((unsigned char)text[len] & 0xc0) == 0x80)
        len--;
    return len;
}

/* What is too long for one write becomes several lines. */
static void add_line(struct echo *echo, const char *text, size_t size)
{
    size_t name_len = strnlen(echo->name, NAME_MAX_BYTES);
    size_t frame = name_len + strlen(SEPARATOR "\n"), room = PIPE_BUF - frame, done = 0;

    buf_clear(&echo->escaped);
    text_escape(&echo->escaped, text, size);
    do {
        const char *rest = buf_str(&echo->escaped) + done;
        size_t left = echo->escaped.len - done, len = left > room ? cut(rest, room) : left;
        if (echo->batch.len + frame + len > PIPE_BUF)
            flush(echo);
        buf_add(&echo->batch, echo->name, name_len);
        buf_add_str(&echo->batch, SEPARATOR);
        buf_add(&echo->batch, rest, len);
        buf_add_char(&echo->batch, '\n');
        echo->batch_lines++;
        done += len;
    } while (done < echo->escaped.len);
}

static void end_line(struct echo *echo)
{
    const char *text = buf_str(&echo->line);
    size_t len = echo->line.len;

    add_line(echo, text, len - (len > 0 && text[len - 1] == '\r'));
    buf_clear(&echo->line);
}

void echo_add(struct echo *echo, const char *data, size_t size)
{
    echo->patience_ms = PATIENCE_MS;
    for (const char *end = data + size; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        buf_add(&echo->line, data, (size_t)((newline ? newline : end) - data));
        if (newline)
            end_line(echo);
        data = newline ? newline + 1 : end;
    }
    if (echo->line.len > PIPE_BUF) {
        size_t len = cut(echo->line.data, echo->line.len - 1);
        add_line(echo, echo->line.data, len);
        buf_consume(&echo->line, len);
    }
    flush(echo);
}

void echo_finish(struct echo *echo)
{
    echo->patience_ms = PATIENCE_MS;
    echo->stalled = false;
    if (echo->line.len > 0)
        end_line(echo);
    flush(echo);
    buf_destroy(&echo->line);
    buf_destroy(&echo->escaped);
    buf_destroy(&echo->batch);
}
