#include "sys/dash.h"

#include <limits.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"

bool shell_is_dash(const char *shell)
{
    static const char *const system_shells[] = {"/bin/sh", "/usr/bin/sh", "sh", NULL};
    char target[PATH_MAX];

    if (text_is_among(system_shells, shell, strlen(shell))) {
        ssize_t len = readlink(system_shells[0], target, sizeof(target) - 1);
        target[MAX(len, 0)] = '\0';
        shell = target;
    }
    return strcmp(basename(shell), "dash") == 0;
}
