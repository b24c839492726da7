#include "sys/unix.h"

#include <string.h>

bool unix_address(struct sockaddr_un *address, const char *path, struct error *err)
{
    size_t len = strlen(path);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (len < sizeof(address->sun_path)) {
        memcpy(address->sun_path, path, len);
        return true;
    }
    errno = ENAMETOOLONG;
    return error_set(err,
                     "the socket's path %.300s is too long: it exceeds the maximum of %zu bytes; "
                     "give a shorter --socket",
                     path, sizeof(address->sun_path) - 1);
}

int unix_socket_type(int fd)
{
    int type;
    socklen_t size = sizeof(type);

    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 ? type : -1;
}

struct ucred unix_peer(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return (struct ucred){.uid = UNIX_NO_UID, .gid = (gid_t)-1};
    return peer;
}
