#include "daemon/server/call.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "daemon/common/owners.h"
#include "schedule/timespec.h"
#include "sys/clock.h"

/* A guess is not worth a search through more jobs than this. */
#define SUGGESTIONS_MAX 2000
#define TEXT_OPTION_MAX 1024

/* Matching takes as long as the pattern times the name, and cannot stop within a job. */
#define GLOB_MAX_BYTES 256

/* The time for one page. A first few items get longer, so that a small listing is always whole. */
#define PAGE_US 1000
#define PAGE_LEAST_ITEMS 20

static const struct {
    const char *name;
    enum {
        TAKES_NOTHING,
        TAKES_TEXT,
        TAKES_NUMBER,
        TAKES_DURATION,
        TAKES_TIME
    } takes;
    int64_t least;
} option_table[OPTION_KINDS] = {
    [OPTION_CURSOR] = {"CURSOR", TAKES_TEXT},
    [OPTION_COUNT] = {"COUNT", TAKES_NUMBER, 1},
    [OPTION_MATCH] = {"MATCH", TAKES_TEXT},
    [OPTION_FAILED] = {"FAILED", TAKES_NOTHING},
    [OPTION_STARTED] = {"STARTED", TAKES_NOTHING},
    [OPTION_DEFINITIONS] = {"DEFINITIONS", TAKES_NOTHING},
    [OPTION_SINCE] = {"SINCE", TAKES_TIME},
    [OPTION_UNTIL] = {"UNTIL", TAKES_TIME},
    [OPTION_FOR] = {"FOR", TAKES_DURATION},
    [OPTION_REASON] = {"REASON", TAKES_TEXT},
    [OPTION_RUN] = {"RUN", TAKES_NUMBER, 1},
    [OPTION_OFFSET] = {"OFFSET", TAKES_NUMBER, 0},
    [OPTION_WAIT] = {"WAIT", TAKES_NOTHING},
    [OPTION_REPLACE] = {"REPLACE", TAKES_NOTHING},
};

enum answer call_ok(struct call *call)
{
    resp_simple(call->out, "OK");
    return ANSWER_GIVEN;
}

enum answer call_fail(struct call *call, const char *code, const char *format, ...)
{
    struct buf message = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    resp_error(call->out, code, message.data);
    buf_destroy(&message);
    return ANSWER_GIVEN;
}

enum answer call_refuse(struct call *call, const struct refusal *refusal)
{
    return call_fail(call, refusal->code, "%s", refusal->why.text);
}

enum answer call_no_such_job(struct call *call)
{
    struct suggestion suggestion = {.typed = call->name};
    const struct entry *entry;
    struct error err;

    for (uint32_t position = 0;
         position < SUGGESTIONS_MAX && (entry = call_next_job(call, &position));) {
        if (entry->owner == call->owner)
            suggestion_offer(&suggestion, entry_name(entry));
    }
    suggestion_fail(&suggestion, "job", &err);
    return call_fail(call, "NOTFOUND", "%s", err.text);
}

struct entry *call_next_job(const struct call *call, uint32_t *position)
{
    struct entry *entry;

    while ((entry = registry_next(&call->daemon->engine.jobs, position)) &&
           !call_sees(call, entry->owner))
        continue;
    return entry;
}

bool call_read_time(struct call *call, const char *text, struct wall *instant)
{
    struct error err;

    if (timespec_parse_any(text, daemon_host_zone(call->daemon), aeWallNow(call->daemon->loop),
                           instant, &err))
        return true;
    call_fail(call, "INVALID", "%s", err.text);
    return false;
}

static bool read_value(struct call *call, enum option option, const char *text, int64_t *number)
{
    struct wall instant = {0};
    struct error err;
    bool ok;

    switch (option_table[option].takes) {
    case TAKES_TIME:
        ok = call_read_time(call, text, &instant);
        *number = instant.ms;
        return ok;
    case TAKES_NUMBER:
        ok = number_parse(text, option_table[option].least, INT64_MAX / 8192, number, &err);
        break;
    case TAKES_DURATION:
        ok = duration_parse(text, number, &err) && (*number > 0 || error_set(&err, "it is zero"));
        break;
    default:
        ok = strlen(text) <= TEXT_OPTION_MAX ||
             error_set(&err, "it is over the limit of %d bytes", TEXT_OPTION_MAX);
    }
    if (!ok)
        call_fail(call, "INVALID", "%s: %s", option_table[option].name, err.text);
    return ok;
}

