#include "run/lease.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/judge.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/places.h"
#include "sys/process.h"

/* Far more than the lease agent's own time limits. */
#define CLAIM_MS MINUTE_MS
#define RELEASE_MS (2 * SECOND_MS)

/* TERM and KILL are sent when this many tenths of the lease are left. */
#define TERM_TENTHS 3
#define KILL_TENTHS 1

static void become_agent(int socket)
{
    char *program = places_program("aecron-cluster");

    dup2(socket, STDIN_FILENO);
    process_silence(STDOUT_FILENO);
    process_silence(STDERR_FILENO);
    process_close_from(STDERR_FILENO + 1);
    setsid();
    process_reset_signals();
    /* When the host shuts down, the lease agent has to outlast the job. */
    signal(SIGTERM, SIG_IGN);
    execl(program, program, "keep", (char *)NULL);
    _exit(EXIT_FAILURE);
}

void lease_prepare(struct lease *lease, const char *cluster)
{
    int ends[2];

    lease->has_cluster = *cluster;
    if (!*cluster || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t middle = fork();
    if (middle == 0) {
        if (fork() == 0)
            become_agent(ends[1]);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    if (middle > 0)
        waitpid(middle, NULL, 0);
    lease->agent = ends[0];
    lease->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    send(lease->agent, cluster, strlen(cluster), MSG_NOSIGNAL);
}

static void tell(const struct lease *lease, struct lease_message message)
{
    send(lease->agent, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool hear(struct lease *lease)
{
    struct lease_message message;

    if (recv(lease->agent, &message, sizeof(message), MSG_TRUNC) != sizeof(message)) {
        file_close(&lease->agent);
        return false;
    }
    lease->latest = message;
    if (message.lease_ms) {
        struct itimerspec when =
            clock_expiry(message.expires_ms - message.lease_ms * TERM_TENTHS / 10);
        timerfd_settime(lease->timer, TFD_TIMER_ABSTIME, &when, NULL);
    }
    return true;
}

bool lease_claim(struct lease *lease, int interrupt_fd, struct run_status *refusal)
{
    struct pollfd fds[] = {{.fd = lease->agent, .events = POLLIN},
                           {.fd = interrupt_fd, .events = POLLIN}};
    const struct lease_message *message = &lease->latest;
    const char *why =
        lease->has_cluster
            ? "aecron-cluster could not be started, or gave no answer, so it was not run"
            : "the job has cluster: true, but the settings name no cluster";

    *refusal = (struct run_status){.end_cause = END_UNDECIDED, .exit_code = -1};
    tell(lease, (struct lease_message){.kind = LEASE_GO});
    bool ready = lease->agent >= 0 && lease->timer >= 0 && poll(fds, ARRAY_SIZE(fds), CLAIM_MS) > 0;
    if (ready && fds[1].revents) {
        tell(lease, (struct lease_message){.kind = LEASE_ENDED});
        refusal->end_cause = END_STOPPED;
    } else if (ready && hear(lease) && message->kind == LEASE_WON) {
        error_format(&lease->advice, 0, "%s", message->text);
        /* This process may have been frozen since the lease agent sent its answer. */
        if (!message->lease_ms || lease_grace(lease, 1) > 0)
            return true;
        tell(lease, (struct lease_message){.kind = LEASE_ENDED});
        why = "its lease had run out before it could start";
    } else if (message->kind == LEASE_REFUSED) {
        refusal->end_cause = message->end_cause;
        refusal->standing = message->standing;
        why = message->text;
    }
    snprintf(refusal->message, sizeof(refusal->message), "%s", why);
    refusal->finished = clock_wall();
    return false;
}

bool lease_take_event(struct lease *lease, bool timer)
{
    if (!timer)
        return hear(lease) && lease->latest.kind == LEASE_STOP;
    file_close(&lease->timer);
    lease->latest.end_cause = END_UNLEASED;
    snprintf(lease->latest.text, sizeof(lease->latest.text),
             "it was stopped because its lease in etcd could not be renewed");
    return true;
}

int64_t lease_grace(const struct lease *lease, int64_t grace_ms)
{
    const struct lease_message *message = &lease->latest;

    if (!message->lease_ms)
        return grace_ms;
    return MIN(grace_ms,
               message->expires_ms - message->lease_ms * KILL_TENTHS / 10 - clock_boot_ms());
}

void lease_finish(struct lease *lease, const struct job *job, int attempt, const char *given,
                  struct run_status *result)
{
    enum result judged =
        judge_exit(job, end_cause_result(result->end_cause), result->exit_code, result->signal);
    int64_t deadline_ms = clock_mono().ms + RELEASE_MS;
    struct lease_message ended = {.kind = LEASE_ENDED,
                                  .gave_values = result->variables_at != 0,
                                  .result = judged,
                                  .started = result->started,
                                  .finished = result->finished,
                                  .is_last =
                                      !judge_allows_retry(job, judged, result->exit_code, attempt)};
    struct iovec parts[] = {{&ended, sizeof(ended)}, {(char *)given, given ? strlen(given) : 0}};

    sendmsg(lease->agent, &(struct msghdr){.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)},
            MSG_NOSIGNAL | MSG_DONTWAIT);
    /* Wait for the release, or this host's next run would find the lease still held. */
    for (int64_t left_ms = RELEASE_MS;
         left_ms > 0 && lease->agent >= 0 && lease->latest.kind != LEASE_RELEASED;
         left_ms = deadline_ms - clock_mono().ms) {
        if (poll(&(struct pollfd){.fd = lease->agent, .events = POLLIN}, 1, (int)left_ms) > 0)
            hear(lease);
    }
    result->standing = lease->latest.standing;
    if (!result->message[0])
        snprintf(result->message, sizeof(result->message), "%s", lease->advice.text);
}
