/* For a build without libcap or libseccomp. It refuses the key, but can still find it in a database
 * that another build has written. */
#include "run/confine/sandbox.h"

static bool refuse(struct error *err)
{
    return error_set(err, JOB_NO_SANDBOX);
}

bool sandbox_open(struct sandbox **sandbox, struct error *err)
{
    (void)sandbox;
    return refuse(err);
}

void sandbox_step_back(struct sandbox *sandbox)
{
    (void)sandbox;
}

bool sandbox_isolate(struct sandbox *sandbox, const struct job *job, struct error *err)
{
    (void)sandbox, (void)job;
    return refuse(err);
}

bool sandbox_filter(struct error *err)
{
    return refuse(err);
}

bool sandbox_enter(const struct sandbox *sandbox, const struct job *job, struct error *err)
{
    (void)sandbox, (void)job;
    return refuse(err);
}

void sandbox_close(struct sandbox *sandbox)
{
    (void)sandbox;
}
