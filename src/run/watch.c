#include "run/watch.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/capture.h"
#include "run/confine/cgroup.h"
#include "run/env.h"
#include "run/tee.h"
#include "run/tree.h"
#include "sys/clock.h"
#include "sys/file.h"

#define CHUNK_SIZE (64 * KIB)
#define DRAIN_MS 100             /* for a `tee` or `logger` that ends just after the command */
#define KILL_AGAIN_MS 100        /* for what was forked while the last signals went out */
#define KILL_MS (10 * SECOND_MS) /* after this, the remaining processes count as unkillable */

/* One pipe from the job. */
struct output_stream {
    int *fd;           /* to -1 once it has ended */
    struct mask *mask; /* NULL unless the output has secrets to hide */
    struct buf masked;
    bool is_copied;
    struct output_tee tee;
};

struct run_watch {
    struct supervised_run *run;
    struct run_status *result;
    struct output_stream output, errors;
    pid_t child; /* 0 once it has been reaped */
    bool tree_is_empty;
    int64_t kill_at_ms; /* the latest time for SIGKILL, by the monotonic clock */
    int64_t cpu_us;
};

static void stream_init(struct output_stream *stream, const struct supervised_run *run, int *fd,
                        const char *name)
{
    stream->fd = fd;
    stream->is_copied = *fd >= 0 && run->request.task == TASK_JOB &&
                        (run->container || run->request.copy == COPY_JOURNAL);
    if (stream->is_copied)
        tee_init(&stream->tee, &run->request, name);
}

static void keep_output(struct supervised_run *run, struct output_stream *stream, const char *data,
                        size_t size)
{
    if (size == 0)
        return;
    capture_add(RUN_FD, &run->capture, data, size);
    if (stream->is_copied)
        tee_add(&stream->tee, data, size);
}

/* All output passes here before it goes anywhere. */
static void mask_output(struct supervised_run *run, struct output_stream *stream, const char *data,
                        size_t size)
{
    if (run->secrets && !stream->mask)
        stream->mask = secrets_mask(run->secrets, env_file_limit(run));
    if (!stream->mask) {
        keep_output(run, stream, data, size);
        return;
    }
    mask_add(stream->mask, data, size, &stream->masked);
    keep_output(run, stream, stream->masked.data, stream->masked.len);
    buf_clear(&stream->masked);
}

static void stream_finish(struct supervised_run *run, struct output_stream *stream)
{
    if (stream->mask) {
        mask_finish(stream->mask, &stream->masked);
        keep_output(run, stream, stream->masked.data, stream->masked.len);
        mask_free(stream->mask);
        buf_destroy(&stream->masked);
    }
    if (stream->is_copied)
        tee_finish(&stream->tee);
}