bool call_read_options(struct call *call, unsigned allowed, struct call_options *options)
{
    *options = (struct call_options){0};
    for (size_t i = 0; i < call->count; i++) {
        enum option option = 0;
        while (option < OPTION_KINDS && strcasecmp(option_table[option].name, call->args[i]) != 0)
            option++;
        bool known = option < OPTION_KINDS && (allowed >> option & 1);
        if (!known || (option_table[option].takes != TAKES_NOTHING && i + 1 == call->count)) {
            call_fail(call, "ERR", "\"%.60s\" %s; usage: %s %s", call->args[i],
                      known ? "needs a value" : "is not an option here", call->command->name,
                      call->command->usage);
            return false;
        }
        i += option_table[option].takes != TAKES_NOTHING;
        options->text[option] = call->args[i];
        if (!read_value(call, option, call->args[i], &options->number[option]))
            return false;
        if (option == OPTION_MATCH &&
            (options->glob_count == GLOBS_MAX || call->sizes[i] > GLOB_MAX_BYTES)) {
            call_fail(call, "LIMIT", "there may be at most %d patterns, of %d bytes each",
                      GLOBS_MAX, GLOB_MAX_BYTES);
            return false;
        }
        if (option == OPTION_MATCH)
            options->globs[options->glob_count++] = call->args[i];
    }
    return true;
}

bool call_matches(const struct call *call, const struct call_options *options,
                  const struct entry *entry)
{
    struct reference reference;

    if (options->glob_count == 0)
        return true;
    owners_reference(call->daemon, call->client->owner, entry->owner, entry_name(entry),
                     &reference);
    for (size_t i = 0; i < options->glob_count; i++) {
        const char *glob = options->globs[i];
        if (fnmatch(glob, strchr(glob, '/') ? reference.text : entry_name(entry), 0) == 0)
            return true;
    }
    return false;
}

struct page page_begin(const struct call *call, const struct call_options *options)
{
    return (struct page){
        .start = call->out->buf.len,
        .limit = options->text[OPTION_COUNT] ? options->number[OPTION_COUNT] : INT64_MAX,
        .began_us = clock_mono_us(),
    };
}

bool page_is_full(const struct call *call, const struct page *page)
{
    return page->count >= page->limit || call->out->buf.len - page->start >= PAGE_MAX_BYTES ||
           (page->count >= PAGE_LEAST_ITEMS ? 1 : 4) * PAGE_US <= clock_mono_us() - page->began_us;
}

void page_write_cursor(struct call *call, const char *cursor)
{
    resp_array(call->out, 2);
    resp_text(call->out, cursor ? cursor : "0");
}

enum answer page_end(struct call *call, const struct page *page, const char *cursor)
{
    struct buf *out = &call->out->buf;
    size_t size = out->len - page->start;
    char *items = mem_copy(buf_str(out) + page->start, size);

    buf_set_len(out, page->start);
    page_write_cursor(call, cursor);
    resp_array(call->out, (size_t)page->count);
    buf_add(out, items, size);
    free(items);
    return ANSWER_GIVEN;
}

bool call_read_cursor(struct call *call, const struct call_options *options, int64_t most,
                      int64_t *cursor)
{
    const char *text = options->text[OPTION_CURSOR];
    struct error err;

    *cursor = 0;
    if (!text || number_parse(text, 0, most, cursor, &err))
        return true;
    call_fail(call, "INVALID", "CURSOR: %s", err.text);
    return false;
}

enum answer page_of_jobs(struct call *call, const struct call_options *options,
                         bool (*write)(struct call *, struct entry *, const void *context),
                         const void *context)
{
    struct page page = page_begin(call, options);
    struct entry *entry;
    char next[16];
    int64_t cursor;

    if (!call_read_cursor(call, options, UINT32_MAX, &cursor))
        return ANSWER_GIVEN;
    for (uint32_t position = (uint32_t)cursor; (entry = call_next_job(call, &position));) {
        page.count += call_matches(call, options, entry) && write(call, entry, context);
        if (page_is_full(call, &page)) {
            snprintf(next, sizeof(next), "%" PRIu32, position);
            return page_end(call, &page, call_next_job(call, &position) ? next : NULL);
        }
    }
    return page_end(call, &page, NULL);
}
