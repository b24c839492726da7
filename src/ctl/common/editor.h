/* editor.h - let the user edit a text in $VISUAL or $EDITOR, and never lose the edit. */
#pragma once

#include "ctl/common/ctl.h"

struct editor {
    const char *file_name; /* editors choose their mode by it */
    const char *original;
    size_t size, limit;

    /* Check and apply the edit, which is in the file at `path`; fail with `ctl->err`. */
    bool (*save)(struct ctl *ctl, const char *path, const struct buf *edit, void *context);
    void *context;
};

/* Edit until the text is saved or left unchanged, or the user gives up: then the file stays, and
 * the message says where. */
bool editor_run(struct ctl *ctl, const struct editor *editor, bool *changed);
