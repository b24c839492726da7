#include "engine/tails.h"

#include <assert.h>

#include "base/mem.h"

#define WORTH_SHARING_BYTES 24

const char *tails_find_start(const char *def)
{
    DEF_EACH (item, def) {
        /* Searches through `after` hold on to many definitions at once. */
        if (item_field(item) == FIELD_AFTER)
            break;
        if (item_field(item) > FIELD_ARGV)
            return def_size(item) > WORTH_SHARING_BYTES ? item : NULL;
    }
    return NULL;
}

struct tail *tails_take(struct tail **tails, const char *items)
{
    size_t size = def_size(items);
    struct tail *tail;

    HASH_FIND(hh, *tails, items, size, tail);
    if (!tail) {
        tail = mem_zalloc(sizeof(*tail) + size);
        tail->size = size;
        memcpy(tail->items, items, size);
        HASH_ADD_KEYPTR(hh, *tails, tail->items, size, tail);
    }
    tail->users++;
    return tail;
}

void tails_give_back(struct tail **tails, struct tail *tail)
{
    if (--tail->users > 0)
        return;
    assert(*tails);
    HASH_DELETE(hh, *tails, tail);
    free(tail);
}
