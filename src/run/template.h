/* template.h - how the daemon asks aecron-run for a supervisor.
 *
 * `aecron-run [--container]` is the template: a small process whose stdin is a SOCK_SEQPACKET
 * socket to the daemon, and which exits at its end. Each message carries a run file and the reading
 * end of a pipe, and the template forks a supervisor for them, which gets the run ready. Then:
 *
 *   one byte in the pipe     starts the run
 *   end of file instead      calls it off: the supervisor exits, and the phase stays PHASE_WAITING
 *   SIGTERM to the supervisor  stops the run: TERM, then KILL, to its whole tree
 *   the pipe loses its reader  the supervisor has gone, and the run file is final
 */
#pragma once

#include <stdbool.h>

/* A supervisor keeps the two at fixed numbers, where its signal handler and a later daemon find
 * them. */
#define RUN_FD 3
#define CONTROL_FD 4

/* Never blocks; false with errno set. */
bool template_send(int socket, int run_fd, int control_fd);

/* Wait for a message; false at the socket's end. Both descriptors are -1 unless both arrived. */
bool template_receive(int socket, int *run_fd, int *control_fd);
