#include "run/template.h"

#include <string.h>
#include <sys/socket.h>

#include "sys/file.h"

#define MAX_FDS 2
#define SPARE "\n"

union rights_buffer {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(MAX_FDS * sizeof(int))];
};

/* The message is one byte, because an empty one would read as the socket's end. */
static bool send_fds(int socket, const int *fds, size_t count)
{
    union rights_buffer buffer = {.bytes = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){.iov_base = "", .iov_len = 1},
        .msg_iovlen = 1,
        .msg_control = &buffer,
        .msg_controllen = CMSG_SPACE(count * sizeof(*fds)),
    };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(count * sizeof(*fds));
    memcpy(CMSG_DATA(rights), fds, count * sizeof(*fds));
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

/* As recv(). Descriptors that did not arrive are -1. */
static ssize_t receive_fds(int socket, struct iovec data, int flags, int fds[MAX_FDS])
{
    union rights_buffer buffer;
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &buffer,
        .msg_controllen = sizeof(buffer),
    };
    ssize_t got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;

    fds[0] = fds[1] = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    return got;
}

bool template_send(int socket, int request_fd, int control_fd)
{
    return send_fds(socket, (const int[]){request_fd, control_fd}, 2);
}

bool template_receive(int socket, int *request_fd, int *control_fd)
{
    int fds[MAX_FDS];
    char byte;

    if (receive_fds(socket, (struct iovec){&byte, 1}, 0, fds) <= 0)
        return false;
    if (fds[1] < 0)
        file_close(&fds[0]);
    *request_fd = fds[0];
    *control_fd = fds[1];
    return true;
}

/* An answer is a string: empty and with the run file, SPARE, or else the cause. */
bool template_answer_ready(int control, int run_fd)
{
    return send_fds(control, &run_fd, 1);
}

void template_answer_no_file(int control, const struct error *cause)
{
    send(control, cause->text, strlen(cause->text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool template_answer_spare(int control)
{
    char go;

    return recv(control, &go, 1, MSG_DONTWAIT) == 1 &&
           send(control, SPARE, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

enum supervisor_news template_hear(int control, int *run_fd, struct error *cause)
{
    char text[sizeof(cause->text)];
    int fds[MAX_FDS];
    ssize_t got = receive_fds(control, (struct iovec){text, sizeof(text)}, MSG_DONTWAIT, fds);

    if (got < 0 && errno == EAGAIN)
        return SUPERVISOR_SILENT;
    if (fds[0] >= 0) {
        *run_fd = fds[0];
        return SUPERVISOR_READY;
    }
    /* A supervisor that exits leaves the go byte in its socket, which can read as a reset. */
    if (got <= 0 || !text[0])
        return SUPERVISOR_GONE;
    if (got == 1 && text[0] == *SPARE)
        return SUPERVISOR_SPARE;
    error_format(cause, 0, "%.*s", (int)got, text);
    return SUPERVISOR_NO_FILE;
}

bool template_release(int control)
{
    return send(control, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}
