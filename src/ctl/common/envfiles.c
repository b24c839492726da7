#include "ctl/common/envfiles.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/table.h"
#include "base/text.h"
#include "job/dotenv.h"
#include "sys/file.h"

struct checked_envfile {
    char *path;
    struct problems *problems;
    UT_hash_handle hh;
};

static void checked_free(struct checked_envfile *file)
{
    free(file->path);
    free(file);
}

void envfile_checker_destroy(struct envfile_checker *checker)
{
    HASH_RELEASE_ALL(checker->checked, checked_free);
}

/* The path as the job will see it, for the caller to free; NULL if its user is unknown here. */
static char *locate(const struct job *job)
{
    const char *workdir = job->workdir ? job->workdir : "", *home = job_getenv(job, "HOME");

    if (job->env_file[0] == '/')
        return mem_strdup(job->env_file);
    if (workdir[0] == '/')
        return mem_printf("%s/%s", workdir, job->env_file);
    if (!home) {
        const struct passwd *user = job->user ? getpwnam(job->user) : getpwuid(geteuid());
        home = user ? user->pw_dir : NULL;
    }
    if (workdir[0] == '~')
        workdir += strspn(workdir, "~/");
    return home ? mem_printf("%s/%s%s%s", home, workdir, *workdir ? "/" : "", job->env_file) : NULL;
}

/* What follows the $ may be part of a password, so it is quoted only if it is all capitals. */
static void warn_of_dollar(void *context, struct dotenv_variable variable)
{
    const struct checked_envfile *file = context;

    if (variable.dollar) {
        const char *name = variable.dollar + 1 + (variable.dollar[1] == '{');
        size_t len = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        problems_add(file->problems, false, file->path, variable.line, 0,
                     "%.*s: an env_file expands nothing, so $%.*s stays as it is; write the value "
                     "out, or put it in single quotes if that is meant",
                     (int)strcspn(variable.pair, "="), variable.pair,
                     len == text_variable_size(name) ? (int)len : 0, name);
    }
    free(variable.pair);
}

static void check_content(struct checked_envfile *file)
{
    struct buf content = {0};
    struct error ignored;
    struct stat info;
    uint32_t line;

    if (stat(file->path, &info) == 0 && S_ISREG(info.st_mode) &&
        file_read(file->path, DOTENV_MAX_SIZE, &content, &ignored)) {
        const char *fault = dotenv_parse(&content, warn_of_dollar, file, &line);
        if (fault)
            problems_add(file->problems, true, file->path, line, 0, "%s", fault);
    }
    buf_destroy(&content);
}

void envfile_check(struct envfile_checker *checker, const struct job *job)
{
    char *path = job->env_file ? locate(job) : NULL;
    struct checked_envfile *file = NULL;

    if (path)
        HASH_FIND(hh, checker->checked, path, strlen(path), file);
    if (!path || file) {
        free(path);
        return;
    }
    file = mem_zalloc(sizeof(*file));
    *file = (struct checked_envfile){.path = path, .problems = checker->problems};
    HASH_ADD_KEYPTR(hh, checker->checked, path, strlen(path), file);
    check_content(file);
}
