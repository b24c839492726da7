/* script.h - a scenario as lines of text, played in a world of its own.
 *
 * It begins on Monday 2026-06-01 at 00:00, with the host in UTC. A TIME is absolute, or HH:MM[:SS]
 * for the next such time in UTC. A JOB is NAME or NAME@UID. script.c has the table of verbs. */
#pragma once

struct scenario {
    const char *name;
    const char *lines; /* each ends with "|" */
};

/* Fails the running test at the first expectation that is not met. */
void script_play(const struct scenario *scenario);
