/* jobfile.h - turn the bytes of a YAML file, a crontab or an anacrontab into checked jobs. */
#pragma once

#include "config/problem.h"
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

/* By format, and ended by NULL. */
extern const char *const file_format_names[];

bool file_format_find(const char *name, enum file_format *format, struct error *err);

/* It must outlive the reading. */
struct jobfile_options {
    enum file_format format;
    const char *path; /* for messages, and the start of the names of a crontab's jobs */
    struct zones *zones;
    struct wall now;   /* for the warnings; 0 asks for errors only */
    const char *user;  /* for a table in a spool: whose it is; its jobs get this `user` */
    const char *owner; /* who gets the mail of a crontab that has neither MAILTO nor users */
    size_t max_jobs;   /* 0 for JOBFILE_MAX_JOBS */
    size_t max_bytes;  /* of all definitions together; 0 for a multiple of JOBFILE_MAX_BYTES */
    bool comments;     /* the comment above a crontab's line becomes its description */
};

struct file_job {
    char *named; /* see named_def(); set it to NULL to keep it */
    uint32_t line;
    bool broken; /* it has an error, and only its name can be used */
};

/* Names are unique among the jobs that are not broken. The file's own `defaults` are merged in.
 * A YAML file with an error is not to be used at all; the good lines of a table are. */
struct jobfile {
    struct file_job *jobs;
    size_t count;
    struct problems problems;
    bool unusable; /* YAML with an error, or any file past a limit */
};

void jobfile_destroy(struct jobfile *file);

/* Reading in steps, for the daemon. `content` must outlive the reader. */
struct jobfile_reader;

struct jobfile_reader *jobfile_reader_new(const struct jobfile_options *options,
                                          const char *content, size_t size, struct jobfile *out);

/* Do a small bounded amount of work, whatever the content; false when there is none left. */
bool jobfile_reader_step(struct jobfile_reader *reader);
void jobfile_reader_free(struct jobfile_reader *reader);

/* All the steps at once. */
void jobfile_read(const struct jobfile_options *options, const char *content, size_t size,
                  struct jobfile *out);
