/* instance.h - this process's place on the host: its descriptors, the state directory and its lock,
 * the pid file, and the background. */
#pragma once

#include <sys/resource.h>

#include "daemon/common/options.h"
#include "daemon/persist/state_lock.h"

struct instance {
    struct rlimit original_nofile;
    int64_t max_clients, max_runs; /* as far as descriptors go */
    int parent_fd;                 /* to the process that waits in the foreground, or -1 */
    struct file_identity pidfile;  /* that this process wrote */
};

/* Put descriptors, signals, umask and limits in a known state, before anything is opened. */
void instance_prepare(struct instance *instance);

/* Go into the background if asked to, and become the only daemon of the state directory. */
bool instance_claim(struct instance *instance, const struct options *options,
                    struct state_lock *lock, struct error *err);

/* Make the state directory, check that it is safe, and lock it. errno is EAGAIN if another daemon
 * has the lock. */
bool instance_lock_state(const struct options *options, struct state_lock *lock, struct error *err);

/* Let the process in the foreground exit. */
void instance_ready(struct instance *instance, const struct options *options);

void instance_release(const struct instance *instance, const struct options *options);
