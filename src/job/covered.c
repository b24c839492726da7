#include "job/covered.h"

#include "base/mem.h"

/* The length of `top` without its final slashes if `path` is at or below it, and otherwise 0. */
static size_t depth_in(const char *path, const char *top)
{
    size_t len = strlen(top);

    while (len > 0 && top[len - 1] == '/')
        len--;
    return strncmp(path, top, len) == 0 && (!path[len] || path[len] == '/') ? len : 0;
}

static size_t deepest_in(const char *path, struct values tops)
{
    size_t deepest = 0;

    VALUES_EACH (top, tops)
        deepest = MAX(deepest, depth_in(path, top));
    return deepest;
}

static char *program_of(const struct job *job)
{
    if (!job->command)
        return mem_strdup(job->argv.count ? item_value(job->argv.first) : "");
    const char *word = job->command + strspn(job->command, " \t\n\"'");
    return mem_copy(word, strcspn(word, " \t\n\"';&|<>"));
}

bool covered_program(const struct job *job, struct error *why)
{
    if (!job->sandbox.enabled)
        return false;
    char *path = program_of(job);
    size_t private = MAX(depth_in(path, "/tmp"), depth_in(path, "/dev/shm"));
    size_t hidden = deepest_in(path, job->sandbox.hidden);
    size_t writable = deepest_in(path, job->sandbox.writable);
    bool is_hidden = hidden > 0 && hidden >= writable;

    if (is_hidden)
        error_format(why, 0, "cannot find %.200s: sandbox.hidden covers it", path);
    else if (private > writable)
        error_format(why, 0,
                     "cannot find %.200s: the sandbox has its own, empty %.*s; move the program, "
                     "or list it in sandbox.writable",
                     path, (int)private, path);
    free(path);
    return is_hidden || private > writable;
}
