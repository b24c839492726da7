#include "run/lease.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "engine/judge.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/places.h"
#include "sys/process.h"

/* Far more than the keeper's own patience. */
#define CLAIM_MS MINUTE_MS
#define RELEASE_MS (2 * SECOND_MS)

/* In tenths of the lease before its end: TERM, and KILL. */
#define TERM_TENTHS 3
#define KILL_TENTHS 1

static void become_keeper(int socket)
{
    char *program = places_program("aecron-cluster");

    dup2(socket, STDIN_FILENO);
    process_silence(STDOUT_FILENO);
    process_silence(STDERR_FILENO);
    process_close_from(STDERR_FILENO + 1);
    setsid();
    process_reset_signals();
    /* As the host shuts down, it has to outlast the job. */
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
            become_keeper(ends[1]);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    if (middle > 0)
        waitpid(middle, NULL, 0);
    lease->keeper = ends[0];
    lease->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    send(lease->keeper, cluster, strlen(cluster), MSG_NOSIGNAL);
}

static void tell(const struct lease *lease, struct note note)
{
    send(lease->keeper, &note, sizeof(note), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool hear(struct lease *lease)
{
    struct note note;

    if (recv(lease->keeper, &note, sizeof(note), MSG_TRUNC) != sizeof(note)) {
        file_close(&lease->keeper);
        return false;
    }
    lease->note = note;
    if (note.lease_ms) {
        struct itimerspec when = clock_expiry(note.expires_ms - note.lease_ms * TERM_TENTHS / 10);
        timerfd_settime(lease->timer, TFD_TIMER_ABSTIME, &when, NULL);
    }
    return true;
}

bool lease_claim(struct lease *lease, int interrupt_fd, struct run_status *refusal)
{
    struct pollfd fds[] = {{.fd = lease->keeper, .events = POLLIN},
                           {.fd = interrupt_fd, .events = POLLIN}};
    const struct note *note = &lease->note;
    const char *message =
        lease->has_cluster
            ? "aecron-cluster could not be started, or gave no answer, so it was not run"
            : "the job has cluster: true, but the settings name no cluster";

    *refusal = (struct run_status){.end_cause = END_UNDECIDED, .exit_code = -1};
    tell(lease, (struct note){.kind = NOTE_GO});
    bool ready =
        lease->keeper >= 0 && lease->timer >= 0 && poll(fds, ARRAY_SIZE(fds), CLAIM_MS) > 0;
    if (ready && fds[1].revents) {
        tell(lease, (struct note){.kind = NOTE_ENDED});
        refusal->end_cause = END_STOPPED;
    } else if (ready && hear(lease) && note->kind == NOTE_WON) {
        error_format(&lease->advice, 0, "%s", note->message);
        /* This process may have been frozen since the keeper wrote that. */
        if (!note->lease_ms || lease_grace(lease, 1) > 0)
            return true;
        tell(lease, (struct note){.kind = NOTE_ENDED});
        message = "its lease had run out before it could start";
    } else if (note->kind == NOTE_REFUSED) {
        refusal->end_cause = note->end_cause;
        refusal->standing = note->standing;
        message = note->message;
    }
    snprintf(refusal->message, sizeof(refusal->message), "%s", message);
    refusal->finished = clock_wall();
    return false;
}

void lease_started(const struct lease *lease, pid_t group)
{
    if (lease->keeper >= 0)
        tell(lease, (struct note){.kind = NOTE_STARTED, .pid = group});
}

bool lease_take_event(struct lease *lease, bool timer)
{
    if (!timer)
        return hear(lease) && lease->note.kind == NOTE_STOP;
    file_close(&lease->timer);
    lease->note.end_cause = END_UNLEASED;
    snprintf(lease->note.message, sizeof(lease->note.message),
             "it was stopped because its lease in etcd could not be renewed");
    return true;
}

int64_t lease_grace(const struct lease *lease, int64_t grace_ms)
{
    const struct note *note = &lease->note;

    if (!note->lease_ms)
        return grace_ms;
    return MIN(grace_ms, note->expires_ms - note->lease_ms * KILL_TENTHS / 10 - clock_boot_ms());
}

void lease_finish(struct lease *lease, const struct job *job, int attempt,
                  struct run_status *result)
{
    enum result judged =
        judge_exit(job, end_cause_result(result->end_cause), result->exit_code, result->signal);
    int64_t deadline_ms = clock_mono().ms + RELEASE_MS;

    tell(lease, (struct note){.kind = NOTE_ENDED,
                              .result = judged,
                              .started = result->started,
                              .finished = result->finished,
                              .is_last = !judge_allows_retry(job, judged, attempt)});
    /* Or this host's next run would find this one in its way. */
    for (int64_t left_ms = RELEASE_MS;
         left_ms > 0 && lease->keeper >= 0 && lease->note.kind != NOTE_RELEASED;
         left_ms = deadline_ms - clock_mono().ms) {
        if (poll(&(struct pollfd){.fd = lease->keeper, .events = POLLIN}, 1, (int)left_ms) > 0)
            hear(lease);
    }
    result->standing = lease->note.standing;
    if (!result->message[0])
        snprintf(result->message, sizeof(result->message), "%s", lease->advice.text);
}
