/* job.h - a definition, unpacked for use. */
#pragma once

#include "job/def.h"
#include "schedule/schedule.h"

#define JOB_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define JOB_DEFAULT_SHELL "/bin/sh"
#define JOB_NO_SANDBOX "sandbox: this aecron was built without libcap and libseccomp"

/* The owner of the jobs of root and of the daemon's own user. Any other owner is a uid. */
#define OWNER_ADMIN 0

enum catchup {
    CATCHUP_NONE,
    CATCHUP_ONCE,
    CATCHUP_ALL,
};

enum except_move {
    EXCEPT_MOVE_NONE,
    EXCEPT_MOVE_EARLIER,
    EXCEPT_MOVE_LATER,
};

enum overlap {
    OVERLAP_SKIP,
    OVERLAP_QUEUE,
    OVERLAP_REPLACE,
    OVERLAP_ALLOW,
};

enum run_if {
    RUN_IF_SUCCESS,
    RUN_IF_FAILURE,
    RUN_IF_ALWAYS,
};

/* What `notify.when` can name. */
enum alert_kind {
    ALERT_FAILURE,
    ALERT_RECOVERY,
    ALERT_STALE,
    ALERT_MISSED,
    ALERT_STUCK,
    ALERT_SUCCESS,
    ALERT_OUTPUT,
    ALERT_FAILED_OUTPUT,
};

/* The pointers lead into the definition. Absent text is NULL, and absent numbers are as in
 * `job_defaults`.
 */
struct job {
    const char *description;
    struct values tags;

    struct values schedule, after;
    int64_t run_if;
    struct values on_calendar, except, calendars;
    int64_t every_ms, repeat_after_ms, after_boot_ms, every_nth, except_move;
    const char *at, *timezone, *not_before, *not_after;
    int64_t enabled, jitter_ms, catchup, catchup_within_ms;

    const char *user, *command, *shell, *input, *workdir, *env_file, *default_path;
    const char *unit, *timer, *last_run;
    struct values argv, env;
    int64_t umask;

    int64_t overlap;
    const char *lock;
    int64_t priority;
    struct {
        const char *command, *hours;
        int64_t ac_power, max_load, wait_ms;
    } require;

    int64_t timeout_ms, kill_grace_ms;
    struct {
        int64_t attempts, delay_ms, backoff, max_delay_ms;
        struct values codes;
    } retry;
    struct values success_codes;

    int64_t nice;
    const char *ionice;
    struct {
        int64_t memory, cpu_time_ms, nofile, tasks;
        const char *cpu;
    } limits;
    struct {
        int64_t enabled, network;
        struct values writable, hidden;
    } sandbox;
    int64_t max_output;

    struct {
        struct values to, mail, when;
        const char *command, *webhook, *ping, *mail_from, *content_type;
        int64_t after_failures, output;
    } notify;
    int64_t expect_success_within_ms;

    int64_t cluster, quiet;
    const char *queue;
};

/* A job with no keys. A number below its field's `low` means that the key has no default. */
extern const struct job job_defaults;

void job_unpack(struct job *job, const char *def);

/* Work out the job's slots. `seed` stands for the host and the job: see job_seed(). On failure
 * `*culprit` is the key at fault. */
bool job_schedule(const struct job *job, struct zones *zones, uint64_t seed,
                  struct schedule *schedule, enum field_id *culprit, struct error *err);

uint64_t job_seed(uint64_t host_seed, uint32_t owner, const char *name);

/* Does the job have after_boot or repeat_after, which start it apart from its schedule? */
static inline bool job_has_relative_trigger(const struct job *job)
{
    return job->after_boot_ms >= 0 || job->repeat_after_ms;
}

/* Does the job have `after`, and no slots of its own? */
bool job_only_follows(const struct job *job);

/* Append what starts the job, as written: "30 2 * * *", "every 5m", "after backup". */
void job_trigger_text(struct buf *out, const struct job *job);

/* Append the same in words. */
void job_trigger_words(struct buf *out, const struct job *job, const struct schedule *schedule);

/* Append the job's command as a line of the shell. */
void job_command_text(struct buf *out, const struct job *job);

/* The PATH of a run that gets none from its daemon, PAM, `env_file` or `env`. */
static inline const char *job_default_path(const struct job *job)
{
    return job->default_path ? job->default_path : JOB_DEFAULT_PATH;
}

/* The value that `env` gives a variable, or NULL. */
const char *job_getenv(const struct job *job, const char *name);

/* Is a run that ended by itself in this way a success? `signal` is 0 after an exit. */
bool job_accepts_exit(const struct job *job, int code, int signal);

bool job_notifies_on(const struct job *job, enum alert_kind event);
const char *job_alert_name(enum alert_kind event);

static inline bool job_limits_whole_run(const struct job *job)
{
    return job->limits.memory || job->limits.cpu || job->limits.tasks;
}

/* Such a job runs with its owner's rights and no secrets, and changes nothing in its supervisor. */
static inline bool job_is_plain(const struct job *job)
{
    return !job->user && !job->env_file && !job->unit && !job->cluster && !job->sandbox.enabled &&
           !job_limits_whole_run(job);
}
