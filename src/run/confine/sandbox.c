#include "run/confine/sandbox.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/mem.h"
#include "run/confine/capabilities.h"
#include "run/confine/filter.h"
#include "run/confine/pids.h"
#include "run/confine/view.h"
#include "sys/file.h"

struct sandbox {
    struct pid_namespace pids;
    struct capabilities *capabilities;
};

static bool fail(struct error *err)
{
    return error_set(err, "sandbox: %s", err->text);
}

bool sandbox_open(struct sandbox **sandbox, struct error *err)
{
    *sandbox = mem_zalloc(sizeof(**sandbox));
    return pids_open(&(*sandbox)->pids, err) || fail(err);
}

void sandbox_step_back(struct sandbox *sandbox)
{
    pids_step_back(&sandbox->pids);
}

static bool leave_ipc(struct error *err)
{
    return unshare(CLONE_NEWIPC) == 0 || error_errno(err, "cannot make an IPC namespace");
}

/* The run gets a loopback interface of its own. */
static bool leave_network(struct error *err)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};

    if (unshare(CLONE_NEWNET) < 0)
        return error_errno(err, "cannot make a network namespace");
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_up = fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0;
    file_close(&fd);
    return is_up || error_errno(err, "cannot bring up its loopback interface");
}

bool sandbox_isolate(struct sandbox *sandbox, const struct job *job, struct error *err)
{
    pids_let_go(&sandbox->pids);
    return (leave_ipc(err) && (job->sandbox.network || leave_network(err)) &&
            capabilities_prepare(&sandbox->capabilities, err)) ||
           fail(err);
}

bool sandbox_filter(struct error *err)
{
    return filter_load(err) || fail(err);
}

bool sandbox_enter(const struct sandbox *sandbox, const struct job *job, struct error *err)
{
    return (capabilities_allow_mounts(sandbox->capabilities, err) && view_enter(job, err) &&
            capabilities_drop(sandbox->capabilities, err)) ||
           fail(err);
}

void sandbox_close(struct sandbox *sandbox)
{
    pids_close(&sandbox->pids);
    free(sandbox);
}
