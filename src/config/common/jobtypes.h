/* jobtypes.h - what the reader of a job file is given, and what it gives back. */
#pragma once

#include "config/common/problemlist.h"
#include "job/def.h"
#include "schedule/zone.h"

#define JOBFILE_MAX_BYTES (64 * MIB)
#define JOBFILE_MAX_JOBS 1000000

/* The numbers are stored in the database: add at the end only. */
enum file_format {
    FORMAT_YAML,
    FORMAT_CRONTAB,
    FORMAT_SYSTEM_CRONTAB,
    FORMAT_ANACRONTAB,
};

/* The options must outlive the reader that uses them. */
struct jobfile_options {
    enum file_format format;
    const char *path; /* for messages, and the start of the names of a crontab's jobs */
    struct zones *zones;
    struct wall now;        /* for the warnings; 0 asks for errors only */
    const char *user;       /* the owner of a crontab in a spool; its jobs get this `user` */
    const char *owner;      /* who gets the mail of a crontab that has neither MAILTO nor users */
    size_t max_jobs;        /* 0 for JOBFILE_MAX_JOBS */
    size_t max_bytes;       /* of all definitions together; 0 for a multiple of JOBFILE_MAX_BYTES */
    bool comments;          /* the comment above a crontab's line becomes its description */
    bool seven_fields;      /* a user's crontab may have seconds and years, as for supercronic */
    bool in_container;      /* no cron has run the crontab before, so warnings tell of none */
    const char *yaml_owner; /* for the key `owner` of the YAML that an import writes; or NULL */
    const char *defaults;   /* those of the settings, which YAML jobs will get; or NULL */

    /* Tells a missing user field by the word in its place. It may block, and may be NULL. */
    bool (*is_program_not_user)(const char *word);
};

struct file_job {
    char *named; /* see named_def(); to take it over, set this to NULL */
    uint32_t line;
    bool broken;      /* the job has an error, and only its name can be used */
    bool is_labelled; /* a crontab's line that is named after a label, and has no hash */
};

/* Names are unique among the jobs that are not broken. The file's own `defaults` are merged in.
 * A YAML file with an error must not be used at all, but the good lines of a crontab may be. */
struct jobfile {
    struct file_job *jobs;
    size_t count;
    char *owner; /* the user whose jobs they are, by the key `owner` of a YAML file; or NULL */
    struct problems problems;
    bool unusable; /* YAML with an error, or any file that exceeds a limit */
};
