/* pausing.h - which jobs and windows a command line of pause or resume means. A name stands for the
 * job's own pause, and any other selector for windows. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/view/sorted.h"
#include "ctl/view/tojson.h"

struct pause_task {
    struct ctl *ctl;
    struct wall from, until; /* 0 if not given */
    const char *tag, *lock;  /* of the window at hand, or NULL */
    bool any_done;
    json_t *done; /* the jobs that were paused or resumed */
};

/* The requests for all names are sent before any reply is awaited, so that they share a commit. */
struct pause_action {
    const char *key; /* lists the jobs in JSON */
    void (*send_job)(struct pause_task *task, const char *name);
    bool (*receive_job)(struct pause_task *task, const char *name);
    bool (*on_window)(struct pause_task *task, const char *glob);
};

/* Apply the action to each job and each window, and print the JSON if that is asked for. */
bool pausing_act(struct pause_task *task, const struct pause_action *action);

/* Add the tag and the lock of the window at hand to a request. */
void pausing_add_labels(const struct pause_task *task, struct ctl_request *query);

/* Collect the jobs that match the glob and those labels, and pass `is_wanted` unless it is NULL. */
bool pausing_find_jobs(const struct pause_task *task, const char *glob,
                       bool (*is_wanted)(const struct reply *), struct sorted *names);
