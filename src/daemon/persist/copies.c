#include "daemon/persist/copies.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* musl has statx only since 1.2.5. */
#ifndef STATX_BTIME
#include <linux/stat.h>
#endif

#include "base/text.h"
#include "config/directory.h"
#include "sys/file.h"

#define STOP_PREFIX "stopped-"

/* 0 for a name that is not from copies_note_stop(). */
static int64_t commits_at_stop(const char *name)
{
    return text_starts_with(name, STOP_PREFIX) ? strtoll(name + strlen(STOP_PREFIX), NULL, 10) : 0;
}

/* 0 where the file system does not keep that time. */
static struct wall birth_of_stamp(const char *state_dir)
{
    char *path = mem_printf("%s/" STAMP_FILE, state_dir);
    struct statx info;
    struct wall birth = {0};

    if (syscall(SYS_statx, AT_FDCWD, path, 0, STATX_BTIME, &info) == 0 &&
        info.stx_mask & STATX_BTIME)
        birth.ms = info.stx_btime.tv_sec * SECOND_MS + info.stx_btime.tv_nsec / 1000000;
    free(path);
    return birth;
}

/* A stamp also seems young after the clock has been set back, which the two bounds allow for. */
bool copies_suspect(const char *state_dir, const struct daemon_state *state, struct wall now)
{
    struct wall birth = birth_of_stamp(state_dir);
    bool is_copy = birth.ms > wall_latest(state->marks.alive_at, state->marks.high_water).ms &&
                   birth.ms <= now.ms;
    bool is_older = false;
    struct directory directory;
    struct error ignored;

    directory_list(state_dir, &directory, &ignored);
    for (size_t i = 0; i < directory.count; i++) {
        is_older |= commits_at_stop(directory.names[i]) > state->commits;
        is_copy &= strcmp(directory.names[i], COPIES_VOUCHER) != 0;
    }
    directory_destroy(&directory);
    return is_older || is_copy;
}

void copies_note_stop(const char *state_dir, int64_t commits)
{
    char *path = mem_printf("%s/" STOP_PREFIX "%" PRId64, state_dir, commits);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    file_close(&fd);
    free(path);
}

void copies_clear(const char *state_dir)
{
    struct directory directory;
    struct error ignored;

    directory_list(state_dir, &directory, &ignored);
    for (size_t i = 0; i < directory.count; i++) {
        const char *name = directory.names[i];
        char *path = mem_printf("%s/%s", state_dir, name);
        if (commits_at_stop(name) || strcmp(name, COPIES_VOUCHER) == 0)
            unlink(path);
        free(path);
    }
    directory_destroy(&directory);
}
