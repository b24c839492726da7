#include "daemon/server/page.h"

#include <inttypes.h>
#include <stdio.h>

#include "sys/clock.h"

/* The time for one page. The first few items get longer, so that a small listing is always whole.
 */
#define PAGE_US 1000
#define PAGE_LEAST_ITEMS 20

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
        page.count += selector_has_job(&options->selector, entry) && write(call, entry, context);
        if (page_is_full(call, &page)) {
            snprintf(next, sizeof(next), "%" PRIu32, position);
            return page_end(call, &page, call_next_job(call, &position) ? next : NULL);
        }
    }
    return page_end(call, &page, NULL);
}
