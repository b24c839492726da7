/* session.h - the PAM session of a run as another user. */
#pragma once

#include "run/login/account.h"

struct session;

/* Join the account's groups, check that the account may be used, and open a session, which changes
 * the calling process. In a build without PAM this does nothing, and `*session` is NULL. */
bool session_open(const struct account *account, struct session **session, struct error *err);

/* The other functions accept a NULL session. */

/* The session's variables as NAME=VALUE, ending in NULL; or NULL. */
char **session_environment(struct session *session);

/* The user's limits are for the job. Call this after the fork, to lift them from the supervisor. */
void session_lift_limits(const struct session *session);

void session_close(struct session *session);
