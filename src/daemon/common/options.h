/* options.h - aecrond's command line, with the default places filled in. */
#pragma once

#include "config/jobfile.h"

#define EXIT_USAGE 2

/* A file or directory to take jobs from. */
struct job_path {
    char *path;
    enum file_format format;
    bool required; /* the user named it */
};

/* Paths are absolute. */
struct options {
    char *config; /* NULL for none */
    bool config_required;
    struct job_path *places;
    size_t place_count;
    char *state_dir, *socket, *pidfile;
    bool state_is_temporary;
    int64_t drain_ms; /* -1 for that of the settings */
    bool container, json_log, background;
    bool inspect; /* serve one client on stdin from the state alone, and change nothing */
};

/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);
void options_destroy(struct options *options);
