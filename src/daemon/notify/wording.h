/* wording.h - what a notification says: as plain text, as JSON and as mail. */
#pragma once

#include <limits.h>

#include "daemon/common/owners.h"

enum wording_purpose {
    PURPOSE_ALERT,
    PURPOSE_OUTPUT, /* a run's output, as cron mails it */
    PURPOSE_PING,
    PURPOSE_TEST,
};

struct wording {
    /* Set by the caller, who leaves the rest zeroed: */
    struct engine *engine;
    struct owners *owners;
    enum wording_purpose purpose;
    enum alert_kind alert; /* with PURPOSE_ALERT and PURPOSE_OUTPUT */
    const struct entry *entry;
    const struct job *job;
    const struct row *row; /* NULL unless a run or slot is the cause */
    int run_file;          /* with the run's output, or -1 */

    /* Set by wording_compose(): */
    char host[HOST_NAME_MAX + 1];
    struct reference reference; /* as the admin would write it, which its owner may too */
    struct buf headline;        /* one line, with no full stop */
    struct buf text;            /* the whole message for a person */
    struct buf excerpt;         /* the last lines of the output */
};

void wording_compose(struct wording *wording);
void wording_destroy(struct wording *wording);

/* After wording_compose(). With `is_for_admin` the key "job" is OWNER/NAME for a user's job. */
void wording_add_json(const struct wording *wording, bool is_for_admin, struct buf *out);
void wording_add_mail(const struct wording *wording, const char *to, struct buf *out);
