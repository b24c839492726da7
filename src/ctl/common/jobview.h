/* jobview.h - the daemon's jobs and rows, for people and as JSON. */
#pragma once

#include <jansson.h>

#include "ctl/common/ctl.h"

/* A job, with its definition as an object if it comes with one. */
json_t *jobview_json(const struct reply *job);

/* The caller frees each text. "Sun 2027-03-28 03:00 +02:00 (in 3d)", or NULL if the job has no next
 * slot. The job is from JOB.SHOW. */
char *jobview_next(struct ctl *ctl, const struct reply *job);

/* Say what was done to a job from JOB.SHOW, and when it runs. False if there is no job. */
bool jobview_announce(struct ctl *ctl, const char *verb, const struct reply *job);

/* Append "failed 3h ago", styled. */
void jobview_add_last(struct ctl *ctl, struct buf *out, const struct reply *job);

/* Append a mark for each recent result, styled. */
void jobview_add_recent(struct ctl *ctl, struct buf *out, const struct reply *job);

/* Append how a row came to its result, such as "exit 3"; not escaped. */
void jobview_add_cause(struct buf *out, const struct reply *row);

/* The same with all else that is unusual, as in "exit 3, attempt 2, manual". */
void jobview_add_detail(struct buf *out, const struct reply *row);

/* For a listing that came out empty. */
void jobview_say_none(struct ctl *ctl);
