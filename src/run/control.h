/* control.h - a supervisor until its command starts: waiting for the go byte, and ending early. */
#pragma once

#include "run/runfile.h"

enum control_event {
    CONTROL_GO,
    CONTROL_CALLED_OFF,
    CONTROL_INTERRUPTED,
};

/* Wait for the daemon, or until `interrupt_fd` (which may be -1) is readable. The go byte stays in
 * the socket, so the supervisor and its child can both wait, in any order. */
enum control_event control_wait(int interrupt_fd);

/* A descriptor that is readable while SIGTERM is pending. */
int control_open_stop_signal(void);

/* Wait for the go byte. False if the run was called off, or was stopped, which is then recorded. */
bool control_await_slot(void);

void control_end_without_command(enum end_cause cause, int exit_code, const char *message);

/* Record an error once the go byte has come: a run that is called off has not failed. */
void control_fail_at_slot(const char *message);

/* NSS and PAM can hang on a network, and only a signal handler gets out of them. While abandoning
 * is allowed, SIGTERM or a minute's wait ends the run and the process. */
void control_allow_abandon(const struct run_request *request, bool allow);

/* Remove the run file at `path`, which may be NULL, unless the go byte has come. */
void control_remove_unreleased(const char *path);
