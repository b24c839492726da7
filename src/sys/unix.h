/* unix.h - Unix sockets. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

/* False, with errno ENAMETOOLONG, if the path does not fit. */
bool unix_address(struct sockaddr_un *address, const char *path, struct error *err);

/* The type of a socket, such as SOCK_STREAM; -1 if `fd` is not a socket. */
int unix_socket_type(int fd);

/* The process at the other end, as it was when it connected or listened. If that cannot be told,
 * the pid is 0 and the uid is UNIX_NO_UID. */
#define UNIX_NO_UID ((uid_t)-1)
struct ucred unix_peer(int fd);
