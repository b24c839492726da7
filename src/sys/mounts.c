#include "sys/mounts.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"

/* The fields of mountinfo before the mount point. */
#define FIELDS_BEFORE_PATH 4

/* The kernel writes a space, a tab, a newline or a backslash as a backslash and three digits. */
static void unescape(char *text)
{
    char *to = text;

    for (const char *from = text; *from; to++) {
        bool escaped = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to =
            (char)(escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escaped ? 4 : 1;
    }
    *to = '\0';
}

static bool holds(const char *directory, const char *path)
{
    size_t len = strcmp(directory, "/") == 0 ? 0 : strlen(directory);

    return strncmp(path, directory, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

/* Of mounts on one directory, the one that is listed last is on top. */
struct mount_point mounts_find(const char *path)
{
    FILE *list = fopen("/proc/self/mountinfo", "re");
    struct mount_point found = {0};
    char *line = NULL;
    size_t size = 0;

    while (list && getline(&line, &size, list) > 0) {
        char *rest = line, *directory = NULL;
        for (int i = 0; i <= FIELDS_BEFORE_PATH; i++)
            directory = strsep(&rest, " ");
        if (!directory)
            continue;
        unescape(directory);
        if (holds(directory, path) && (!found.path || strlen(directory) >= strlen(found.path))) {
            free(found.path);
            found = (struct mount_point){strtol(line, NULL, 10), mem_strdup(directory)};
        }
    }
    free(line);
    if (list)
        fclose(list);
    return found;
}
