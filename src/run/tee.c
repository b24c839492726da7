#include "run/tee.h"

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
#define PATIENCE_MS 250 /* for each call, which delays the run's timeout */

static bool wait_for_reader(struct stdout_tee *tee)
{
    struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};

    if (tee->stalled || tee->patience_ms <= 0)
        return false;
    struct mono before = clock_mono();
    poll(&out, 1, (int)tee->patience_ms);
    tee->patience_ms -= clock_mono().ms - before.ms;
    return true;
}

static bool write_out(struct stdout_tee *tee, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(STDOUT_FILENO, data + done, size - done);
        tee->stalled = wrote < 0 && (errno != EAGAIN || !wait_for_reader(tee));
        if (tee->stalled)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

static bool report_dropped(struct stdout_tee *tee)
{
    char notice[NAME_MAX_BYTES + 100];

    if (tee->dropped_lines == 0)
        return true;
    snprintf(notice, sizeof(notice),
             "%.*s" SEPARATOR "[%" PRId64 " lines dropped: stdout was not read in time]\n",
             NAME_MAX_BYTES, tee->name, tee->dropped_lines);
    if (!write_out(tee, notice, strlen(notice)))
        return false;
    tee->dropped_lines = 0;
    return true;
}

static void flush(struct stdout_tee *tee)
{
    if (!report_dropped(tee) || !write_out(tee, tee->batch.data, tee->batch.len))
        tee->dropped_lines += tee->batch_lines;
    buf_clear(&tee->batch);
    tee->batch_lines = 0;
}

/* The longest start of `text`, which is longer than `limit`, that splits no UTF-8 character. */
static size_t cut(const char *text, size_t limit)
{
    size_t len = limit;

    while (len > limit - 3 && ((unsigned char)text[len] & 0xc0) == 0x80)
        len--;
    return len;
}

/* A line that is too long for one write becomes several lines. */
static void add_line(struct stdout_tee *tee, const char *text, size_t size)
{
    size_t name_len = strnlen(tee->name, NAME_MAX_BYTES);
    size_t frame = name_len + strlen(SEPARATOR "\n"), room = PIPE_BUF - frame, done = 0;

    buf_clear(&tee->escaped);
    text_escape(&tee->escaped, text, size);
    do {
        const char *rest = buf_str(&tee->escaped) + done;
        size_t left = tee->escaped.len - done, len = left > room ? cut(rest, room) : left;
        if (tee->batch.len + frame + len > PIPE_BUF)
            flush(tee);
        buf_add(&tee->batch, tee->name, name_len);
        buf_add_str(&tee->batch, SEPARATOR);
        buf_add(&tee->batch, rest, len);
        buf_add_char(&tee->batch, '\n');
        tee->batch_lines++;
        done += len;
    } while (done < tee->escaped.len);
}

static void end_line(struct stdout_tee *tee)
{
    const char *text = buf_str(&tee->line);
    size_t len = tee->line.len;

    add_line(tee, text, len - (len > 0 && text[len - 1] == '\r'));
    buf_clear(&tee->line);
}

void tee_add(struct stdout_tee *tee, const char *data, size_t size)
{
    tee->patience_ms = PATIENCE_MS;
    for (const char *end = data + size; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        buf_add(&tee->line, data, (size_t)((newline ? newline : end) - data));
        if (newline)
            end_line(tee);
        data = newline ? newline + 1 : end;
    }
    if (tee->line.len > PIPE_BUF) {
        size_t len = cut(tee->line.data, tee->line.len - 1);
        add_line(tee, tee->line.data, len);
        buf_consume(&tee->line, len);
    }
    flush(tee);
}

void tee_finish(struct stdout_tee *tee)
{
    tee->patience_ms = PATIENCE_MS;
    tee->stalled = false;
    if (tee->line.len > 0)
        end_line(tee);
    flush(tee);
    buf_destroy(&tee->line);
    buf_destroy(&tee->escaped);
    buf_destroy(&tee->batch);
}
