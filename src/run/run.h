/* run.h - what a supervisor and its child know of their run. */
#pragma once

#include "job/job.h"
#include "job/secrets.h"
#include "run/deadman.h"
#include "run/guard_pipe.h"
#include "run/layout.h"
#include "run/lease.h"
#include "run/login/account.h"
#include "run/template.h"

/* What the child tells the supervisor without waking it, in memory that they share until exec. */
struct child_report {
    struct wall started; /* 0 until the run file says so too */
    struct mono started_mono;
    bool failed;
    struct error error;
    char search_path[512]; /* which PATH the command has, in words */
};

struct supervised_run {
    struct run_request request;
    struct job job;
    struct capture capture;
    bool container; /* the job gets the daemon's environment and stdout; only for OWNER_ADMIN */

    struct lease lease;
    struct account account;
    struct session *session;   /* or NULL */
    struct run_cgroup *cgroup; /* or NULL */
    struct sandbox *sandbox;   /* or NULL */

    bool start_is_marked; /* by the supervisor, so the child need not mark it */
    pid_t supervisor;
    int earlier_runs; /* of this supervisor */
    struct child_report *report;
    void *child_stack;           /* see spawn.h; or NULL */
    struct secret_list *secrets; /* shared as the report is; NULL without an env_file */
    struct guard_pipe guard;
    struct draft unit_arguments; /* these two only if unit_helper_is_needed() */
    int unit_report;
    struct deadman deadman;
    int input;
    int output[2];
    int output_file; /* AECRON_OUTPUT, or -1 */
    int errors[2];   /* for stderr with COPY_JSON; else -1, and stderr goes to `output` */
    int timer;       /* expires at the timeout; -1 if there is none */
    int signals;     /* SIGTERM, RUNFILE_KILL_SIGNAL and SIGCHLD */
};
