/* mem.h - allocation that aborts when memory runs out. Release everything with free(). */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/error.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define NEVER_NULL __attribute__((returns_nonnull))

void *mem_zalloc(size_t size) NEVER_NULL;
void *mem_resize(void *old, size_t count, size_t size) NEVER_NULL;

/* Uninitialised memory that is aligned to `size`, which must be a power of two. */
void *mem_aligned(size_t size) NEVER_NULL;

/* A copy with a NUL after it. */
void *mem_copy(const void *data, size_t size) NEVER_NULL;

/* NULL gives NULL. */
char *mem_strdup(const char *text);
char *mem_printf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;

/* Give freed memory back to the system, where the allocator does not by itself. */
void mem_trim(void);

/* Make room for one more item in an array that holds `count` and has only ever grown this way. */
void *mem_grow(void *array, size_t count, size_t size) NEVER_NULL;

/* Append to such an array: `*ARRAY_PUSH(list->items, list->count) = item`. */
#define ARRAY_PUSH(array, count)                                                                   \
    ((array) = mem_grow(array, count, sizeof(*(array))), &(array)[(count)++])
