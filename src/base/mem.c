#include "base/mem.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *must(void *memory)
{
    if (!memory) {
        fputs("aecron: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mem_zalloc(size_t size)
{
    return must(calloc(1, MAX(size, 1)));
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return must(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *mem_aligned(size_t size)
{
    return must(aligned_alloc(size, size));
}

void *mem_copy(const void *data, size_t size)
{
    char *copy = must(malloc(size + 1));

    if (size > 0)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *mem_strdup(const char *text)
{
    return text ? mem_copy(text, strlen(text)) : NULL;
}

char *mem_printf(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return must(len < 0 ? NULL : text);
}

void mem_trim(void)
{
#ifdef HAVE_MALLOC_TRIM
    malloc_trim(0);
#endif
}

void *mem_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it needs no field of its own. */
    bool full = (count & (count - 1)) == 0;

    return full ? mem_resize(array, count * 2, size) : array;
}
