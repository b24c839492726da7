/* unix.h - Unix sockets. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

/* False, with errno ENAMETOOLONG, if the path does not fit. */
bool unix_address(struct sockaddr_un *address, const char *path, struct error *err);

/* The type of a socket, such as SOCK_STREAM; -1 if `fd` is not a socket. */
int unix_socket_type(int fd);
