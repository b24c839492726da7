/* top.h - the state of `aectl top`. keys.c changes it, layout.c draws it, and main.c keeps it up to
 * date with the daemon. */
#pragma once

#include "ctl/top/overview.h"
#include "ctl/top/pane.h"

/* A key that runs a command of aectl on the selected job. */
struct top_binding {
    char key;
    const char *command, *flag;
    const char *question; /* the verb that asks for confirmation; NULL if the command only shows */
    bool takes_run;       /* on a run, it applies to that run alone */
    bool follows;         /* the view keeps to the end of the text */
    bool shows_others;    /* what happens to other jobs changes the text too */
};

/* A binding, and what was selected when its key was pressed. */
struct top_request {
    const struct top_binding *binding; /* NULL for none */
    char *job;
    int64_t run; /* or 0 */
};

struct top {
    struct ctl *ctl;
    struct overview overview;
    size_t selected; /* an item */
    bool has_moved;  /* until then, the first item stays selected, whichever that is */
    size_t scroll;   /* the first line of the overview that is shown */

    struct buf filter;
    bool is_filtering, shows_help, is_done;
    bool needs_fetch;   /* at once, since the user waits for it */
    struct buf failure; /* why the overview is out of date, or empty */

    struct top_request shown; /* in `pane`, in place of the overview */
    struct pane pane;
    size_t pane_scroll; /* its first line that is shown, or SIZE_MAX to follow the end */
    size_t pane_last_scroll;
    bool is_pane_stale;

    struct top_request asked; /* awaits confirmation */
    struct pane action;       /* the last that was confirmed */
};
