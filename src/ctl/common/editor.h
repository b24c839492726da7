/* editor.h - let the user edit a text in $VISUAL or $EDITOR, and never lose the edit. */
#pragma once

#include "ctl/common/ctl.h"

struct editor {
    const char *file_name; /* editors choose their syntax highlighting by this name */
    const char *original;
    size_t size, limit;

    /* Check and apply the edit, which is in the file at `path`; fail with `ctl->err`. */
    bool (*save)(struct ctl *ctl, const char *path, const struct buf *edit, void *context);
    void *context;
};

/* Run the editor until the text is saved or left unchanged. If the user gives up, the edited
 * file is kept and the error names it. */
bool editor_run(struct ctl *ctl, const struct editor *editor, bool *changed);
