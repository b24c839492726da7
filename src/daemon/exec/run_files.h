/* run_files.h - where run files are kept, and what they are called.
 *
 * A job's run file is runs/ID-SERIAL in the state directory. The serial makes each attempt to get a
 * supervisor use a name of its own, so that none meets a file that an earlier attempt has yet to
 * remove. Version 1 of the run file has the name ID alone. */
#pragma once

#include "base/units.h"
#include "run/runfile.h"
#include "sys/identity.h"

#define RUN_FILES_DIRECTORY "runs"

struct run_files {
    char *directory;
    struct file_identity identity; /* of the directory; no file while that is missing */
    int64_t last_serial;
};

/* One of them, open. */
struct run_file {
    int64_t id;
    int fd;     /* or -1 */
    char *path; /* NULL if it is in memory, or has lost its name */

    /* For the file of an ended run: what it holds of its owner's SHARE_OUTPUT. */
    uint32_t owner;
    int64_t counted_bytes;
};

/* Changes nothing on the disk. */
void run_files_init(struct run_files *files, const char *state_dir);
void run_files_destroy(struct run_files *files);

/* Make the directory unless it exists. */
bool run_files_make_directory(struct run_files *files, struct error *err);

/* A path that no file has had, for the caller to free. */
char *run_files_new_path(struct run_files *files, int64_t id);

/* False if no run file would have this name. */
bool run_files_parse_name(const char *name, int64_t *id, int64_t *serial);

/* What this state directory's run files are called when they are in memory. */
struct phrase run_files_memory_name(const struct run_files *files);

/* -1 with errno set. Reading through the descriptor writes nothing to the disk. */
int run_file_open(const char *path);

/* Close it, and free its path. The file stays on the disk. */
void run_file_destroy(struct run_file *file);
