#include "config/directory.h"

#include <ctype.h>
#include <dirent.h>
#include <strings.h>

#include "base/mem.h"
#include "base/order.h"
#include "base/text.h"

static const char *why_not_yaml(const char *name)
{
    const char *extension = strrchr(name, '.');

    if (extension && (strcasecmp(extension, ".yaml") == 0 || strcasecmp(extension, ".yml") == 0))
        return NULL;
    return "its name does not end in .yaml or .yml";
}

static const char *why_not_system_crontab(const char *name)
{
    for (; *name; name++) {
        if (!isalnum((unsigned char)*name) && !strchr("_-", *name))
            return "cron reads only names made of letters, digits, \"_\" and \"-\"";
    }
    return NULL;
}

static const char *why_not_user_crontab(const char *name)
{
    static const char *const leftovers[] = {"~", ".rpmsave", ".rpmorig", ".rpmnew"};
    /* Red Hat's spool is the parent of Debian's. */
    static const char *const spools[] = {"crontabs", "atjobs", "atspool"};

    if (name[0] == '#' || text_starts_with(name, "tmp."))
        return "it is a temporary file";
    for (size_t i = 0; i < ARRAY_SIZE(leftovers); i++) {
        if (text_ends_with(name, leftovers[i]))
            return "it is a backup copy";
    }
    for (size_t i = 0; i < ARRAY_SIZE(spools); i++) {
        if (strcmp(name, spools[i]) == 0)
            return "it is another spool";
    }
    return NULL;
}

const char *directory_why_ignored(enum file_format format, const char *name)
{
    if (name[0] == '.')
        return "its name starts with a dot";
    if (format == FORMAT_YAML)
        return why_not_yaml(name);
    return format == FORMAT_CRONTAB ? why_not_user_crontab(name) : why_not_system_crontab(name);
}

bool directory_list(const char *path, struct directory *directory, struct error *err)
{
    DIR *dir = opendir(path);

    *directory = (struct directory){0};
    if (!dir)
        return error_errno(err, "cannot open the directory %s", path);
    for (const struct dirent *entry; errno = 0, entry = readdir(dir);) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            *ARRAY_PUSH(directory->names, directory->count) = mem_strdup(entry->d_name);
    }
    int cause = errno;
    closedir(dir);
    if (cause) {
        directory_destroy(directory);
        errno = cause;
        return error_errno(err, "cannot read the directory %s", path);
    }
    if (directory->names)
        qsort(directory->names, directory->count, sizeof(*directory->names), order_texts);
    return true;
}

void directory_add(struct directory *directory, const char *name)
{
    size_t at = 0;

    while (at < directory->count && strcmp(directory->names[at], name) < 0)
        at++;
    if (at < directory->count && strcmp(directory->names[at], name) == 0)
        return;
    *ARRAY_PUSH(directory->names, directory->count) = NULL;
    memmove(&directory->names[at + 1], &directory->names[at],
            (directory->count - at - 1) * sizeof(*directory->names));
    directory->names[at] = mem_strdup(name);
}

void directory_destroy(struct directory *directory)
{
    for (size_t i = 0; i < directory->count; i++)
        free(directory->names[i]);
    free(directory->names);
    *directory = (struct directory){0};
}
