#include "schedule/offsets.h"

#include <time.h>

#include "base/mem.h"
#include "schedule/zonefile.h"

/* Block 0 ends at the epoch. */
#define BLOCK_S (INT64_C(1) << 25)
#define BLOCK_COUNT (CALENDAR_END_S / BLOCK_S + 3)

/* Two changes that cancel out between samples would be missed. The nearest pair since 1970 is
 * almost seven days apart. */
#define SAMPLE_S (4 * DAY_S)

_Static_assert(sizeof(time_t) >= 8, "a 32-bit system needs glibc 2.34 or musl 1.2, or later");

struct offsets {
    char *source;
    int latest_offset;
    struct zone_span *blocks[BLOCK_COUNT]; /* in order; the last of each ends with its block */
};

static void set_tz(const char *value)
{
    if (value ? setenv("TZ", value, 1) : unsetenv("TZ"))
        abort();
    tzset();
}

static int libc_offset(int64_t second)
{
    time_t time = (time_t)second;
    struct tm local;

    return localtime_r(&time, &local) ? (int)local.tm_gmtoff : 0;
}

/* The first second after `low`, and up to `high`, at which `offset` no longer holds. */
static int64_t find_change(int64_t low, int64_t high, int offset)
{
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        if (libc_offset(middle) == offset)
            low = middle;
        else
            high = middle;
    }
    return high;
}

static struct zone_span *sample(int64_t start, int64_t end)
{
    struct zone_span *spans = NULL, span = {start, end, libc_offset(start), 0};
    size_t count = 0;

    for (int64_t known = start; known < end - 1;) {
        int64_t probe = MIN(known + SAMPLE_S, end - 1);
        if (libc_offset(probe) == span.offset) {
            known = probe;
            continue;
        }
        known = span.end = find_change(known, probe, span.offset);
        *ARRAY_PUSH(spans, count) = span;
        int offset = libc_offset(known);
        span = (struct zone_span){known, end, offset, offset - span.offset};
    }
    *ARRAY_PUSH(spans, count) = span;
    return spans;
}

static struct zone_span *load_block(const char *source, int64_t end)
{
    char *saved = mem_strdup(getenv("TZ"));

    /* Change TZ first to force a reload: libc caches a zone file while TZ, or the file's inode
     * and time, stay the same. */
    set_tz("");
    set_tz(source);
    /* Start early, since a change just before the block still decides what is repeated in it. */
    struct zone_span *spans = sample(end - BLOCK_S - DAY_S, end);
    set_tz(saved);
    free(saved);
    return spans;
}

struct offsets *offsets_new(const char *source)
{
    struct offsets *offsets = mem_zalloc(sizeof(*offsets));

    offsets->source = mem_strdup(source);
    return offsets;
}

void offsets_free(struct offsets *offsets)
{
    if (!offsets)
        return;
    for (size_t i = 0; i < BLOCK_COUNT; i++)
        free(offsets->blocks[i]);
    free(offsets->source);
    free(offsets);
}

struct zone_span offsets_find(struct offsets *offsets, int64_t second)
{
    second = MIN(MAX(second, -BLOCK_S), (BLOCK_COUNT - 1) * BLOCK_S - 1);
    int64_t block = (second + BLOCK_S) / BLOCK_S, end = block * BLOCK_S;

    if (!offsets->blocks[block]) {
        /* libc silently uses UTC if it cannot open the file. Such an answer must not be cached. */
        if (*offsets->source == '/' && !zonefile_is_readable(offsets->source))
            return (struct zone_span){end - BLOCK_S, end, offsets->latest_offset, 0};
        offsets->blocks[block] = load_block(offsets->source, end);
    }
    const struct zone_span *span = offsets->blocks[block];
    while (span->end <= second)
        span++;
    offsets->latest_offset = span->offset;
    return *span;
}
