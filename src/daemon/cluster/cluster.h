/* cluster.h - the daemon's side of a cluster: orders for keepers, and the follower process.
 * With no cluster in the settings, none of it runs. */
#pragma once

#include "daemon/daemon.h"
#include "engine/run.h"

void cluster_init(struct daemon *daemon);
void cluster_destroy(struct daemon *daemon);

/* Start, restart or stop the follower to suit the settings. */
void cluster_settings_changed(struct daemon *daemon);

/* What a run's keeper is told, for the caller to free; NULL if the settings name no cluster. */
char *cluster_order(struct daemon *daemon, const struct run *run);

/* The job may be new to the cluster here, and so lack its record. */
void cluster_job_changed(struct daemon *daemon, const struct entry *entry);

/* Raise ALERT_STALE or ALERT_MISSED unless another host has, or has made it needless. If the
 * cluster cannot say, it is raised. */
void cluster_alert(struct daemon *daemon, const struct entry *entry, const struct job *job,
                   enum alert_kind event, const struct row *row);

/* Gives a ticket. Blocked clients are woken at the answer. */
int64_t cluster_reset(struct daemon *daemon, const char *job);

/* False until the answer has come; `failure` is then empty if it was done. */
bool cluster_reset_is_over(struct daemon *daemon, int64_t ticket, struct error *failure);

/* "reachable", "unreachable" or "connecting"; NULL if there is no cluster. */
const char *cluster_state(const struct daemon *daemon);

/* A sentence on why it is unreachable, or NULL. */
const char *cluster_trouble(const struct daemon *daemon);

/* The host that last ran the job, or NULL. */
const char *cluster_last_host(const struct daemon *daemon, const struct entry *entry);
