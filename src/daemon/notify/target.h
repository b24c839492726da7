/* target.h - where a notification goes, and the command that takes it there.
 *
 * The command is made anew for each attempt. Correcting a URL or its options, a notifier's command
 * or the sendmail setting therefore also frees the notifications that already wait. */
#pragma once

#include "config/settings.h"
#include "engine/engine.h"
#include "store/outbox.h"

struct notify_target {
    enum notifier_kind kind;
    const char *name;    /* of the notifier in the settings, or NULL for the job's own */
    const char *address; /* a URL, a command, or mail addresses with commas between */

    /* Each may be NULL. */
    const char *options;   /* of a URL; see struct notifier */
    const char *user;      /* who sends the mail, if not the job's owner */
    const char *mail_from; /* for sendmail -f */
    const char *ping_path; /* to append to a ping URL's path */
    const char *ping_rid;  /* "rid=UUID", to add to a ping URL's query */

    bool is_default_mail; /* see engine/backoff.h */
};

/* Hashes of where a notification would go now. The address is a URL, a command, or one channel of
 * mail. The host is that of the URL, the command again, or the sendmail program. */
struct destination {
    uint64_t address, host;
};

/* Make the `def` of a notification. The outbox stores it, so its fields must not change. */
void target_pack(const struct notify_target *target, struct draft *draft);

/* The result points into `def`. */
struct notify_target target_unpack(const char *def);

struct destination target_destination(struct engine *engine, const struct settings *settings,
                                      const struct notification *notification);

/* Fill in a helper's definition and its stdin. It has a `user` only if that is not the owner. */
void target_command(struct engine *engine, const struct settings *settings,
                    const struct notification *notification, struct draft *command,
                    struct buf *input);
