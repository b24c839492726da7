#include "config/crontab/timers.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/systemd/search.h"
#include "sys/file.h"

#define SYSTEMD_MARK "/run/systemd/system"
#define ADMIN_UNITS "/etc/systemd/system"
#define PACKAGE_LISTS "/var/lib/dpkg/info"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define FILE_MAX_BYTES MIB

static const char *const unit_prefixes[] = {"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"};

static const char *const periodic_directories[] = {
    "/etc/cron.hourly",  "/etc/cron.daily",  "/etc/cron.weekly",
    "/etc/cron.monthly", "/etc/cron.yearly", NULL,
};

/* The timers that may do one cron file's work. */
struct timer_search {
    char *first; /* the name of one that is installed, or NULL */
    bool any_enabled;
};

static bool may_read(const struct timer_check *check, const char *directory)
{
    return !check->may_read || check->may_read(check->context, directory);
}

/* The next place from `at` where `text` stands outside a comment, or NULL. */
static const char *find_code(const char *content, const char *at, const char *text)
{
    for (; (at = strstr(at, text)); at += strcspn(at, "\n")) {
        const char *newline = memrchr(content, '\n', (size_t)(at - content));
        const char *line = newline ? newline + 1 : content;
        if (line[strspn(line, " \t")] != '#')
            return at;
    }
    return NULL;
}

/* Is the first statement from `at` on, messages aside, an exit? */
static bool exits(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\n;{&|");
        if (text_starts_with(at, "then"))
            at += strlen("then");
        else if (*at == '#' || *at == '[' || text_starts_with(at, "echo "))
            at += strcspn(at, *at == '#' ? "\n" : ";\n&");
        else
            return text_starts_with(at, "exit");
    }
}

/* `mark` is SYSTEMD_MARK, and perhaps the operand of a test. Under systemd, does that test lead to
 * an exit, or past the work? A script that only chooses how to reload a service does neither. */
static bool skips_under_systemd(const char *content, const char *mark)
{
    size_t before = MIN((size_t)(mark - content), strlen("! test -d \""));
    const char *after = mark + strlen(SYSTEMD_MARK);
    bool negated = memchr(mark - before, '!', before);

    after += *after == '/';
    if (!strchr(" \t\"';", *after) ||
        !(memmem(mark - before, before, "-d ", 3) || memmem(mark - before, before, "-e ", 3)))
        return false;
    after += strcspn(after, ";&|\n");
    bool is_branch_taken = negated == text_starts_with(after, "||");
    return is_branch_taken == exits(after);
}

static bool is_enabled(const char *timer)
{
    struct unit_search search;

    unit_search_init(&search, "", true);
    struct unit_names names = unit_search_enabled(&search, timer);
    bool found = names.count > 0;
    unit_names_destroy(&names);
    unit_search_destroy(&search);
    return found;
}

static void offer(struct timer_search *search, const char *path)
{
    if (!search->first)
        search->first = mem_strdup(basename(path));
    search->any_enabled |= is_enabled(basename(path));
}

static void offer_matches(struct timer_search *search, const char *prefix, const char *below,
                          const char *name)
{
    char *pattern = mem_printf("%s/systemd/system/%s%s", prefix, below, name);
    glob_t found = {0};

    if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            offer(search, found.gl_pathv[i]);
    }
    globfree(&found);
    free(pattern);
}

/* Offer the timers called `name` with these patterns around it, unless some have been found. */
static void search_units(struct timer_search *search, const char *before, const char *name,
                         const char *after)
{
    if (search->first)
        return;
    char *pattern = mem_printf("%s%s%s.timer", before, name, after);
    for (size_t i = 0; i < ARRAY_SIZE(unit_prefixes); i++) {
        offer_matches(search, unit_prefixes[i], "", pattern);
        offer_matches(search, unit_prefixes[i], "*.wants/", pattern);
    }
    free(pattern);
}

/* Offer the timers of the Debian package `name`. False if there is no such package. */
static bool search_package(struct timer_search *search, const char *name)
{
    char *path = mem_printf(PACKAGE_LISTS "/%s.list", name);
    struct buf list = {0};
    struct error ignored;
    bool exists = file_read(path, FILE_MAX_BYTES, &list, &ignored);

    for (char *rest = list.data; exists && rest;) {
        const char *file = strsep(&rest, "\n");
        if (text_ends_with(file, ".timer") && strstr(file, "/systemd/system/"))
            offer(search, file);
    }
    buf_destroy(&list);
    free(path);
    return exists;
}

/* A timer is found by the file's name, as in logrotate.timer, 0anacron or apt-compat. A package
 * without timers has been removed and has left its cron file behind, so no work is lost. */
static void check_timer(const struct timer_check *check, const char *path, uint32_t line)
{
    struct timer_search search = {0};
    const char *base = basename(path) + strspn(basename(path), "0123456789");
    char *name = mem_copy(base, text_ends_with(base, "-compat") ? strlen(base) - strlen("-compat")
                                                                : strspn(base, NAME_BYTES));
    struct error message;

    search_units(&search, "", name, "");
    bool is_package =
        !search.first && may_read(check, PACKAGE_LISTS) && search_package(&search, name);
    if (!is_package)
        search_units(&search, "*", name, "*");
    if (!search.any_enabled && (search.first || !is_package)) {
        error_format(&message, 0,
                     "this file does nothing under systemd, and %.100s%s is not enabled, so its "
                     "work is never done; enable the timer, or remove the file",
                     search.first ? search.first : name, search.first ? "" : ".timer");
        problems_add_trap(check->problems, path, line, 0, message.text);
    }
    free(search.first);
    free(name);
}

static void check_file(const struct timer_check *check, const char *path, const char *content)
{
    const char *mark = find_code(content, content, SYSTEMD_MARK);
    uint32_t line = 1;

    while (mark && !skips_under_systemd(content, mark))
        mark = find_code(content, mark + 1, SYSTEMD_MARK);
    if (!mark || !may_read(check, ADMIN_UNITS) ||
        !may_read(check, ADMIN_UNITS "/timers.target.wants"))
        return;
    for (const char *at = content; at < mark; at++)
        line += *at == '\n';
    check_timer(check, path, line);
}

/* run-parts takes the executable files that have plain names. */
static void check_scripts(const struct timer_check *check, const char *directory)
{
    char *pattern = mem_printf("%s/*", directory);
    struct buf script = {0};
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i], *name = basename(path);
        struct error ignored;
        struct stat info;
        buf_clear(&script);
        if (!name[strspn(name, NAME_BYTES)] && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            info.st_mode & 0111 && file_read(path, FILE_MAX_BYTES, &script, &ignored))
            check_file(check, path, buf_str(&script));
    }
    globfree(&found);
    buf_destroy(&script);
    free(pattern);
}

void timers_check(const struct timer_check *check, const char *path, enum file_format format,
                  const char *content)
{
    static const char *const nameless[] = {"crontab", "stdin", NULL};
    const char *name = basename(path);

    if (format == FORMAT_YAML || access(SYSTEMD_MARK, F_OK) < 0)
        return;
    /* Only a file that is named after its work says which timer to look for. */
    if (format == FORMAT_SYSTEM_CRONTAB && !text_is_among(nameless, name, strlen(name)))
        check_file(check, path, content);
    for (const char *const *directory = periodic_directories; *directory; directory++) {
        if (find_code(content, content, *directory) && may_read(check, *directory))
            check_scripts(check, *directory);
    }
}
