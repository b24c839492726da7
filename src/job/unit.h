/* unit.h - the rules for a job that starts a systemd unit in place of a command. */
#pragma once

#include "job/job.h"
#include "job/result.h"

#define UNIT_NAME_MAX 255

/* The values of the keys `unit` and `timer`. */
bool unit_check_name(const char *value, struct error *err);
bool unit_check_timer_name(const char *value, struct error *err);

/* `unit` with `suffix` in place of its own, as systemd pairs a timer with its service. The caller
 * frees the result. */
char *unit_sibling(const char *unit, const char *suffix);

/* Must systemd be asked, before this run starts, whether the unit's timer takes the slot? */
bool unit_yields_to_timer(const struct job *job, enum trigger trigger, int attempt);

enum unit_key_effect {
    UNIT_KEY_APPLIES,
    UNIT_KEY_IDLE,    /* it shapes the process of a command, and systemd makes the unit's */
    UNIT_KEY_REFUSED, /* the same, and the job would seem to be confined while it is not */
};

/* What a key means in a job that has `unit`. */
enum unit_key_effect unit_key_effect(const struct job *job, enum field_id id);
