#include "store/vfs/journal.h"

#include <assert.h>
#include <string.h>

#include "base/mem.h"
#include "base/units.h"

#define HEADER_BYTES 32
#define FRAME_HEADER_BYTES 24
#define PAGE_MIN_BYTES 512

#define BLOCK_BYTES (4 * KIB)
#define GATHERED_MAX_BYTES (64 * KIB)

static int write_ending_at(struct journal *journal, const void *data, int size, int64_t end)
{
    return journal->plain->xWrite(journal->file, data, size, end - size);
}

/* Block by block: Linux caches a longer write as one large page, and counts all of that as written
 * each time that a small commit later changes a part of it. */
static int flush(struct journal *journal)
{
    struct buf *gathered = &journal->gathered;
    int64_t start = journal->end - (int64_t)gathered->len;
    int code = SQLITE_OK;

    for (int64_t at = start, end; code == SQLITE_OK && at < journal->end; at = end) {
        end = MIN(at - at % BLOCK_BYTES + BLOCK_BYTES, journal->end);
        code = write_ending_at(journal, gathered->data + (at - start), (int)(end - at), end);
    }
    buf_clear(gathered);
    return code;
}

/* Before a write at `offset`. If that does not follow the tail, the tail's frame no longer counts.
 * The tail may hold secrets that have since been deleted. */
static int settle_tail(struct journal *journal, int64_t offset)
{
    struct journal_tail *tail = shared_index_tail(journal->index);

    if (!tail || !tail->end)
        return SQLITE_OK;
    int code =
        tail->end == offset ? write_ending_at(journal, tail->bytes, tail->size, offset) : SQLITE_OK;
    if (code != SQLITE_OK)
        return code;
    tail->end = 0;
    memset(tail->bytes, 0, (size_t)tail->size);
    return SQLITE_OK;
}

/* A tail comes in two writes if it begins in the frame's header. False if it has no room. */
static bool keep_tail(struct journal *journal, const void *data, int size, int64_t offset)
{
    struct journal_tail *tail = shared_index_tail(journal->index);

    if (!tail)
        return false;
    int kept = tail->end ? tail->size : 0;
    if (kept + size > JOURNAL_TAIL_MAX_BYTES || (kept && tail->end != offset))
        return false;
    memcpy(tail->bytes + kept, data, (size_t)size);
    tail->size = kept + size;
    tail->end = offset + size;
    return true;
}

int journal_read(struct journal *journal, void *data, int size, int64_t offset)
{
    const struct journal_tail *tail = shared_index_tail(journal->index);
    bool is_page = size >= PAGE_MIN_BYTES && (size & (size - 1)) == 0;
    int code = flush(journal);

    if (tail && is_page && tail->end == offset + size)
        offset -= FRAME_HEADER_BYTES + size;
    return code == SQLITE_OK ? journal->plain->xRead(journal->file, data, size, offset) : code;
}

int journal_write(struct journal *journal, const void *data, int size, int64_t offset)
{
    if (journal->state == JOURNAL_SYNCED && keep_tail(journal, data, size, offset))
        return SQLITE_OK;
    int code = settle_tail(journal, offset);
    if (code == SQLITE_OK &&
        (offset != journal->end || journal->gathered.len >= GATHERED_MAX_BYTES))
        code = flush(journal);
    if (code != SQLITE_OK)
        return code;
    journal->end = offset + size;
    if (journal->state != JOURNAL_GATHERING)
        return write_ending_at(journal, data, size, journal->end);
    buf_add(&journal->gathered, data, (size_t)size);
    return SQLITE_OK;
}

int journal_sync(struct journal *journal, int flags)
{
    int code = flush(journal);

    /* A journal that starts over has its header synced first. */
    if (journal->state == JOURNAL_GATHERING && journal->end > HEADER_BYTES)
        journal->state = JOURNAL_SYNCED;
    return code == SQLITE_OK ? journal->plain->xSync(journal->file, flags) : code;
}

int journal_commit(struct journal *journal, sqlite3_stmt *commit)
{
    journal->state = JOURNAL_GATHERING;
    int code = sqlite3_step(commit);

    assert(code != SQLITE_DONE || journal->gathered.len == 0);
    journal->state = JOURNAL_DIRECT;
    buf_destroy(&journal->gathered);
    return code;
}
