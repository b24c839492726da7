/* aecron-compat acts as the command that it is called by, or that its first argument names. */
#include "ctl/compat/compat.h"

#include <stdio.h>

#include "base/mem.h"

static const struct {
    const char *name;
    bool (*run)(struct ctl *ctl, int argc, char **argv);
} programs[] = {
    {"crontab", compat_crontab}, {"at", compat_at},    {"atq", compat_at},
    {"atrm", compat_at},         {"batch", compat_at},
};

int main(int argc, char **argv)
{
    for (int first = 0; first < MIN(argc, 2); first++) {
        for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
            struct ctl ctl;
            if (strcmp(basename(argv[first]), programs[i].name) != 0)
                continue;
            argv[first] = basename(argv[first]);
            ctl_init(&ctl, programs[i].name);
            return ctl_finish(&ctl, programs[i].run(&ctl, argc - first, argv + first));
        }
    }
    fputs("usage: aecron-compat crontab|at|atq|atrm|batch [ARGUMENT]...\n", stderr);
    return EXIT_USAGE;
}
