/* pids.h - a pid namespace for one run, in which the run cannot name any other process. */
#pragma once

#include "base/error.h"

/* Descriptors, each -1 when closed. */
struct pid_namespace {
    int outer;    /* the supervisor's own namespace */
    int lifeline; /* the write end of a pipe to process 1 */
    int init;     /* a pidfd of process 1 */
};

/* Make the namespace and start its process 1. The caller's next child is born there. */
bool pids_open(struct pid_namespace *pids, struct error *err);

/* Have the caller's further children born outside again, as those of PAM's modules must be. */
void pids_step_back(struct pid_namespace *pids);

/* In the child: close its copies of the descriptors. */
void pids_let_go(struct pid_namespace *pids);

/* Kill all that is left in the namespace, and wait up to a second for it to go. */
void pids_close(struct pid_namespace *pids);
