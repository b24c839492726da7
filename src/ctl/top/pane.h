/* pane.h - one of aectl's own commands, run in a child process, and the text that it has printed.
 */
#pragma once

#include <sys/types.h>

#include "ctl/common/ctl.h"

#define PANE_MAX_WORDS 4

/* Set `fd` to -1 and zero the rest. */
struct pane {
    pid_t pid;
    int fd; /* -1 once the command has ended */
    bool has_failed;
    struct buf text;  /* styled; of a long output only the end */
    bool is_previous; /* the text is the previous command's, and stays until there is a new one */
};

/* `words` end with NULL. The command gets the style and the socket of `ctl`. */
void pane_start(struct pane *pane, const struct ctl *ctl, const char *const *words);

/* Call when `fd` is readable. */
void pane_read(struct pane *pane);

/* End the command, and forget its text. */
void pane_close(struct pane *pane);
