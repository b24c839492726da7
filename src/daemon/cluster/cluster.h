/* cluster.h - all that the rest of the daemon sees of a cluster.
 *
 * The daemon never talks to etcd. Each run has a lease agent for its claim and its locks, and one
 * follower process tells the daemon what the other hosts have run. With no cluster in the
 * settings, neither is started. */
#pragma once

#include "config/settings.h"
#include "daemon/common/helper.h"
#include "daemon/common/notices.h"
#include "engine/run.h"
#include "engine/why.h"

struct cluster_parts {
    struct engine *engine;
    const struct settings *settings;
    struct events *events;
    struct notices *notices;
    struct helpers *helpers;
    const char *state_dir;
};

enum cluster_state {
    CLUSTER_NONE, /* the settings name no cluster */
    CLUSTER_CONNECTING,
    CLUSTER_REACHABLE,
    CLUSTER_UNREACHABLE,
};

struct cluster;

/* Follows the settings from now on. Subscribes to EVENT_SETTINGS and EVENT_JOB, and posts
 * NOTICE_CLUSTER. */
struct cluster *cluster_new(const struct cluster_parts *parts);
void cluster_free(struct cluster *cluster);

/* The instructions for a run's lease agent, which the caller frees; NULL with CLUSTER_NONE. */
char *cluster_request_text(const struct cluster *cluster, const struct run *run);

/* Does the history here show what other hosts have made of the job's slots, as a command that goes
 * by it needs? `needs_successes` if it would run whatever has no success here. */
bool cluster_check_history(const struct cluster *cluster, const struct entry *entry,
                           bool needs_successes, struct error *err);

/* Offer an EVENT_ALERT_DUE before it is raised. True means that the other hosts are being asked:
 * this module then raises the event later, unless one of them has sent the alert or has made it
 * needless. After false the caller raises it. */
bool cluster_takes_alert(struct cluster *cluster, const struct event *event);

/* Let the job's slots from now on be claimed again. Gives a ticket above 0. EVENT_PROGRESS tells of
 * the answer, unless that is known at once. A ticket may be abandoned. */
int64_t cluster_reset(struct cluster *cluster, const char *job);

/* False until the answer has come. `failure` is then empty if the reset was done. */
bool cluster_reset_is_over(struct cluster *cluster, int64_t ticket, struct error *failure);

enum cluster_state cluster_state(const struct cluster *cluster);

/* Both are NULL with CLUSTER_NONE. The state is "connecting", "reachable" or "unreachable". */
const char *cluster_name(const struct cluster *cluster);
const char *cluster_state_name(const struct cluster *cluster);

/* Say what the cluster knows of the job, if anything, with times in `zone`. */
void cluster_why(const struct cluster *cluster, const struct why *why, const struct entry *entry,
                 const struct zone *zone);
