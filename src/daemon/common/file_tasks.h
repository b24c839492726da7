/* file_tasks.h - touch files that may be on a slow disk or a dead mount, away from the loop.
 *
 * Each task is one run of aecron-files, which reads a request and writes an answer; see
 * files/wire.h. If a path gives no answer for a few seconds, the helper says so and the task ends.
 * That path is then "silent": later helpers are told to keep off it, so they are not held up, and
 * at most one helper waits for it. When the path answers again, EVENT_STATUS is raised. */
#pragma once

#include "base/buf.h"
#include "daemon/common/events.h"
#include "daemon/common/helper.h"

struct file_tasks;
struct file_task;

struct file_tasks *file_tasks_new(aeEventLoop *loop, struct helpers *helpers,
                                  const struct events *events);

/* After the parts that start tasks, and before the loop. */
void file_tasks_free(struct file_tasks *tasks);
