/* table.h - uthash, for items whose handle is called `hh`. */
#pragma once

#include <uthash.h>

/* Empty the table, and call `release` on each item. */
#define HASH_RELEASE_ALL(head, release)                                                            \
    do {                                                                                           \
        __typeof__(head) item_ = (head), next_;                                                    \
        HASH_CLEAR(hh, head);                                                                      \
        for (; item_; item_ = next_) {                                                             \
            next_ = item_->hh.next;                                                                \
            release(item_);                                                                        \
        }                                                                                          \
    } while (0)
