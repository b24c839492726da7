#include "run/template.h"

#include <string.h>
#include <sys/socket.h>

#include "sys/file.h"

struct message {
    char byte; /* an empty message would read as the socket's end */
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct msghdr header;
};

static void message_init(struct message *message)
{
    *message = (struct message){
        .data = {.iov_base = &message->byte, .iov_len = 1},
        .header = {.msg_iov = &message->data,
                   .msg_iovlen = 1,
                   .msg_control = message->control,
                   .msg_controllen = sizeof(message->control)},
    };
}

bool template_send(int socket, int run_fd, int control_fd)
{
    const int fds[] = {run_fd, control_fd};
    struct message message;

    message_init(&message);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(fds));
    memcpy(CMSG_DATA(rights), fds, sizeof(fds));
    return sendmsg(socket, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

bool template_receive(int socket, int *run_fd, int *control_fd)
{
    int fds[] = {-1, -1};
    struct message message;

    message_init(&message);
    if (recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC) <= 0)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    if (fds[1] < 0)
        file_close(&fds[0]);
    *run_fd = fds[0];
    *control_fd = fds[1];
    return true;
}
