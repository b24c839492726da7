/* memo.h - recently unpacked definitions. Each slot of a job needs it unpacked at least twice, and
 * reading its numbers again would be a good part of the engine's work. */
#pragma once

#include "job/job.h"

#define MEMO_PLACES 16
#define MEMO_DEF_BYTES 256

/* Zeroed, it is empty. A place is matched by content, so none can go out of date. */
struct memo {
    struct memo_place {
        size_t size;
        char def[MEMO_DEF_BYTES];
        struct job job; /* only its numbers and counts hold */
    } places[MEMO_PLACES];
};

/* The same as job_unpack(). `size` is def_size(). */
void memo_unpack(struct memo *memo, uint32_t job_id, struct job *job, const char *def, size_t size);
