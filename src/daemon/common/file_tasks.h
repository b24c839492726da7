/* file_tasks.h - touch files that may be on a slow disk or a dead mount, away from the loop.
 *
 * Each task is one run of aecron-files, which reads a request and writes an answer; see
 * files/wire.h. If a path gives no answer for a few seconds, the helper says so and the task ends.
 * Later helpers keep off that path until it answers again; see silent_paths.h. */
#pragma once

#include "daemon/common/events.h"
#include "daemon/common/helper.h"
#include "files/wire.h"

struct file_tasks;
struct file_task;

struct file_tasks *file_tasks_new(aeEventLoop *loop, struct helpers *helpers,
                                  const struct events *events);

/* After the parts that start tasks, and before the loop. */
void file_tasks_free(struct file_tasks *tasks);

/* This counts the reasons to look at the files again that no task's owner hears of: an abandoned
 * task has ended, or a silent path is back. The second also raises EVENT_STATUS. */
int64_t file_tasks_epoch(const struct file_tasks *tasks);

enum file_task_state {
    FILE_TASK_RUNNING,
    FILE_TASK_ANSWERED,
    FILE_TASK_SILENT, /* a path held it up; the same request would now avoid that path */
    FILE_TASK_FAILED,
};

/* Called from the loop once the task is over, and before that whenever all that has been asked has
 * been sent and the request is not ended. It may free the task. */
typedef void file_task_proc(void *context);

/* `inotify` is a descriptor for the helper, or -1. `proc` may be NULL. If no helper can be started,
 * the task has failed on return, and `proc` is not called. */
struct file_task *file_task_start(struct file_tasks *tasks, int inotify, file_task_proc *proc,
                                  void *context) NEVER_NULL;

/* Accepts NULL. The helper may still carry out what it has been sent. */
void file_task_free(struct file_task *task);

/* Have a task whose request is ended finish by itself. Any `*busy` is then made false. */
void file_task_abandon(struct file_task *task, bool *busy);

/* Add to the request, and end it. Neither does anything once the task is over. */
void file_task_ask(struct file_task *task, const struct file_record *request);
void file_task_end_request(struct file_task *task);

/* At start-up, in place of the loop: block until a task whose request is ended is over. */
void file_task_wait(struct file_task *task);

enum file_task_state file_task_state(const struct file_task *task);

/* Take the next answer, which holds as long as the task; false if there is none. A task that is
 * silent or has failed gives one TELL_RESULT with the `error` and its message. */
bool file_task_next(struct file_task *task, struct file_record *answer);
