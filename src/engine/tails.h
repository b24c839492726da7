/* tails.h - the part of their definitions that jobs have in common, kept once.
 * The keys that follow the command are much the same throughout a crontab, or a file with defaults,
 * and are often most of the text. */
#pragma once

#include <uthash.h>

#include "job/def.h"

struct tail {
    UT_hash_handle hh;
    size_t users;
    size_t size;
    char items[]; /* a definition */
};

/* Where the tail of `def` starts, or NULL if it is better left whole. */
const char *tails_find_start(const char *def);

/* `*tails` is the set, which starts as NULL. */
struct tail *tails_take(struct tail **tails, const char *items);
void tails_give_back(struct tail **tails, struct tail *tail);
