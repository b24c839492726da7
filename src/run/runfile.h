/* runfile.h - the file through which the daemon and a supervisor share one run.
 *
 * The daemon writes the order; the supervisor adds its progress and the output, and holds a POSIX
 * lock on the file for as long as it lives. Whatever the file says once that lock is free is final.
 * A newer daemon reads an older supervisor's file, so its layout changes only with its version. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/instant.h"
#include "job/field.h"
#include "job/result.h"

enum task {
    TASK_JOB,
    TASK_PROBE,  /* exit code 0 if `require` is met but for its hours, else a message that says why
                  */
    TASK_HELPER, /* the definition's command, with no PAM session and no echo */
    TASK_LOOKUP, /* no command: the message is "UID NAME" of the definition's `user`, on exit code 0
                  */
};

struct run_request {
    enum task task;
    int64_t id;
    int attempt;
    uint32_t owner;
    const char *name;
    const char *slot; /* RFC 3339 */
    const char *def;
    const char *input; /* for stdin, in place of the definition's; or NULL */
    size_t input_size;
    const char
        *cluster; /* for the keeper of a job with `cluster`; or NULL, which reads back as "" */
};

enum phase {
    PHASE_WAITING, /* nothing of the job has run */
    PHASE_STARTED,
    PHASE_ENDED,
};

enum ending {
    ENDING_EXITED, /* by itself, with an exit code or by a signal */
    ENDING_TIMEOUT,
    ENDING_STOPPED, /* the supervisor got SIGTERM */
    ENDING_ERROR,   /* it could not start; see the message */

    /* In a cluster, each with a message: */
    ENDING_DECLINED,  /* it did not start, because of another host */
    ENDING_UNDECIDED, /* it did not start, for want of an answer */
    ENDING_DEFERRED,  /* it has the slot, but has to wait for a lease */
    ENDING_UNLEASED,  /* it was stopped before its lease ran out */
    ENDING_REPLACED,  /* it was stopped for another host's run */
    ENDING_COUNT,
};

/* RESULT_OK stands for any exit of its own, and RESULT_KILLED for any stop on request. */
enum result ending_result(enum ending ending);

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
    enum phase phase;
    struct wall started;
    struct extent output;

    /* Once it has ended: */
    enum ending ending;
    struct wall finished;
    int exit_code; /* or -1 */
    int signal;    /* or 0 */
    int64_t duration_ms, cpu_ms, max_rss_kb;
    struct standing standing;
    char message[768]; /* may be empty */
};

/* Fill an empty file; false with errno set. */
bool runfile_write_request(int fd, const struct run_request *order);

/* False if the file is damaged or of an unknown version. One that is too short to hold an order
 * reads as PHASE_WAITING. */
bool runfile_read_status(int fd, struct run_status *progress);

/* Append up to `limit` bytes that follow each other in the output, from `*offset` or, if those were
 * dropped, from the next that were kept. Sets `*offset` to where they start. Safe during the run.
 */
void runfile_read_output(int fd, int64_t *offset, size_t limit, struct buf *out);

/* Try for the lock. While the caller has it, no supervisor is at work on the file; and if the
 * caller unlinks the file before closing it, none ever will be. */
bool runfile_lock(int fd);

bool runfile_is_supervised(int fd);

/* A pidfd of the supervisor that holds the lock, or -1. */
int runfile_open_supervisor(int fd);

/* The rest is the supervisor's side. */

/* `order` points into `storage`. False if the file holds no whole order of this version. */
bool runfile_read_request(int fd, struct run_request *order, struct buf *storage);

/* Does the process `pid`, which is not the caller, hold the lock? */
bool runfile_is_locked_by(int fd, pid_t pid);

/* Enter PHASE_STARTED; false with errno set. */
bool runfile_mark_started(int fd, struct wall started);

/* Enter PHASE_ENDED with all of `progress` but its phase and output. Safe in a signal handler. */
void runfile_mark_ended(int fd, const struct run_status *progress);

/* Where a run's output goes: its head in order, and then round a ring. */
struct capture {
    struct extent extent;
    int64_t start; /* in the file */
    int64_t head_room, ring_room;
};

/* `order_size` is the length of the order's storage. */
struct capture runfile_plan_capture(size_t order_size, int64_t max_output);

/* Bytes that cannot be written are counted as dropped. */
void runfile_add_output(int fd, struct capture *capture, const char *data, size_t size);
