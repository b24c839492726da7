/* The filter refuses only what leads out of the sandbox with no capability. Mounting, loading
 * modules and the like are left to capabilities.c.
 *
 * A read-only mount does not keep a process from connecting to a socket on it, and whatever listens
 * there may do anything for root. Such sockets can be anywhere, so the run can make no Unix socket
 * that could be pointed at one. */
#include "run/confine/filter.h"

#include <linux/net.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/socket.h>

#include "base/mem.h"
#include "sys/library.h"

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

/* The bits of a socket's type that are not flags. */
#define SOCKET_TYPE_MASK 0xf

#define MASKED(n, mask, value) .conditions = 1, .condition = {n, SCMP_CMP_MASKED_EQ, mask, value},
#define ALWAYS .conditions = 0

struct libseccomp {
    LIBRARY_FUNCTION(seccomp_init);
    LIBRARY_FUNCTION(seccomp_attr_set);
    LIBRARY_FUNCTION(seccomp_rule_add_array);
    LIBRARY_FUNCTION(seccomp_load);
    LIBRARY_FUNCTION(seccomp_release);
};

struct refused_call {
    int call, errnum;
    unsigned conditions; /* 0 or 1 */
    struct scmp_arg_cmp condition;
};

static const struct refused_call refusals[] = {
    /* A datagram socket can send to any address, even if it is one of a pair. To a Unix socket,
     * SOCK_RAW means the same. */
    {SCMP_SYS(socketpair), EACCES, MASKED(1, SOCKET_TYPE_MASK, SOCK_DGRAM)},
    {SCMP_SYS(socketpair), EACCES, MASKED(1, SOCKET_TYPE_MASK, SOCK_RAW)},
    /* Above AF_NETLINK is AF_VSOCK, which ignores network namespaces. The kernel drops the upper
     * half of this argument, so this row also stops a refused family with high bits set. */
    {SCMP_SYS(socket), EACCES, 1, {0, SCMP_CMP_GT, AF_NETLINK, 0}},
    /* Some architectures, such as i386, also have socketcall(), whose other arguments are out of
     * the filter's sight. Elsewhere libseccomp ignores these rows. */
    {SCMP_SYS(socketcall), EACCES, 1, {0, SCMP_CMP_EQ, SYS_SOCKET, 0}},
    {SCMP_SYS(socketcall), EACCES, 1, {0, SCMP_CMP_EQ, SYS_SOCKETPAIR, 0}},
    /* A ring makes sockets out of the filter's sight. */
    {SCMP_SYS(io_uring_setup), ENOSYS, ALWAYS},

    /* A new user namespace comes with every capability. The flags of clone3() are out of the
     * filter's sight, and at ENOSYS libc falls back on clone(). */
    {SCMP_SYS(unshare), EPERM, MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER)},
    {SCMP_SYS(clone), EPERM, MASKED(CLONE_FLAGS_ARGUMENT, CLONE_NEWUSER, CLONE_NEWUSER)},
    {SCMP_SYS(clone3), ENOSYS, ALWAYS},

    /* A user's keyrings are shared with the host, and a request starts a helper there. */
    {SCMP_SYS(add_key), ENOSYS, ALWAYS},
    {SCMP_SYS(keyctl), ENOSYS, ALWAYS},
    {SCMP_SYS(request_key), ENOSYS, ALWAYS},
};

static bool load(struct libseccomp *seccomp, struct error *err)
{
    void *library = dlopen("libseccomp.so.2", RTLD_NOW);

    return (library && LIBRARY_LOAD(seccomp, library, seccomp_init) &&
            LIBRARY_LOAD(seccomp, library, seccomp_attr_set) &&
            LIBRARY_LOAD(seccomp, library, seccomp_rule_add_array) &&
            LIBRARY_LOAD(seccomp, library, seccomp_load) &&
            LIBRARY_LOAD(seccomp, library, seccomp_release)) ||
           error_set(err, "cannot load libseccomp: %s", dlerror());
}

/* This and add_refusals() give 0 or a negative errno, as libseccomp does. */
static int add(const struct libseccomp *seccomp, scmp_filter_ctx filter,
               struct refused_call refusal)
{
    return seccomp->seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refusal.errnum), refusal.call,
                                           refusal.conditions, &refusal.condition);
}

static int add_refusals(const struct libseccomp *seccomp, scmp_filter_ctx filter)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(refusals); i++)
        status = add(seccomp, filter, refusals[i]);
    for (scmp_datum_t family = 0; status == 0 && family < AF_NETLINK; family++) {
        if (family != AF_INET && family != AF_INET6)
            status = add(
                seccomp, filter,
                (struct refused_call){SCMP_SYS(socket), EACCES, 1, {0, SCMP_CMP_EQ, family, 0}});
    }
    return status;
}

bool filter_load(struct error *err)
{
    struct libseccomp seccomp;

    if (!load(&seccomp, err))
        return false;
    scmp_filter_ctx filter = seccomp.seccomp_init(SCMP_ACT_ALLOW);
    /* The calls of another architecture, such as i386 on amd64, have other numbers. */
    int status = seccomp.seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (status == 0)
        status = seccomp.seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 1);
    if (status == 0)
        status = add_refusals(&seccomp, filter);
    if (status == 0)
        status = seccomp.seccomp_load(filter);
    seccomp.seccomp_release(filter);
    errno = -status;
    return status == 0 || error_errno(err, "cannot filter system calls");
}
