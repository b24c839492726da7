#include "sys/places.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "sys/file.h"

/* The XDG specification says to ignore a relative path. */
static const char *directory_from(const char *variable)
{
    const char *value = getenv(variable);

    return value && value[0] == '/' ? value : NULL;
}

static char *user_directory(const char *variable, const char *under_home)
{
    const char *base = directory_from(variable), *home = directory_from("HOME");

    if (base)
        return mem_printf("%s/aecron", base);
    return mem_printf("%s/%s/aecron", home && home[1] ? home : "", under_home);
}

char *places_config_directory(bool system)
{
    return system ? mem_strdup("/etc/aecron") : user_directory("XDG_CONFIG_HOME", ".config");
}

char *places_state_directory(bool system)
{
    return system ? mem_strdup("/var/lib/aecron")
                  : user_directory("XDG_STATE_HOME", ".local/state");
}

char *places_socket(bool system)
{
    const char *runtime = system ? "/run" : directory_from("XDG_RUNTIME_DIR");

    if (runtime)
        return mem_printf("%s/aecron/control.sock", runtime);
    return places_socket_without_session();
}

char *places_socket_without_session(void)
{
    char *state = places_state_directory(false);
    char *path = mem_printf("%s/control.sock", state);

    free(state);
    return path;
}

char *places_container_socket(void)
{
    const char *temporary = directory_from("TMPDIR");

    return mem_printf("%s/aecron-%u/control.sock", temporary ? temporary : "/tmp",
                      (unsigned)geteuid());
}

char *places_program(const char *name)
{
    bool daemon = strcmp(name, "aecrond") == 0;
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
        char *directory = file_parent(self);
        const char *up = strstr(directory, "/libexec/aecron") ? "../.." : "..";
        char *path =
            mem_printf("%s/%s/%s/%s", directory, up, daemon ? "sbin" : "libexec/aecron", name);
        char *found = realpath(path, NULL);
        free(path);
        free(directory);
        if (found)
            return found;
    }
    return mem_printf("%s/%s", daemon ? SBINDIR : PKGLIBEXECDIR, name);
}

uint64_t places_host_seed(void)
{
    char name[HOST_NAME_MAX + 1] = "";

    if (!file_read_line("/etc/machine-id", name, sizeof(name)) || !name[0])
        gethostname(name, sizeof(name) - 1);
    return hash_text(0, name);
}
