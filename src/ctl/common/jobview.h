/* jobview.h - the daemon's jobs and history entries, as text and as JSON. */
#pragma once

#include <jansson.h>

#include "ctl/common/ctl.h"
#include "ctl/view/table.h"

/* A job as JSON. Its definition, if the reply has one, becomes a nested object. */
json_t *jobview_json(const struct reply *job);

/* Warn if a job that was just saved waits for a job that does not exist. `job` may be NULL. */
void jobview_warn(struct ctl *ctl, const struct reply *job);

/* The next slot of a job from JOB.SHOW, as in "Sun 2027-03-28 03:00 +02:00 (in 3d)", or NULL if
 * it has none. The caller frees the text. */
char *jobview_next(struct ctl *ctl, const struct reply *job);

/* Print what was done to a job from JOB.SHOW, and when it runs next. False if `job` is NULL. */
bool jobview_announce(struct ctl *ctl, const char *verb, const struct reply *job);

/* Append "failed 3h ago", styled. */
void jobview_add_last(struct ctl *ctl, struct buf *out, const struct reply *job);

/* Append a mark for each recent result, styled. */
void jobview_add_recent(struct ctl *ctl, struct buf *out, const struct reply *job);

/* Add the cells JOB, STATE and SCHEDULE of a listed job. `cell` is scratch space. */
void jobview_add_cells(struct ctl *ctl, struct text_table *table, const struct reply *job,
                       struct buf *cell);

/* Add the cells NEXT, LAST and RECENT. */
void jobview_add_result_cells(struct ctl *ctl, struct text_table *table, const struct reply *job,
                              struct buf *cell);

/* Append the cause of a history entry's result, such as "exit 3". The text is not escaped. */
void jobview_add_cause(struct buf *out, const struct reply *entry);

/* Append the cause and anything else that is unusual, as in "exit 3, attempt 2, manual". */
void jobview_add_detail(struct buf *out, const struct reply *entry);

/* Explain why a listing of jobs is empty. */
void jobview_say_none(struct ctl *ctl);
