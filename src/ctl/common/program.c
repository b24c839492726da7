#include "ctl/common/program.h"

#include <pwd.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "base/table.h"
#include "base/text.h"

#define WORD_ENDS " \t\n;&|<>"

struct program_lookup {
    char *name;
    char *directory; /* where the caller finds it, or NULL */
    bool on_default_path;
    UT_hash_handle hh;
};

static void lookup_free(struct program_lookup *lookup)
{
    free(lookup->name);
    free(lookup->directory);
    free(lookup);
}

void program_finder_destroy(struct program_finder *finder)
{
    HASH_RELEASE_ALL(finder->known, lookup_free);
}

/* The first directory of `path` that has the program; the caller frees it. */
static char *search(const char *path, const char *name)
{
    char *directories = mem_strdup(path), *rest = directories, *found = NULL;

    while (rest && !found) {
        const char *directory = strsep(&rest, ":");
        char *file = mem_printf("%s/%s", *directory ? directory : ".", name);
        struct stat info;
        if (stat(file, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & 0111))
            found = mem_strdup(*directory ? directory : ".");
        free(file);
    }
    free(directories);
    return found;
}

static bool is_on(const char *path, const char *name)
{
    char *directory = search(path, name);
    bool found = directory;

    free(directory);
    return found;
}

static const struct program_lookup *look_up(struct program_finder *finder, const char *name,
                                            size_t size)
{
    struct program_lookup *lookup;

    HASH_FIND(hh, finder->known, name, size, lookup);
    if (lookup)
        return lookup;
    lookup = mem_zalloc(sizeof(*lookup));
    lookup->name = mem_copy(name, size);
    lookup->directory = search(finder->path, lookup->name);
    lookup->on_default_path = lookup->directory && is_on(JOB_DEFAULT_PATH, lookup->name);
    HASH_ADD_KEYPTR(hh, finder->known, lookup->name, size, lookup);
    return lookup;
}

bool program_is_not_user(const char *name)
{
    return !getpwnam(name) && is_on(JOB_DEFAULT_PATH, name);
}

/* A user's own daemon passes on the PATH of its session. */
static bool is_for_own_daemon(struct program_finder *finder)
{
    if (finder->endpoint)
        finder->has_own_daemon = endpoint_is_callers(finder->endpoint);
    finder->endpoint = NULL;
    return finder->has_own_daemon;
}

char *program_relative(const struct job *job)
{
    const char *name = job->argv.count ? item_value(job->argv.first) : job->command;

    if (!name || !(text_starts_with(name, "./") || text_starts_with(name, "../")))
        return NULL;
    return mem_copy(name, job->argv.count ? strlen(name) : strcspn(name, WORD_ENDS));
}

/* These are built into the shell, so PATH does not matter for them. */
static const char *const built_in[] = {"[",      "cd",  "echo", "false", "kill",
                                       "printf", "pwd", "test", "true",  NULL};

bool program_is_callers_only(struct program_finder *finder, const struct job *job,
                             struct error *warning)
{
    const char *line = job->command ? job->command + strspn(job->command, " \t\n") : "";
    const char *name = job->argv.count ? item_value(job->argv.first) : line;
    size_t size = job->argv.count ? strlen(name) : strcspn(name, WORD_ENDS);
    const char *own_path = job_getenv(job, "PATH") ? job_getenv(job, "PATH") : job->default_path;

    if (!job->argv.count && text_is_among(built_in, name, size))
        return false;
    /* An env_file may set PATH, and only the job's user may read that file. */
    if (size == 0 || job->env_file || strcspn(name, "/=$`'\"\\(") < size)
        return false;
    const struct program_lookup *lookup = look_up(finder, name, size);
    if (!lookup->directory || (own_path ? is_on(own_path, lookup->name) : lookup->on_default_path))
        return false;
    if (!job_getenv(job, "PATH") && is_for_own_daemon(finder))
        return false;
    error_format(warning, 0,
                 "\"%.60s\" is on your PATH but not on the job's; write %.300s/%.60s, or set PATH "
                 "in the job's env",
                 lookup->name, lookup->directory, lookup->name);
    return true;
}
