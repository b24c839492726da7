#include "config/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <strings.h>

#include "base/mem.h"
#include "base/order.h"
#include "base/text.h"

static const char *why_not_yaml(const char *name)
{
    const char *ending = strrchr(name, '.');

    if (ending && (strcasecmp(ending, ".yaml") == 0 || strcasecmp(ending, ".yml") == 0))
        return NULL;
    return "its name does not end in .yaml or .yml";
}

static const char *why_not_system_table(const char *name)
{
    for (; *name; name++) {
        if (!isalnum((unsigned char)*name) && !strchr("_-", *name))
            return "cron reads only names made of letters, digits, \"_\" and \"-\"";
    }
    return NULL;
}

static const char *why_not_user_table(const char *name)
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

const char *folder_why_ignored(enum file_format format, const char *name)
{
    if (name[0] == '.')
        return "its name starts with a dot";
    if (format == FORMAT_YAML)
        return why_not_yaml(name);
    return format == FORMAT_CRONTAB ? why_not_user_table(name) : why_not_system_table(name);
}

bool folder_list(const char *path, struct folder *folder, struct error *err)
{
    DIR *dir = opendir(path);

    *folder = (struct folder){0};
    if (!dir)
        return error_errno(err, "cannot open the folder %s", path);
    for (const struct dirent *entry; errno = 0, entry = readdir(dir);) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            *ARRAY_PUSH(folder->names, folder->count) = mem_strdup(entry->d_name);
    }
    int cause = errno;
    closedir(dir);
    if (cause) {
        folder_destroy(folder);
        errno = cause;
        return error_errno(err, "cannot read the folder %s", path);
    }
    if (folder->names)
        qsort(folder->names, folder->count, sizeof(*folder->names), order_texts);
    return true;
}

void folder_destroy(struct folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free(folder->names[i]);
    free(folder->names);
    *folder = (struct folder){0};
}
