/* audit.h - who changed what: an entry in `aectl events` and in the log for each request that is
 * carried out, if its command has COMMAND_CHANGES or COMMAND_SETTLES.
 *
 * An entry goes into the commit that holds its change, so a change that was confirmed always has
 * one. If that commit fails and the change is undone, a second entry says so. */
#pragma once

#include "daemon/persist/commit.h"
#include "daemon/server/call.h"

struct audit;

struct audit *audit_new(struct database *database, struct owners *owners, struct commit *commit,
                        struct events *events);
void audit_free(struct audit *audit);

bool audit_covers(const struct command *command);

/* Have so many entries come since the last commit that further requests must wait for the next? */
bool audit_is_backed_up(const struct audit *audit);

/* A handler calls this for each job that it changes and that its request does not name. */
void audit_name_job(struct audit *audit, uint32_t owner, const char *name);

/* The request has been carried out, and has this reply. The entry is held back, because a later
 * request of the same transaction may still fail. */
void audit_hold(struct audit *audit, const struct call *call, const struct request *request,
                const char *reply);

/* Record what is held, or drop it. `is_undoable` if a failed commit would undo it. */
void audit_record(struct audit *audit, struct client *client, bool is_undoable);
void audit_drop(struct audit *audit);

/* The client has left while its request was under way, which may therefore still take effect. */
void audit_record_departure(struct audit *audit, struct client *client);
