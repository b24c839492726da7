/* unix.h - Unix sockets. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

/* False, with errno ENAMETOOLONG, if the path does not fit. */
bool unix_address(struct sockaddr_un *address, const char *path, struct error *err);

/* SOCK_STREAM and so on; -1 if it is not a socket. */
int unix_socket_type(int fd);
