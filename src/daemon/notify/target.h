/* target.h - where a letter goes, and the command that takes it there.
 *
 * The command is made anew for each try, so that putting a URL, a notifier's command or the
 * sendmail setting right also frees the letters that wait. */
#pragma once

#include "daemon/daemon.h"
#include "store/outbox.h"

struct envelope {
    enum notifier_kind kind;
    const char *name;   /* in the settings, or NULL for the job's own */
    const char *target; /* mail may have several, with commas between */

    /* Each may be NULL. */
    const char *user;   /* who sends the mail, if not the job's owner */
    const char *sender; /* of mail */
    const char *signal; /* to append to a ping URL's path */
};

/* As the `def` of a letter. */
void envelope_pack(const struct envelope *envelope, struct draft *draft);

/* Fill in a helper's definition and its stdin. It has a `user` only if that is not the owner. */
void envelope_open(struct daemon *daemon, const struct notification *letter, struct draft *command,
                   struct buf *input);
