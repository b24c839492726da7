/* cgroup.h - limits.memory, limits.cpu and limits.tasks, on all of a run's processes together. */
#pragma once

#include "job/job.h"

struct run_cgroup;

struct cgroup_usage {
    int64_t cpu_us;
    int64_t peak_kb; /* 0 if the kernel does not say */
    /* That the kernel killed the run for memory, or refused it a task; empty if neither. */
    struct error limit_hit;
};

/* In the supervisor: make the run's cgroup. If that binds memory, `job->limits.memory` is cleared,
 * so that it does not bind each process too. Where no cgroup is to be had, a job that limits only
 * its memory succeeds, and `*cgroup` stays NULL. Call cgroup_close() after a failure too. */
bool cgroup_open(struct job *job, int64_t run_id, struct run_cgroup **cgroup, struct error *err);

/* In the job's process, before it drops privileges. Closes that process's descriptors. */
bool cgroup_join(struct run_cgroup *cgroup, struct error *err);

/* Send SIGKILL to every process in the cgroup, however fast they fork. Needs Linux 5.14. */
void cgroup_kill(struct run_cgroup *cgroup);

void cgroup_read_usage(const struct run_cgroup *cgroup, struct cgroup_usage *usage);

/* Remove the cgroup, after waiting up to a second if all of it was killed. Processes that the run
 * left behind stay under its limits, and a later call removes the cgroup once they have gone. */
void cgroup_close(struct run_cgroup *cgroup);