/* Returns the number of bytes. */
static ssize_t take_output(struct supervised_run *run, struct output_stream *stream)
{
    char chunk[CHUNK_SIZE];
    ssize_t got = read(*stream->fd, chunk, sizeof(chunk));

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            file_close(stream->fd);
        return 0;
    }
    mask_output(run, stream, chunk, (size_t)got);
    return got;
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void reap(struct run_watch *watch)
{
    struct run_status *result = watch->result;
    struct rusage usage;
    int status;
    pid_t pid;

    while ((pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0) {
        if (WIFSTOPPED(status)) {
            /* A user could stop the job's process before its timeout starts, and so hold up the run
             * for ever. */
            if (pid == watch->child && !watch->run->report->started.ms)
                kill(pid, SIGKILL);
            continue;
        }
        watch->cpu_us += microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
        result->max_rss_kb = MAX(result->max_rss_kb, usage.ru_maxrss);
        if (pid != watch->child)
            continue;
        watch->child = 0;
        result->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
        result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    }
    watch->tree_is_empty = pid < 0;
}

/* The first reason to stop stands, and a command that has ended by itself needs none. */
static void decide_to_stop(struct run_watch *watch, enum end_cause reason)
{
    if (watch->child && watch->result->end_cause == END_EXITED)
        watch->result->end_cause = reason;
}

static void take_signal(struct run_watch *watch)
{
    struct signalfd_siginfo info;
    int number = read(watch->run->signals, &info, sizeof(info)) > 0 ? (int)info.ssi_signo : 0;
    int64_t limit_ms = watch->run->request.grace_limit_ms;

    reap(watch);
    if (number != SIGTERM && number != RUNFILE_KILL_SIGNAL)
        return;
    decide_to_stop(watch, END_STOPPED);
    if (number == RUNFILE_KILL_SIGNAL)
        watch->kill_at_ms = 0;
    else if (limit_ms)
        watch->kill_at_ms = MIN(watch->kill_at_ms, clock_mono().ms + limit_ms);
}

static void take_events(struct run_watch *watch, int64_t timeout_ms)
{
    struct supervised_run *run = watch->run;
    struct pollfd fds[] = {
        {.fd = run->output[0], .events = POLLIN},   {.fd = run->signals, .events = POLLIN},
        {.fd = run->timer, .events = POLLIN},       {.fd = run->lease.agent, .events = POLLIN},
        {.fd = run->lease.timer, .events = POLLIN}, {.fd = run->errors[0], .events = POLLIN},
    };

    if (poll(fds, ARRAY_SIZE(fds), (int)MIN(timeout_ms, HOUR_MS)) <= 0)
        return;
    if (fds[0].revents)
        take_output(run, &watch->output);
    if (fds[5].revents)
        take_output(run, &watch->errors);
    if (fds[1].revents)
        take_signal(watch);
    if (fds[2].revents) {
        file_close(&run->timer);
        decide_to_stop(watch, END_TIMEOUT);
    }
    if ((fds[3].revents || fds[4].revents) && lease_take_event(&run->lease, !fds[3].revents) &&
        watch->child && watch->result->end_cause == END_EXITED) {
        watch->result->end_cause = run->lease.latest.end_cause;
        snprintf(watch->result->message, sizeof(watch->result->message), "%s",
                 run->lease.latest.text);
    }
}

static bool tree_is_empty(const struct run_watch *watch)
{
    return watch->tree_is_empty;
}

static bool output_is_closed(const struct run_watch *watch)
{
    return watch->run->output[0] < 0 && watch->run->errors[0] < 0;
}

static bool wait_until(struct run_watch *watch, bool (*done)(const struct run_watch *),
                       int64_t limit_ms)
{
    int64_t deadline_ms = clock_mono().ms + limit_ms;

    for (int64_t left = limit_ms; !done(watch) && left > 0; left = deadline_ms - clock_mono().ms)
        take_events(watch, left);
    return done(watch);
}

static void stop_tree(struct run_watch *watch)
{
    int64_t left_ms;

    watch->kill_at_ms = MIN(watch->kill_at_ms, clock_mono().ms + watch->run->job.kill_grace_ms);
    tree_signal(watch->child, SIGTERM);
    while (!watch->tree_is_empty &&
           (left_ms = lease_grace(&watch->run->lease, watch->kill_at_ms - clock_mono().ms)) > 0)
        take_events(watch, left_ms);
    if (watch->tree_is_empty)
        return;
    if (watch->run->cgroup)
        cgroup_kill(watch->run->cgroup);
    for (int64_t spent_ms = 0; spent_ms < KILL_MS; spent_ms += KILL_AGAIN_MS) {
        tree_signal(watch->child, SIGKILL);
        if (wait_until(watch, tree_is_empty, KILL_AGAIN_MS))
            return;
    }
    snprintf(watch->result->message, sizeof(watch->result->message),
             "some of its processes could not be killed, and may still be running");
}

/* The command itself may have written what is in the pipe now, so no time limit applies to those
 * bytes. */
static void empty_pipe(struct supervised_run *run, struct output_stream *stream)
{
    int owed = 0;

    if (*stream->fd >= 0)
        ioctl(*stream->fd, FIONREAD, &owed);
    for (ssize_t got = 1; owed > 0 && got > 0; owed -= (int)got)
        got = take_output(run, stream);
}

static void drain(struct run_watch *watch)
{
    struct run_status *result = watch->result;

    empty_pipe(watch->run, &watch->output);
    empty_pipe(watch->run, &watch->errors);
    wait_until(watch, output_is_closed, DRAIN_MS);
    stream_finish(watch->run, &watch->output);
    stream_finish(watch->run, &watch->errors);
    int64_t dropped = watch->output.tee.dropped_lines + watch->errors.tee.dropped_lines;
    if (dropped && !result->message[0])
        snprintf(result->message, sizeof(result->message),
                 "%" PRId64 " lines were not copied to %s", dropped,
                 tee_destination(&watch->output.tee));
}

void watch_run(struct supervised_run *run, pid_t child, struct run_status *result)
{
    struct run_watch watch = {
        .run = run, .result = result, .child = child, .kill_at_ms = INT64_MAX};

    stream_init(&watch.output, run, &run->output[0], run->errors[0] >= 0 ? "stdout" : "output");
    stream_init(&watch.errors, run, &run->errors[0], "stderr");
    *result = (struct run_status){.end_cause = END_EXITED, .exit_code = -1};
    while (watch.child && result->end_cause == END_EXITED)
        take_events(&watch, -1);
    if (result->end_cause != END_EXITED)
        stop_tree(&watch);

    result->started = run->report->started;
    result->finished = clock_wall();
    if (result->started.ms)
        result->duration_ms = clock_mono().ms - run->report->started_mono.ms;
    drain(&watch);
    result->cpu_ms = watch.cpu_us / 1000;
}
