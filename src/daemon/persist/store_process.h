/* store_process.h - the one aecron-store, shared by the parts that make requests of it. Each part
 * makes its requests through `writer`, and enters itself as the listener for their answers. */
#pragma once

#include "daemon/common/helper.h"
#include "store/writer.h"

enum store_answer {
    STORE_ANSWER_COMMIT,
    STORE_ANSWER_STAMP,
    STORE_ANSWER_PRUNE,
    STORE_ANSWER_BACKUP,
    STORE_ANSWER_KINDS,
};

struct store_listener {
    void (*hear)(void *context, const char *failure);
    void *context;
};

struct store_process {
    struct writer *writer;
    struct helpers *helpers;
    struct store_listener listeners[STORE_ANSWER_KINDS];
    bool met_damage; /* in the last commit */
};

void store_process_init(struct store_process *process, aeEventLoop *loop, const char *state_dir,
                        struct helpers *helpers);
void store_process_destroy(struct store_process *process);
