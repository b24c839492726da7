#include "sys/timer_stamp.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "sys/clock.h"

static char *stamp_path(bool system, const char *timer)
{
    const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");

    if (system)
        return mem_printf("/var/lib/systemd/timers/stamp-%s", timer);
    if (data && *data == '/')
        return mem_printf("%s/systemd/timers/stamp-%s", data, timer);
    return mem_printf("%s/.local/share/systemd/timers/stamp-%s", home ? home : "", timer);
}

struct wall timer_stamp_read(bool system, const char *timer)
{
    char *path = stamp_path(system, timer);
    struct wall stamp = {0};
    struct stat info;

    if (stat(path, &info) == 0 && info.st_mtime > 0 && info.st_mtime <= clock_wall().ms / SECOND_MS)
        stamp.ms = info.st_mtim.tv_sec * SECOND_MS + info.st_mtim.tv_nsec / 1000000;
    free(path);
    return stamp;
}

void timer_stamp_advance(bool system, const char *timer, struct wall instant)
{
    char *path = stamp_path(system, timer);
    struct timespec when = clock_expiry(instant.ms).it_value;

    if (timer_stamp_read(system, timer).ms < instant.ms)
        utimensat(AT_FDCWD, path, (struct timespec[]){when, when}, AT_SYMLINK_NOFOLLOW);
    free(path);
}
