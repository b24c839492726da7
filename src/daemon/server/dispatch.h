/* dispatch.h - from a request to its handler. Every check of who may do what is made here or in
 * target.c, from the command table, so that no handler can forget one. */
#pragma once

#include "daemon/exec/lookup.h"
#include "daemon/server/transaction.h"

struct dispatcher {
    handler *const *handlers; /* by command */
    const struct command_parts *parts;
    struct database *database;
    struct owners *owners;

    /* NULL where no daemon is running. Only the commands with COMMAND_OFFLINE then work. */
    struct commit *commit;
    struct lookups *lookups;
    struct audit *audit;
};

enum answer dispatch_request(const struct dispatcher *dispatcher, struct client *client);

/* For EXEC, whose call is `exec`: */

/* Look up the other user that the request names; LOOKUP_DONE if it names none. */
enum lookup dispatch_look_up_user(const struct call *exec, const struct queued_request *queued);

/* Make the request's checks without carrying it out. False after answering with an error. `*job`
 * becomes the job that it names, or NULL. */
bool dispatch_check_queued(const struct call *exec, const struct queued_request *queued,
                           const struct entry **job);

/* Carry the request out and add its reply. False if that is an error. */
bool dispatch_queued(const struct call *exec, const struct queued_request *queued);
