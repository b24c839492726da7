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
    bool in_crontab; /* it comes from a crontab or an anacrontab */
};

struct inputs {
    struct ctl *ctl;
    bool forced; /* the format was given, and is not guessed for each file */
    enum file_format format;

    struct input_job *jobs;
    size_t count;
    struct index names;
    bool has_broken_job; /* so a name that is not among `jobs` may yet exist */
    char **files;        /* the names of those that were read */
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

/* Whether or not it fails, call inputs_destroy(). */
bool inputs_init(struct inputs *inputs, struct ctl *ctl);
void inputs_destroy(struct inputs *inputs);

/* Read a file of jobs or settings, a directory, or "-". What is wrong becomes a problem. */
void inputs_add(struct inputs *inputs, const char *path);

/* When all is read: look for cycles, and for jobs and notifiers that are named and do not exist. */
void inputs_check_references(struct inputs *inputs);

/* Warn of programs that only the caller would find. */
void inputs_check_programs(struct inputs *inputs);

/* What a path suggests, or `otherwise`. */
enum file_format inputs_guess_format(const char *path, enum file_format otherwise);

/* Read a file, or standard input for "-". */
bool inputs_read(const char *path, size_t limit, struct buf *content, struct error *err);

/* What messages call it. */
const char *inputs_name(const char *path);

/* Print on standard error; true if none is an error. */
bool inputs_print_problems(struct console *console, const struct problems *problems);
