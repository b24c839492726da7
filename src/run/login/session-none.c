/* session.h for a build without PAM. */
#include <stddef.h>

#include "run/login/session.h"

bool session_open(const struct account *account, struct session **session, struct error *err)
{
    (void)account;
    (void)err;
    *session = NULL;
    return true;
}

char **session_environment(struct session *session)
{
    (void)session;
    return NULL;
}

void session_lift_limits(const struct session *session)
{
    (void)session;
}

void session_close(struct session *session)
{
    (void)session;
}
