#include "daemon/exec/run_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/mem.h"
#include "sys/clock.h"
#include "sys/file.h"

void run_files_init(struct run_files *files, const char *state_dir)
{
    *files = (struct run_files){.directory = mem_printf("%s/" RUN_FILES_DIRECTORY, state_dir)};
    files->identity = identity_of_path(files->directory);
}

void run_files_destroy(struct run_files *files)
{
    free(files->directory);
}

bool run_files_make_directory(struct run_files *files, struct error *err)
{
    if (!file_make_directory(files->directory, 0700, err))
        return false;
    files->identity = identity_of_path(files->directory);
    return true;
}

/* The serial follows the clock, so it also differs from those of earlier daemons. */
char *run_files_new_path(struct run_files *files, int64_t id)
{
    files->last_serial = MAX(files->last_serial + 1, clock_mono_us());
    return mem_printf("%s/%" PRId64 "-%" PRId64, files->directory, id, files->last_serial);
}

bool run_files_parse_name(const char *name, int64_t *id, int64_t *serial)
{
    char *end;

    *id = strtoll(name, &end, 10);
    *serial = *end == '-' ? strtoll(end + 1, &end, 10) : 0;
    return *id > 0 && !*end;
}

/* The same by whatever path the state is reached, and unlike that of any other daemon. */
struct phrase run_files_memory_name(const struct run_files *files)
{
    struct phrase name;

    snprintf(name.text, sizeof(name.text), "aecron-run-%016" PRIx64,
             hash_number(files->identity.device, files->identity.inode));
    return name;
}

int run_file_open(const char *path)
{
    return open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOATIME);
}

void run_file_destroy(struct run_file *file)
{
    file_close(&file->fd);
    free(file->path);
    file->path = NULL;
}
