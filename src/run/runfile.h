/* runfile.h - the file through which the daemon and a supervisor share one run.
 *
 * A run file starts as the daemon's request. The supervisor adds the run's status and its output,
 * and holds a POSIX lock on the file for as long as it lives. Once that lock is free, the file is
 * final. A newer daemon adopts an older daemon's supervisors, so the readers here also take the
 * files of earlier releases. runfile-v2.c describes the layout. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/instant.h"
#include "job/field.h"
#include "job/result.h"

/* After SIGTERM, this signal tells a supervisor to end its run without the rest of kill_grace. */
#define RUNFILE_KILL_SIGNAL SIGUSR1

/* The numbers of `enum task` and `enum end_cause` are stored, so add at the end only. */
enum task {
    TASK_JOB,
    /* Test `require`, except for its hours. Exit code 0 if it is met; else the message says why. */
    TASK_PROBE,
    /* Run the definition's command with no stdout tee. */
    TASK_HELPER,
    /* Look up the definition's `user`. On exit code 0 the message is "UID NAME". */
    TASK_LOOKUP,
    /* As TASK_HELPER, but with no PAM session. Only for a command of which no user wrote a word. */
    TASK_OWN_HELPER,
    TASK_COUNT,
};

/* How a job's output is copied to the log. The numbers are stored. */
enum copy_format {
    COPY_TEXT, /* to stdout in a container, and otherwise nowhere */
    COPY_JSON, /* the same, with stdout and stderr told apart */
    COPY_JOURNAL,
};

struct run_request {
    enum task task;
    int64_t id;
    int attempt;
    uint32_t owner;
    const char *owner_name; /* which the account with that uid must have; NULL or "" for any */
    const char *path; /* absolute: where to make the run file; NULL keeps the file in memory */
    const char *name;
    const char *slot; /* RFC 3339 */
    const char *def;
    const char *input; /* for stdin, in place of the definition's; or NULL */
    size_t input_size;
    const char *cluster;   /* for the lease agent; or NULL, which reads back as "" */
    const char *variables; /* the set that the run inherits (job/variables.h); or NULL */
    int is_step;  /* the job is in a pipeline, or is an item of a queue, which another may come to
                     follow */
    int is_plain; /* the admin's, and job_is_plain(); see spawn.h and template.h */

    /* Bounds from the owner's shares, or 0: on max_output, on kill_grace after SIGTERM, and on the
     * size of env_file. */
    int64_t output_limit, grace_limit_ms, env_file_limit;

    enum copy_format copy;

    /* For a daemon that adopts the run without its history entry. Version 1 has none of these. */
    int64_t slot_ms, due_ms; /* by the wall clock; 0 if unknown */
    enum trigger trigger;    /* reads as TRIGGER_SCHEDULE if unknown */
    bool trigger_known;      /* set by the reader, and ignored by the writer */
};

enum run_phase {
    PHASE_WAITING, /* nothing of the job has run */
    PHASE_STARTED,
    PHASE_ENDED,
};

enum end_cause {
    END_EXITED, /* by itself, with an exit code or by a signal */
    END_TIMEOUT,
    END_STOPPED, /* the supervisor got SIGTERM */
    END_ERROR,   /* the run could not start; see the message */

    /* In a cluster, each with a message: */
    END_DECLINED,  /* not started, because of another host */
    END_UNDECIDED, /* not started, because etcd did not answer */
    END_DEFERRED,  /* this host has the slot, but has to wait for a lease */
    END_UNLEASED,  /* stopped before its lease ran out */
    END_REPLACED,  /* stopped for another host's run */

    END_AT_GUARD, /* the shell exited at the command's leading guard */

    /* For a systemd unit, as aecron-unit reports it: */
    END_UNIT_FAILED,
    END_UNIT_SKIPPED,
    END_UNIT_INTERRUPTED,

    END_BAD_OUTPUT, /* the command succeeded, but its AECRON_OUTPUT cannot be stored */

    END_UNIT_PENDING, /* of a probe: the unit's timer has yet to make this run */

    END_UNKNOWN, /* stays last, and is never stored: how a newer release's cause reads */
};

/* RESULT_OK stands for any exit of the job's own, RESULT_KILLED for any stop on request, and
 * RESULT_LOST for a cause that this release does not know. */
enum result end_cause_result(enum end_cause cause);

/* What a cluster knew of the job before this run's result. */
struct standing {
    int64_t fence; /* 0 unless the run has its slot */
    int64_t failures, stale;
};

/* Of `total` bytes of output, the file has the first `head` and the last `tail`. */
struct extent {
    int64_t total, head, tail;
};

struct run_status {
    enum run_phase phase;
    struct wall started;
    struct extent output;

    /* Once the run has ended: */
    enum end_cause end_cause;
    struct wall finished;
    int exit_code; /* or -1 */
    int signal;    /* or 0 */
    int64_t duration_ms, cpu_ms, max_rss_kb;
    struct standing standing;
    int64_t variables_at; /* where the file has the values that the run gave; or 0 */
    struct wall unit_ran; /* from a probe: when systemd last ran the unit; or 0 */
    char message[768];    /* may be empty */
};

/* How many bytes of output runfile_read_output() has to give. */
static inline int64_t runfile_kept_bytes(const struct run_status *status)
{
    return status->output.head + status->output.tail;
}

/* Fill an empty file; false with errno set. */
bool runfile_write_request(int fd, const struct run_request *request);

/* False unless the file holds a whole request of a known version, for a known task. `request`
 * points into `storage`, which must be empty, and then has the file up to where output begins. */
bool runfile_read_request(int fd, struct run_request *request, struct buf *storage);

/* False if the file is damaged or of an unknown version. A file that is too short to hold a request
 * reads as PHASE_WAITING. */
bool runfile_read_status(int fd, struct run_status *status);

/* Append up to `limit` consecutive bytes of the output, from `*offset` or, if those were dropped,
 * from the next that were kept. Sets `*offset` to where they start. Safe during the run. */
void runfile_read_output(int fd, int64_t *offset, size_t limit, struct buf *out);

/* The values that an ended run gave, for the caller to free. NULL if none, or if they are damaged.
 */
char *runfile_read_variables(int fd, const struct run_status *status);

/* Try for the lock. If the caller gets it and the file then reads as PHASE_WAITING, the run never
 * starts, provided that nobody sends a go byte afterwards. */
bool runfile_lock(int fd);

/* The pid that holds the lock, or -1. */
pid_t runfile_supervisor(int fd);
bool runfile_is_supervised(int fd);

/* Make the lock that the caller holds one that can be told from any other without a pid. */
bool runfile_sign_lock(int fd);

/* Does the process `pid`, which is not the caller, hold the lock? In a sandbox, from where every
 * process outside has the pid 0, only a signed lock counts. */
bool runfile_is_locked_by(int fd, pid_t pid);

/* A pidfd of the supervisor that holds the lock, or -1. */
int runfile_open_supervisor(int fd);

/* Signal the supervisor that holds the lock; false if it cannot be reached. */
bool runfile_signal_supervisor(int fd, int signal);
