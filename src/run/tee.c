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
#include "sys/file.h"

#define PATIENCE_MS 250 /* for each call, which delays the run's timeout */

/* Put the text, which is escaped, into the form in which it is written. */
static const struct buf *frame(struct output_tee *tee, const char *text)
{
    struct buf *out = &tee->framed;

    buf_clear(out);
    if (tee->format == COPY_JOURNAL) {
        log_entry_journal(out, &tee->fields, text);
        return out;
    }
    if (tee->format == COPY_JSON) {
        log_entry_json(out, &tee->fields, text);
    } else {
        buf_add_str(out, tee->fields.job);
        buf_add_str(out, " | ");
        buf_add_str(out, text);
    }
    buf_add_char(out, '\n');
    return out;
}

void tee_init(struct output_tee *tee, const struct run_request *request, const char *stream)
{
    *tee = (struct output_tee){
        .format = request->copy,
        .fields = {.level = LOG_LEVEL_INFO, .job = request->name},
        .journal = request->copy == COPY_JOURNAL ? log_journal_open() : -1,
    };
    log_entry_add_number(&tee->fields, "run", request->id);
    log_entry_add_text(&tee->fields, "stream", stream);
    tee->room = PIPE_BUF - MIN(frame(tee, "")->len, PIPE_BUF / 2);
}

const char *tee_destination(const struct output_tee *tee)
{
    return tee->format == COPY_JOURNAL ? "the journal, which is absent or did not keep up"
                                       : "stdout, which was not read in time";
}

static bool wait_for_reader(struct output_tee *tee)
{
    struct pollfd out = {tee->format == COPY_JOURNAL ? tee->journal : STDOUT_FILENO, POLLOUT, 0};

    if (tee->stalled || tee->patience_ms <= 0)
        return false;
    struct mono before = clock_mono();
    poll(&out, 1, (int)tee->patience_ms);
    tee->patience_ms -= clock_mono().ms - before.ms;
    return true;
}

static ssize_t write_some(const struct output_tee *tee, const struct buf *data, size_t done)
{
    if (tee->format == COPY_JOURNAL)
        return log_journal_send(tee->journal, data) ? (ssize_t)data->len : -1;
    return write(STDOUT_FILENO, data->data + done, data->len - done);
}

static bool write_out(struct output_tee *tee, const struct buf *data)
{
    for (size_t done = 0; done < data->len;) {
        ssize_t wrote = write_some(tee, data, done);
        tee->stalled = wrote < 0 && (errno != EAGAIN || !wait_for_reader(tee));
        if (tee->stalled)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

static bool report_dropped(struct output_tee *tee)
{
    char notice[100];

    if (tee->dropped_lines == 0)
        return true;
    snprintf(notice, sizeof(notice), "[%" PRId64 " lines dropped: %s was not read in time]",
             tee->dropped_lines, tee->format == COPY_JOURNAL ? "the journal's socket" : "stdout");
    if (!write_out(tee, frame(tee, notice)))
        return false;
    tee->dropped_lines = 0;
    return true;
}

static void flush(struct output_tee *tee)
{
    if (!report_dropped(tee) || !write_out(tee, &tee->batch))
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

/* How much of the escaped text fits in one write, and in `*framed` what that takes up there. */
static size_t measure(const struct output_tee *tee, const char *text, size_t size, size_t *framed)
{
    size_t len = 0, used = 0;

    for (; len < size; len++) {
        size_t cost = tee->format == COPY_JSON ? log_json_size(text[len]) : 1;
        if (used + cost > tee->room)
            break;
        used += cost;
    }
    *framed = PIPE_BUF - tee->room + used;
    return len < size ? cut(text, len) : len;
}

/* A line that is too long for one write becomes several lines. */
static void add_line(struct output_tee *tee, const char *text, size_t size)
{
    size_t done = 0, framed_size;

    buf_clear(&tee->escaped);
    text_escape(&tee->escaped, text, size);
    do {
        const char *rest = buf_str(&tee->escaped) + done;
        size_t len = measure(tee, rest, tee->escaped.len - done, &framed_size);
        /* The journal takes one entry in each datagram. */
        if (tee->batch.len + framed_size > PIPE_BUF || tee->format == COPY_JOURNAL)
            flush(tee);
        buf_clear(&tee->piece);
        buf_add(&tee->piece, rest, len);
        const struct buf *framed = frame(tee, tee->piece.data);
        buf_add(&tee->batch, framed->data, framed->len);
        tee->batch_lines++;
        done += len;
    } while (done < tee->escaped.len);
}

static void end_line(struct output_tee *tee)
{
    const char *text = buf_str(&tee->line);
    size_t len = tee->line.len;

    add_line(tee, text, len - (len > 0 && text[len - 1] == '\r'));
    buf_clear(&tee->line);
}

void tee_add(struct output_tee *tee, const char *data, size_t size)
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

void tee_finish(struct output_tee *tee)
{
    tee->patience_ms = PATIENCE_MS;
    tee->stalled = false;
    if (tee->line.len > 0)
        end_line(tee);
    flush(tee);
    buf_destroy(&tee->line);
    buf_destroy(&tee->escaped);
    buf_destroy(&tee->piece);
    buf_destroy(&tee->framed);
    buf_destroy(&tee->batch);
    file_close(&tee->journal);
}
