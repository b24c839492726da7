/* variables.h - the values that runs write to AECRON_OUTPUT, and that later steps inherit.
 *
 * A run stores what it inherited along with what it gave, so a step reads its parents' entries and
 * no others, however long the pipeline is. A set is stored as text. Each line is NAME=VALUE, or
 * "#DISTANCE JOB", which says who gave the values that follow and how many steps up that is.
 *
 * Only the nearest value of a name is kept. If two are equally near and differ, the set keeps both,
 * until a nearer one replaces them. */
#pragma once

#include "base/buf.h"
#include "base/units.h"

/* What a name has in front of it in a run's environment. */
#define VARIABLES_PREFIX "AECRON_IN_"

#define VARIABLES_FILE_MAX (64 * KIB)

/* What one run may inherit. exec(2) takes twice as much. */
#define VARIABLES_MAX MIB

/* The same in a cluster, where this and the run's own values travel in one packet. */
#define VARIABLES_CLUSTER_MAX (72 * KIB)

/* Zeroed, it is empty. */
struct variables {
    struct variable *table;
    size_t bytes; /* about the size of its text */
};

void variables_destroy(struct variables *set);

/* Add what `job` wrote to its file. A later line replaces an earlier one. The error gives the
 * number of a bad line, and never quotes it. */
bool variables_read_file(struct variables *set, const char *job, const char *file, size_t size,
                         struct error *err);

/* Add a stored set, which may be NULL, from `distance` steps up. */
void variables_merge(struct variables *set, const char *text, int distance);

/* False if the set has two values for a name. The error names the jobs that gave them. */
bool variables_agree(const struct variables *set, struct error *err);

/* Free the set, and give its text for the caller to free; NULL if it was empty. */
char *variables_take_text(struct variables *set);

/* Give each NAME=VALUE of a stored set to `take`, with the job that gave it. */
void variables_each(const char *text,
                    void (*take)(void *context, const char *pair, const char *job, int distance),
                    void *context);
