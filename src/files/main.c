/* aecron-files: read and write files for the daemon, which must not wait for a slow disk or a dead
 * mount. Its stdin is a socket to the daemon; see wire.h. */
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "files/places.h"
#include "files/writes.h"
#include "sys/unix.h"

#define PIECE_BYTES (64 * KIB)

static void avoid(struct file_worker *worker, const struct file_record *request)
{
    *ARRAY_PUSH(worker->avoided, worker->avoided_count) = mem_strdup(request->name);
}

static void (*const handlers[ASK_END])(struct file_worker *, const struct file_record *) = {
    [ASK_AVOID] = avoid,
    [ASK_PROBE] = places_probe,
    [ASK_EXISTS] = places_check_exists,
    [ASK_SCAN] = places_begin_scan,
    [ASK_SETTINGS] = places_read_settings,
    [ASK_PLACE] = places_read,
    [ASK_STAMPS] = places_read_stamps,
    [ASK_CRONTAB_READ] = writes_serve_crontab,
    [ASK_CRONTAB_INSTALL] = writes_serve_crontab,
    [ASK_CRONTAB_REMOVE] = writes_serve_crontab,
    [ASK_BACKUPS] = writes_set_backups,
    [ASK_TEXT_OPEN] = writes_open_text,
    [ASK_TEXT_PAGE] = writes_add_page,
    [ASK_TEXT_CLOSE] = writes_close_text,
};

/* False once the daemon has nothing more to send. */
static bool receive(struct file_worker *worker, struct buf *in)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec piece = {buf_reserve(in, PIECE_BYTES), PIECE_BYTES};
    struct msghdr message = {.msg_iov = &piece,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    ssize_t got = recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC);

    if (got <= 0)
        return got < 0 && errno == EINTR;
    if (CMSG_FIRSTHDR(&message))
        memcpy(&worker->inotify, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(int));
    buf_set_len(in, in->len + (size_t)got);
    return true;
}

/* False if the requests were cut short. */
static bool serve(struct file_worker *worker, struct buf *in)
{
    struct file_record request;

    while (receive(worker, in)) {
        size_t offset = 0;
        while (file_record_take(in->data, in->len, &offset, &request)) {
            if (request.kind >= ASK_END)
                return request.kind == ASK_END;
            handlers[request.kind](worker, &request);
            watchdog_touch(worker->watchdog, NULL, 0);
        }
        buf_consume(in, offset);
    }
    return false;
}

int main(void)
{
    /* SIGIO comes when somebody opens a file that this process holds a lease on. The daemon's
     * signals, which may be sent to its whole group, are no reason to leave a file half written. */
    static const int ignored[] = {SIGIO, SIGPIPE, SIGXFSZ, SIGHUP, SIGINT, SIGTERM};
    struct file_worker worker = {.inotify = -1, .text.fd = -1};
    struct buf in = {0};

    if (unix_socket_type(STDIN_FILENO) != SOCK_STREAM) {
        fputs(FILES_PROGRAM ": only aecrond runs this program\n", stderr);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    worker.watchdog = watchdog_start(STDIN_FILENO);
    bool ok = worker.watchdog && serve(&worker, &in);
    writes_drop_text(&worker);
    struct file_record all = {
        .kind = TELL_ALL, .data = worker.answers.data, .size = worker.answers.len};
    /* The watchdog's thread is still running, so nothing is taken apart. */
    _exit(ok && file_record_send(STDIN_FILENO, &all) ? EXIT_SUCCESS : EXIT_FAILURE);
}
