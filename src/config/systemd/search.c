#include "config/systemd/search.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/file.h"

/* In the order of systemd.unit(5). */
static const char *const system_directories[] = {
    "/etc/systemd/system.control", "/run/systemd/system.control",
    "/run/systemd/transient",      "/run/systemd/generator.early",
    "/etc/systemd/system",         "/etc/systemd/system.attached",
    "/run/systemd/system",         "/run/systemd/system.attached",
    "/run/systemd/generator",      "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",     "/lib/systemd/system",
    "/run/systemd/generator.late", NULL,
};

static const char *const user_directories[] = {
    "~/.config/systemd/user",      "/etc/xdg/systemd/user",
    "/etc/systemd/user",           "/run/systemd/user",
    "~/.local/share/systemd/user", "/usr/local/share/systemd/user",
    "/usr/share/systemd/user",     "/usr/local/lib/systemd/user",
    "/usr/lib/systemd/user",       NULL,
};

/* Takes `name`. */
static void add_name(struct unit_names *names, char *name)
{
    *ARRAY_PUSH(names->items, names->count) = name;
}

void unit_names_destroy(struct unit_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct unit_names){0};
}

void unit_search_init(struct unit_search *search, const char *root, bool system)
{
    const char *home = getenv("HOME");

    *search = (struct unit_search){
        .system = system, .is_this_host = !*root, .root = *root ? mem_strdup(root) : NULL};
    for (const char *const *place = system ? system_directories : user_directories; *place;
         place++) {
        if (**place != '~')
            add_name(&search->directories, mem_printf("%s%s", root, *place));
        else if (home && !*root)
            add_name(&search->directories, mem_printf("%s%s", home, *place + 1));
    }
}

/* If `directory` is one of `places` under some root, cut it down to that root. */
static bool cut_to_root(char *directory, const char *const *places)
{
    for (; *places; places++) {
        bool is_home = **places == '~';
        if (text_ends_with(directory, *places + is_home)) {
            directory[is_home ? 0 : strlen(directory) - strlen(*places)] = '\0';
            return true;
        }
    }
    return false;
}

static bool is_link_directory(const char *name)
{
    return text_ends_with(name, ".wants") || text_ends_with(name, ".requires") ||
           text_ends_with(name, ".upholds");
}

void unit_search_init_around(struct unit_search *search, const char *path)
{
    char *absolute = file_absolute(path), *directory = file_parent(absolute);

    if (is_link_directory(directory))
        *strrchr(directory, '/') = '\0';
    if (cut_to_root(directory, system_directories)) {
        unit_search_init(search, directory, true);
    } else if (cut_to_root(directory, user_directories)) {
        unit_search_init(search, directory, false);
    } else {
        *search = (struct unit_search){.system = true};
        add_name(&search->directories, mem_strdup(directory));
    }
    free(directory);
    free(absolute);
}

void unit_search_destroy(struct unit_search *search)
{
    unit_names_destroy(&search->directories);
    free(search->root);
    search->root = NULL;
}

/* Add the paths in `directory` whose names match. */
static void list(struct unit_names *paths, const char *directory, const char *pattern)
{
    DIR *stream = opendir(directory);

    for (const struct dirent *item; stream && (item = readdir(stream));) {
        if (fnmatch(pattern, item->d_name, FNM_PERIOD | FNM_NOESCAPE) == 0)
            add_name(paths, mem_printf("%s/%s", directory, item->d_name));
    }
    if (stream)
        closedir(stream);
}

static int by_file_name_then_place(const void *left, const void *right)
{
    char *const *a = *(char *const *const *)left, *const *b = *(char *const *const *)right;
    int order = strcmp(basename(*a), basename(*b));

    return order ? order : (a > b) - (a < b);
}

