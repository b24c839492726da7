/* inputs.h - the files and directories that a command line names, read as the daemon would. */
#pragma once

#include "base/index.h"
#include "config/jobfile.h"
#include "config/settings.h"
#include "ctl/common/ctl.h"

/* A job that has no error. */
struct input_job {
    char *named;
    const char *file;
    uint32_t line;
    bool in_crontab; /* the job comes from a crontab or an anacrontab */
    char *owner;     /* the user whose job it is, if its file says so; or NULL */
};

struct inputs {
    struct ctl *ctl;
    bool forced; /* the format was given, and is not guessed for each file */
    enum file_format format;
    bool in_container; /* read crontabs as aecrond --container does */

    /* If set, the file `candidate` is read in place of `destination`, an absolute path which need
     * not exist. */
    const char *candidate, *destination;

    struct input_job *jobs;
    size_t count;
    struct index names;
    bool has_broken_job; /* a name that is not among `jobs` may then still exist */
    char **files;        /* the names of the files that were read */
    size_t file_count;
    struct inputs_ignored {
        char *file;
        const char *reason;
    } * ignored;
    size_t ignored_count;
    struct settings settings;
    bool has_settings;
    struct problems problems;
};

/* The flag that inputs_init() reads. */
#define INPUTS_FORMAT_FLAG                                                                         \
    {                                                                                              \
        .name = "format", .value = "FORMAT", .choices = file_format_names,                         \
        .help = "The format, if the paths do not show it"                                          \
    }

/* Call inputs_destroy() even if this fails. */
bool inputs_init(struct inputs *inputs, struct ctl *ctl);
void inputs_destroy(struct inputs *inputs);

/* Read a file of jobs or settings, a directory, or "-". Errors and warnings go to `problems`. */
void inputs_add(struct inputs *inputs, const char *path);

/* Is there a file or directory at `path`, or will the candidate make one? */
bool inputs_may_exist(const struct inputs *inputs, const char *path);

bool inputs_has_read(const struct inputs *inputs, const char *path);

/* `owner` is as in struct input_job. NULL if no such job has been read. */
const struct input_job *inputs_find_job(const struct inputs *inputs, const char *owner,
                                        const char *name);

/* Once every file is read, report cycles and references to jobs or notifiers that do not exist. */
void inputs_check_references(struct inputs *inputs);

/* Warn of programs that are on the caller's PATH but not on the job's, and check env_files. */
void inputs_check_programs(struct inputs *inputs);

/* The format that a path suggests, or `otherwise`. */
enum file_format inputs_guess_format(const char *path, enum file_format otherwise);

/* Read a file, or standard input for "-". */
bool inputs_read(const char *path, size_t limit, struct buf *content, struct error *err);

/* The name of a path in messages: "stdin" for "-". */
const char *inputs_name(const char *path);

/* Print the problems on standard error; true if none is an error. */
bool inputs_print_problems(struct console *console, const struct problems *problems);
