#include "run/runfile.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/layout.h"
#include "sys/file.h"

#define READ_TRIES 50
#define FIRST_READ_SIZE 4096 /* holds every version's header, and most requests */

static const struct runfile_layout *const layouts[] = {&runfile_v2, &runfile_v1};

enum result end_cause_result(enum end_cause cause)
{
    static const enum result results[END_UNKNOWN] = {
        [END_EXITED] = RESULT_OK,
        [END_TIMEOUT] = RESULT_TIMEOUT,
        [END_STOPPED] = RESULT_KILLED,
        [END_ERROR] = RESULT_ERROR,
        [END_DECLINED] = RESULT_SKIPPED,
        [END_UNDECIDED] = RESULT_MISSED,
        [END_DEFERRED] = RESULT_WAITING,
        [END_UNLEASED] = RESULT_INTERRUPTED,
        [END_REPLACED] = RESULT_KILLED,
        [END_AT_GUARD] = RESULT_SKIPPED,
        [END_UNIT_FAILED] = RESULT_FAILED,
        [END_BAD_OUTPUT] = RESULT_FAILED,
        [END_UNIT_PENDING] = RESULT_WAITING,
        [END_UNIT_SKIPPED] = RESULT_SKIPPED,
        [END_UNIT_INTERRUPTED] = RESULT_INTERRUPTED,
    };

    return (unsigned)cause < END_UNKNOWN ? results[cause] : RESULT_LOST;
}

static const struct runfile_layout *find_layout(const char *file, ssize_t size)
{
    for (size_t i = 0; size >= LAYOUT_MAGIC_SIZE && i < ARRAY_SIZE(layouts); i++) {
        if (memcmp(file, layouts[i]->magic, LAYOUT_MAGIC_SIZE) == 0)
            return layouts[i];
    }
    return NULL;
}

static bool capture_is_sound(const struct capture *capture)
{
    const struct extent *extent = &capture->extent;
    const int64_t sizes[] = {extent->total,  extent->head,       extent->tail,
                             capture->start, capture->head_room, capture->ring_room};

    /* So that no sum of them overflows. */
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        if (sizes[i] < 0 || sizes[i] > INT64_MAX / (int64_t)ARRAY_SIZE(sizes))
            return false;
    }
    return extent->head <= capture->head_room && extent->tail <= capture->ring_room &&
           extent->head + extent->tail <= extent->total;
}

static void explain_unknown_cause(struct run_status *status)
{
    static const char message[] = "it ended in a way that only a newer aecron knows";

    status->end_cause = END_UNKNOWN;
    if (!status->message[0])
        memcpy(status->message, message, sizeof(message));
}

bool runfile_read_header(int fd, struct run_status *status, struct capture *capture)
{
    static const struct run_status waiting = {.phase = PHASE_WAITING, .exit_code = -1};
    char file[FIRST_READ_SIZE];

    for (int tries = 0; tries < READ_TRIES; tries++) {
        ssize_t got = pread(fd, file, sizeof(file), 0);
        const struct runfile_layout *layout = find_layout(file, got);

        *status = waiting;
        *capture = (struct capture){0};
        if (got < (ssize_t)(layout ? layout->header_size : LAYOUT_MAGIC_SIZE))
            return got >= 0;
        if (!layout)
            return false;
        if (layout->read_header(file, status, capture)) {
            status->output = capture->extent;
            if ((unsigned)status->end_cause >= END_UNKNOWN)
                explain_unknown_cause(status);
            return capture_is_sound(capture);
        }
        /* The read may have seen half of a write. */
        sched_yield();
    }
    *status = waiting;
    return false;
}

bool runfile_read_status(int fd, struct run_status *status)
{
    struct capture capture;

    return runfile_read_header(fd, status, &capture);
}

/* Read the file up to the end of its request. NULL if that is not all there. */
static const struct runfile_layout *load_request(int fd, struct buf *storage)
{
    ssize_t got = pread(fd, buf_reserve(storage, FIRST_READ_SIZE), FIRST_READ_SIZE, 0);
    const struct runfile_layout *layout = find_layout(storage->data, got);
    struct stat info;

    if (!layout || got < (ssize_t)layout->header_size)
        return NULL;
    int64_t end = layout->request_end(storage->data);
    if (end > got && fstat(fd, &info) == 0 && end <= info.st_size) {
        size_t rest = (size_t)(end - got);
        buf_set_len(storage, (size_t)got);
        got += pread(fd, buf_reserve(storage, rest), rest, got);
    }
    if (end < 0 || end > got)
        return NULL;
    buf_set_len(storage, (size_t)end);
    return layout;
}

bool runfile_read_request(int fd, struct run_request *request, struct buf *storage)
{
    const struct runfile_layout *layout = load_request(fd, storage);

    *request = (struct run_request){
        .task = TASK_COUNT, .name = "", .slot = "", .cluster = "", .trigger = TRIGGER_COUNT};
    if (!layout || !layout->read_request(storage->data, storage->len, request))
        return false;
    request->trigger_known = (unsigned)request->trigger < TRIGGER_COUNT;
    if (!request->trigger_known)
        request->trigger = TRIGGER_SCHEDULE;
    return (unsigned)request->task < TASK_COUNT;
}

bool runfile_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    return fcntl(fd, F_SETLK, &lock) == 0;
}

/* The signature is that the lock has an end, where any other goes on for ever. */
bool runfile_sign_lock(int fd)
{
    struct flock rest = {.l_type = F_UNLCK, .l_whence = SEEK_SET, .l_start = INT32_MAX};

    return fcntl(fd, F_SETLK, &rest) == 0;
}

/* Its pid is -1 if there is no lock. */
static struct flock find_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    if (fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        lock.l_pid = -1;
    return lock;
}

pid_t runfile_supervisor(int fd)
{
    return find_lock(fd).l_pid;
}

bool runfile_is_supervised(int fd)
{
    return find_lock(fd).l_pid != -1;
}

bool runfile_is_locked_by(int fd, pid_t pid)
{
    struct flock lock = find_lock(fd);

    return lock.l_pid == pid && (pid != 0 || lock.l_len != 0);
}

int runfile_open_supervisor(int fd)
{
    pid_t pid = find_lock(fd).l_pid;
    int pidfd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

    /* If that pid still holds the lock, the pid did not pass to another process in between. */
    if (pidfd >= 0 && !runfile_is_locked_by(fd, pid))
        file_close(&pidfd);
    return pidfd;
}

bool runfile_signal_supervisor(int fd, int signal)
{
    int pidfd = runfile_open_supervisor(fd);
    bool sent = pidfd >= 0 && syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0;

    file_close(&pidfd);
    return sent;
}
