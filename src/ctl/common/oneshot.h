/* oneshot.h - numbered jobs that run once, with the meaning that at(1) gives them. */
#pragma once

#include "ctl/common/ctl.h"

enum oneshot_mail {
    ONESHOT_MAIL_NEVER,
    ONESHOT_MAIL_OUTPUT,
    ONESHOT_MAIL_ALWAYS,
};

struct oneshot {
    struct wall at;
    char queue; /* queues b and A to Z also wait for a low load */
    enum oneshot_mail mail;
    const char *mail_to; /* NULL for the caller */
};

/* Add the one-shot's time, queue and mail to a definition. */
bool oneshot_describe(struct ctl *ctl, const struct oneshot *oneshot, struct draft *draft);

/* Add the caller's directory, umask and environment. */
bool oneshot_capture(struct draft *draft, struct error *err);

/* Add a script as the command. */
bool oneshot_script(struct draft *draft, const struct buf *script, struct error *err);

/* Read a script from a file, or from standard input for NULL, with a prompt if that is a terminal.
 */
bool oneshot_read_script(struct ctl *ctl, const char *path, struct draft *draft);

/* Send the job to the daemon, and get its number. `owner` is "" for the caller. */
bool oneshot_submit(struct ctl *ctl, const char *owner, const char *def, int64_t *number);
