#include "config/settings_bundle.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/directory.h"

void settings_bundle_add(struct buf *bundle, const char *path, const char *content, size_t size)
{
    if (size == 0)
        return;
    buf_add_char(bundle, '\0');
    buf_add(bundle, path, strlen(path) + 1);
    buf_printf(bundle, "%zu\n", size);
    buf_add(bundle, content, size);
}

/* A buffer has a NUL after its end, which bounds the searches in a damaged bundle. */
bool settings_bundle_next(const struct buf *bundle, size_t *offset, struct settings_text *text)
{
    const char *start = buf_str(bundle), *end = start + bundle->len;
    char *newline;

    if (*offset >= bundle->len || start[*offset] != '\0')
        return false;
    text->path = start + *offset + 1;
    const char *path_end = text->path + strlen(text->path);
    if (path_end == end)
        return false;
    text->size = strtoul(path_end + 1, &newline, 10);
    text->content = newline + 1;
    if (*newline != '\n' || text->size > (size_t)(end - text->content))
        return false;
    *offset = (size_t)(text->content - start) + text->size;
    return true;
}

bool settings_bundle_has(const struct buf *bundle, const char *path)
{
    struct settings_text text;

    for (size_t offset = 0; settings_bundle_next(bundle, &offset, &text);) {
        if (strcmp(text.path, path) == 0)
            return true;
    }
    return false;
}

char *settings_bundle_directory(const char *path)
{
    const char *name = basename(path);

    if (strcmp(name, SETTINGS_FILE_NAME) != 0)
        return NULL;
    return mem_printf("%.*s" SETTINGS_DIRECTORY_NAME, (int)(name - path), path);
}

char *settings_bundle_main_file(const char *path)
{
    static const char directory[] = SETTINGS_DIRECTORY_NAME;
    const char *name = basename(path), *end = path + strlen(path);

    if (strcmp(name, SETTINGS_FILE_NAME) == 0)
        return mem_strdup(path);
    if (name > path && (!*name || !directory_why_ignored(FORMAT_YAML, name)))
        end = name - 1;
    const char *slash = memrchr(path, '/', (size_t)(end - path)), *start = slash ? slash + 1 : path;
    if ((size_t)(end - start) != strlen(directory) || !text_starts_with(start, directory))
        return NULL;
    return mem_printf("%.*s" SETTINGS_FILE_NAME, (int)(start - path), path);
}
