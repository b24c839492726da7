/* pass.h - one reading of all the files. Its stages each take many small steps:
 * take the settings (config.c), find and parse the files (scan.c), settle which can be used
 * together (verify.c), apply them (apply.c).
 */
#pragma once

#include "daemon/common/sources.h"
#include "daemon/reload/reload.h"
#include "daemon/reload/stable_read.h"

/* A file that was found. */
struct staged {
    struct source *source;
    enum file_format format;
    char *user; /* for a table in a spool */
    bool system, listed, required;
    uint32_t owner;
    uint64_t hash;
    bool examined; /* it has changed, or had errors, so what follows replaces what was known */
    struct jobfile file;
    int64_t good_jobs;
    bool begun; /* to be applied */
};

struct reload_pass {
    struct daemon *daemon;
    bool dry, asked, spools_only;
    const struct settings *settings;
    struct reload_report report;
    bool errors_changed;
    struct staged *files;
    size_t file_count;

    /* Where the present stage has got to. */
    size_t at_file, at_job;
    uint32_t position;
    aeTimeEventId rest; /* no step is taken until it fires */
    bool rested;

    struct stable_read intake;
    struct jobfile_options options;
    struct jobfile_reader *reader;
    bool reading;

    struct staged_job *jobs; /* of the examined files */
    size_t job_count;
    struct staged_job *waiters; /* those with `after` */
    size_t waiter_count;
    struct index by_name;
    bool indexed, again;

    unsigned directories; /* see other_cron_directories_run_by() */
};

struct staged_job {
    uint32_t file, job;
};

/* True if the pass will rest until this file is old enough, and should then open it again. It does
 * so once. */
bool scan_waits_for(struct reload_pass *pass, const struct stable_read *intake);

/* Each of these gives false when its stage is over. */
bool scan_list(struct reload_pass *pass);
bool scan_read(struct reload_pass *pass);
bool verify_step(struct reload_pass *pass);
bool apply_removals(struct reload_pass *pass);
bool apply_jobs(struct reload_pass *pass);
bool apply_sources(struct reload_pass *pass);

/* The job of this name in a file that is being taken, or NULL. */
struct file_job *verify_find(const struct reload_pass *pass, uint32_t owner, const char *name,
                             const struct file_job *except, struct staged **file);

/* Step through the jobs of the files that are being taken; at the end, start again. */
struct file_job *verify_next_job(struct reload_pass *pass, struct staged **file);

/* Say where a job is already defined. */
void verify_report_clash(struct staged *file, const struct file_job *job, const char *path,
                         uint32_t line);

void apply_log_problems(const struct problems *problems);

/* Put the lines of these problems' errors in place of `*errors`, and log what is news. */
void apply_errors(struct reload_pass *pass, const struct problems *problems, char **errors);
