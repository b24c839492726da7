/* page.h - a long reply is given a page at a time, so that it never holds up the loop. */
#pragma once

#include "daemon/server/call_options.h"

#define PAGE_MAX_BYTES (128 * KIB)

struct page {
    size_t start;
    int64_t count, limit;
    int64_t began_us;
};

struct page page_begin(const struct call *call, const struct call_options *options);

/* Ask after each item that was looked at, whether or not it was written. */
bool page_is_full(const struct call *call, const struct page *page);

/* NULL ends the listing. */
enum answer page_end(struct call *call, const struct page *page, const char *cursor);

/* For a page that holds one string in place of an array. */
void page_write_cursor(struct call *call, const char *cursor);

/* Visit the caller's jobs from the CURSOR on; `write` gives false if it wrote nothing. */
enum answer page_of_jobs(struct call *call, const struct call_options *options,
                         bool (*write)(struct call *, struct entry *, const void *context),
                         const void *context);