/* Sort paths by their last parts, and keep the first of those that have the same one. */
static void keep_winners(struct unit_names *paths)
{
    char ***sorted = mem_zalloc((paths->count + 1) * sizeof(*sorted));
    struct unit_names winners = {0};

    for (size_t i = 0; i < paths->count; i++)
        sorted[i] = &paths->items[i];
    qsort(sorted, paths->count, sizeof(*sorted), by_file_name_then_place);
    for (size_t i = 0; i < paths->count; i++) {
        if (i == 0 || strcmp(basename(*sorted[i]), basename(*sorted[i - 1])) != 0)
            add_name(&winners, mem_strdup(*sorted[i]));
    }
    free(sorted);
    unit_names_destroy(paths);
    *paths = winners;
}

/* NULL for a unit that is not an instance. */
static char *template_of(const char *name)
{
    const char *sign = strchr(name, '@'), *dot = strrchr(name, '.');

    return sign && dot && dot > sign + 1 ? mem_printf("%.*s%s", (int)(sign + 1 - name), name, dot)
                                         : NULL;
}

char *unit_search_follow(const struct unit_search *search, char *path)
{
    char target[PATH_MAX];
    struct stat info;
    ssize_t len;

    for (int links = 0; search->root && links < MAXSYMLINKS; links++) {
        if ((len = readlink(path, target, sizeof(target) - 1)) <= 0)
            break;
        char *base = *target == '/' ? mem_strdup(search->root) : file_parent(path);
        char *next = mem_printf("%s%s%.*s", base, *target == '/' ? "" : "/", (int)len, target);
        bool is_inside = lstat(next, &info) == 0;
        free(base);
        free(is_inside ? path : next);
        if (!is_inside)
            break;
        path = next;
    }
    return path;
}

static char *find_file(const struct unit_search *search, const char *name)
{
    struct stat info;

    for (size_t i = 0; name && i < search->directories.count; i++) {
        char *path =
            unit_search_follow(search, mem_printf("%s/%s", search->directories.items[i], name));
        if (stat(path, &info) == 0)
            return path;
        free(path);
    }
    return NULL;
}

char *unit_search_find(const struct unit_search *search, const char *name)
{
    char *template = template_of(name), *path = find_file(search, name);

    if (!path)
        path = find_file(search, template);
    free(template);
    return path;
}

char *unit_search_resolve(const struct unit_search *search, const char *name, const char *path)
{
    char *target = realpath(path, NULL);
    const char *file = target ? basename(target) : "", *sign = strchr(name, '@');
    char *other = text_ends_with(file, ".timer") ? find_file(search, file) : NULL, *result;

    if (!other)
        result = mem_strdup(name);
    else if (sign && text_ends_with(file, "@.timer"))
        result = mem_printf("%.*s%s", (int)strcspn(file, "@"), file, sign);
    else
        result = mem_strdup(file);
    free(other);
    free(target);
    return result;
}

bool unit_is_masked(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 &&
           (S_ISCHR(info.st_mode) || (S_ISREG(info.st_mode) && info.st_size == 0));
}

struct unit_names unit_search_enabled(const struct unit_search *search, const char *pattern)
{
    struct unit_names groups = {0}, links = {0}, enabled = {0};

    for (size_t i = 0; i < search->directories.count; i++)
        list(&groups, search->directories.items[i], "*");
    for (size_t i = 0; i < groups.count; i++) {
        if (is_link_directory(groups.items[i]))
            list(&links, groups.items[i], pattern);
    }
    keep_winners(&links);
    for (size_t i = 0; i < links.count; i++) {
        const char *name = basename(links.items[i]);
        char *path = text_ends_with(name, "@.timer") ? NULL : unit_search_find(search, name);
        if (path && !unit_is_masked(path) && !unit_is_masked(links.items[i]))
            add_name(&enabled, mem_strdup(name));
        free(path);
    }
    unit_names_destroy(&groups);
    unit_names_destroy(&links);
    return enabled;
}

static void list_drop_ins(struct unit_names *paths, const char *directory, const char *name)
{
    char *own = mem_printf("%s/%s.d", directory, name);

    list(paths, own, "*.conf");
    free(own);
}

