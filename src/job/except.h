/* except.h - a job's `except`, and the calendars that it names.
 *
 * A calendar is an item of the field `calendars`, as "NAME=DATE DATE..DATE". Those of a file or of
 * the settings are part of their defaults, and def_merge() gives a job only those that it names. */
#pragma once

#include "job/job.h"

#define EXCEPT_NAMES_MAX 16
#define EXCEPT_CALENDARS_MAX 64

/* For the table of fields. */
bool except_check_item(const char *value, struct error *err);
bool except_check_calendar(const char *value, struct error *err);

/* Add the job's excepted dates to `set`. If a name is no calendar's, `*culprit` is FIELD_CALENDARS.
 */
bool except_gather(const struct job *job, struct dayset *set, enum field_id *culprit,
                   struct error *err);

/* Has the job a trigger that `except` holds back? A one-shot and a job that only follows its
 * parents have none. */
bool except_applies(const struct job *job, const struct schedule *schedule);

/* Append ", except on holidays and 2031-05-02", if that applies. */
void except_describe(struct buf *out, const struct job *job, const struct schedule *schedule);

/* The job's list of holidays that ends first. Spans alone, or one date in `except` itself, are a
 * freeze or a day off, and are meant to end. */
struct holidays_end {
    struct wall at;       /* just after its last date; 0 if the job has no such list */
    const char *calendar; /* NULL for the dates in `except` itself */
};

struct holidays_end except_holidays_end(const struct job *job, const struct schedule *schedule);

/* Append "the calendar NAME has run out: ...", with no full stop. */
void except_describe_end(struct buf *out, struct holidays_end end, const struct zone *zone);
