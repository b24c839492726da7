#include "run/confine/control_file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "base/units.h"
#include "sys/file.h"

#define FILE_MAX (64 * MIB)

const char *control_file_read(int directory, const char *name, struct buf *out)
{
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    struct error ignored;

    buf_clear(out);
    if (fd >= 0)
        file_read_fd(fd, name, FILE_MAX, out, &ignored);
    file_close(&fd);
    return buf_str(out);
}

int64_t control_file_number(int directory, const char *name, const char *key)
{
    struct buf text = {0};
    const char *line = control_file_read(directory, name, &text);
    size_t len = key ? strlen(key) : 0;

    while (key && *line && (strncmp(line, key, len) != 0 || line[len] != ' ')) {
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    int64_t number = *line ? strtoll(line + len, NULL, 10) : 0;
    buf_destroy(&text);
    return number;
}

bool control_file_write(int directory, const char *name, const char *format, ...)
{
    struct phrase value;
    va_list args;

    va_start(args, format);
    vsnprintf(value.text, sizeof(value.text), format, args);
    va_end(args);

    int fd = openat(directory, name, O_WRONLY | O_CLOEXEC);
    bool ok = fd >= 0 && file_write_fd(fd, value.text, strlen(value.text));
    file_close(&fd);
    return ok;
}
