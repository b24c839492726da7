/* template.h - how the daemon gets a supervisor from aecron-run, and talks to it.
 *
 * `aecron-run [--container]` is the template: a small process whose stdin is a SOCK_SEQPACKET
 * socket to the daemon, and which exits when that socket closes. On a busy disk even creating or
 * removing a file can block for half a second, so the supervisor does that, and not the daemon:
 *
 * 1. The daemon writes the run request to a memfd, and sends the memfd to the template with one end
 *    of a SOCK_SEQPACKET socket pair, the control socket. The template forks a supervisor.
 * 2. The supervisor creates the run file at the request's path, locks it, copies the request in,
 *    and answers with the file's descriptor. With no path, the memfd serves as the run file. If the
 *    file cannot be made, the supervisor leaves nothing behind, answers with the cause, and exits.
 * 3. The supervisor looks up the user and starts the job's process, which waits for the go byte.
 * 4. The daemon sends the go byte, but never before it has heard the answer, so a run that starts
 *    always has a file. The byte counts even if the daemon then dies. Closing the control socket
 *    without a byte calls the run off.
 * 5. SIGTERM to the supervisor stops the run: TERM, then KILL, to all of its processes.
 * 6. The supervisor's end of the control socket closes last. By then the lock is free, and the run
 *    file is final.
 * 7. After a plain run that has left no process behind, the supervisor sends a message in place of
 *    closing. The daemon may then send it a further plain request over that socket, as in step 1.
 *
 * The template continues a supervisor that a signal has stopped. A supervisor that has outlived its
 * template is continued by the daemon, whenever the daemon depends on it. If a supervisor is
 * killed, so is its job; see deadman.h.
 *
 * A supervisor that exits without having got the go byte removes its file. The daemon removes the
 * file of a released run, and of a supervisor that was killed. After step 2 the run does not depend
 * on the file's name, so removing the file or its directory does not disturb the run. */
#pragma once

#include "base/error.h"

/* A supervisor keeps the run file and the control socket at fixed numbers, where its signal handler
 * and a later daemon find them. */
#define RUN_FD 3
#define CONTROL_FD 4

/* The daemon's side. None of these blocks. */

/* False with errno set. The caller then closes its copies of the two descriptors. */
bool template_send(int socket, int request_fd, int control_fd);

enum supervisor_news {
    SUPERVISOR_SILENT,
    SUPERVISOR_READY,   /* `*run_fd` is the run file, for the caller to close */
    SUPERVISOR_NO_FILE, /* `cause` says why; the supervisor exits */
    SUPERVISOR_SPARE,   /* the run is over, and the supervisor takes another request */
    SUPERVISOR_GONE,    /* or the caller had no descriptor free to receive the run file */
};

/* Take the next news from a control socket. Sets `*run_fd` and `cause` only as listed above. */
enum supervisor_news template_hear(int control, int *run_fd, struct error *cause);

/* Send the go byte; false with errno set. */
bool template_release(int control);

/* aecron-run's side. */

/* Wait for a request; false at the socket's end. Both descriptors are -1 unless both arrived. */
bool template_receive(int socket, int *request_fd, int *control_fd);

/* False if the daemon cannot be reached. */
bool template_answer_ready(int control, int run_fd);
void template_answer_no_file(int control, const struct error *cause);

/* False unless the run was released, and the daemon is still there. */
bool template_answer_spare(int control);
