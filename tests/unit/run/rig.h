/* rig.h - drives the real aecron-run as the daemon does.
 * Each test runs in a directory of its own. What these functions return lasts until the test ends.
 */
#pragma once

#include <check.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/job.h"
#include "run/runfile.h"
#include "run/template.h"
#include "support/suite.h"

#define DEF(...) rig_def((const char *const[]){__VA_ARGS__, NULL})

#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    poll(NULL, 0, 1)

#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "no \"%s\" in \"%s\"", part, text)

struct rig_template {
    bool container;
    uid_t uid; /* to start it as, or 0 for the test's own */
    int max_files;

    pid_t pid;
    int socket;
    int out; /* the other end of its stdout */
};

struct trial {
    int file, control;
    const char *path;
    struct error cause; /* of having no run file */
    struct run_status status;
    const char *output; /* all that was kept */
};

/* Add a case whose fixture is the rig. */
TCase *rig_case(Suite *suite, const char *name);

/* The same, but each run that can be plain is, and so is started as in run/spawn.h. */
TCase *rig_plain_case(Suite *suite, const char *name);

const char *rig_printf(const char *format, ...) PRINTF_LIKE(1, 2);

/* A definition from keys and values, in turn. Unless they say otherwise, its workdir is the test's
 * directory. */
const char *rig_def(const char *const *keys_and_values);

const char *rig_path(const char *name);
void rig_write(const char *name, const char *text, mode_t mode);
bool rig_exists(const char *name);

/* Wait for a line in the file, and take it as a pid. */
pid_t rig_read_pid(const char *name);

/* The letter that ps shows, or 0 if there is no such process. */
char rig_process_state(pid_t pid);
bool rig_process_has_ended(pid_t pid);

/* Replace the test's template; there is a plain one from the first trial on. It inherits the test's
 * environment, and signals and descriptors that no job should see. */
const struct rig_template *rig_start(struct rig_template options);

/* A memfd that holds the request, whose name, id, attempt and slot are filled in. */
int rig_request(struct run_request request);

/* Send a request to the template, and close it. */
struct trial trial_send(int request_fd);

void trial_await_news(const struct trial *trial);

/* Wait for the supervisor's next news, and take it. */
enum supervisor_news trial_hear(struct trial *trial);

/* Get a supervisor that is ready, with a run file on disk. */
struct trial trial_prepare_request(struct run_request request);
struct trial trial_prepare(const char *def);

void trial_go(struct trial *trial);

pid_t trial_supervisor(const struct trial *trial);

/* Wait until the supervisor's child has nothing left to do before the slot. */
pid_t trial_waiting_child(const struct trial *trial);

/* Wait until the output so far holds `text`. */
void trial_await_output(struct trial *trial, const char *text);

/* Wait until the supervisor has gone, and read the file. */
void trial_finish(struct trial *trial);

/* From start to finish. */
struct trial trial_run_request(struct run_request request);
struct trial trial_run(const char *def);

/* The output of a job that must exit with 0. */
const char *trial_output(const char *def);

/* The message of a job that must fail to start. */
const char *trial_error(const char *def);

/* Check that the run could not start, and that its message holds `message`. */
void assert_refused(struct trial trial, const char *message);

/* A job that leaves the file "ran". */
#define MARKING DEF("command", "echo >>ran")

/* Finish, and check that such a job has not run. */
void assert_never_ran(struct trial *trial, enum run_phase phase);