/* The drop-ins of a-b@c.timer are also in a-b@.timer.d and a-.timer.d. */
static void list_drop_ins_of_name(struct unit_names *paths, const struct unit_search *search,
                                  const char *name)
{
    struct unit_names names = {0};
    char *template = template_of(name);

    add_name(&names, mem_strdup(name));
    if (template)
        add_name(&names, template);
    for (size_t len = strcspn(name, "@"); len > 1; len--) {
        if (name[len - 1] == '-')
            add_name(&names, mem_printf("%.*s%s", (int)len, name, strrchr(name, '.')));
    }
    for (size_t i = 0; i < search->directories.count; i++) {
        for (size_t j = 0; j < names.count; j++)
            list_drop_ins(paths, search->directories.items[i], names.items[j]);
    }
    unit_names_destroy(&names);
}

static bool is_alias_of(const struct unit_search *search, const char *alias, const char *name)
{
    char *path = strcmp(alias, name) != 0 ? unit_search_find(search, alias) : NULL;
    char *real = path ? unit_search_resolve(search, alias, path) : NULL;
    bool is_alias = real && strcmp(real, name) == 0;

    free(real);
    free(path);
    return is_alias;
}

/* The other names of a timer. An alias of a template gives one to each of its instances. */
static struct unit_names find_aliases(const struct unit_search *search, const char *name)
{
    struct unit_names files = {0}, aliases = {0};
    const char *sign = strchr(name, '@');
    struct stat info;

    for (size_t i = 0; text_ends_with(name, ".timer") && i < search->directories.count; i++)
        list(&files, search->directories.items[i], "*.timer");
    for (size_t i = 0; i < files.count; i++) {
        if (lstat(files.items[i], &info) != 0 || !S_ISLNK(info.st_mode))
            continue;
        const char *file = basename(files.items[i]);
        char *alias = sign && text_ends_with(file, "@.timer")
                          ? mem_printf("%.*s%s", (int)strcspn(file, "@"), file, sign)
                          : mem_strdup(file);
        if (is_alias_of(search, alias, name))
            add_name(&aliases, alias);
        else
            free(alias);
    }
    unit_names_destroy(&files);
    keep_winners(&aliases);
    return aliases;
}

/* Of drop-ins with the same file name, the unit's own wins, then an alias's, then timer.d's. */
static struct unit_names find_drop_ins(const struct unit_search *search, const char *name)
{
    struct unit_names aliases = find_aliases(search, name), paths = {0};

    list_drop_ins_of_name(&paths, search, name);
    for (size_t i = 0; i < aliases.count; i++)
        list_drop_ins_of_name(&paths, search, aliases.items[i]);
    for (size_t i = 0; i < search->directories.count; i++)
        list_drop_ins(&paths, search->directories.items[i], strrchr(name, '.') + 1);
    unit_names_destroy(&aliases);
    keep_winners(&paths);
    for (size_t i = 0; i < paths.count; i++)
        paths.items[i] = unit_search_follow(search, paths.items[i]);
    return paths;
}

static bool load_file(struct unitfile *unit, const char *path, struct problems *problems)
{
    struct buf content = {0};
    struct error err;
    bool ok = file_read(path, UNITFILE_MAX_BYTES, &content, &err);

    if (ok)
        ok = unitfile_parse(unit, path, buf_str(&content), content.len, problems);
    else
        problems_add(problems, true, path, 0, 0, "%s", err.text);
    buf_destroy(&content);
    return ok;
}

bool unit_search_load(const struct unit_search *search, const char *name, const char *path,
                      struct unitfile *unit, struct problems *problems)
{
    if (unit_is_masked(path)) {
        problems_add(problems, true, path, 0, 0,
                     "the timer is masked; give the path of its package's file");
        return false;
    }
    struct unit_names drop_ins = find_drop_ins(search, name);
    bool ok = load_file(unit, path, problems);
    for (size_t i = 0; ok && i < drop_ins.count; i++)
        ok = load_file(unit, drop_ins.items[i], problems);
    unit_names_destroy(&drop_ins);
    return ok;
}
