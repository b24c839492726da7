/* mounts.h - which mount a path is on, found without touching the path. */
#pragma once

struct mount_point {
    long id;    /* 0 if it cannot be told */
    char *path; /* for the caller to free; NULL with an id of 0 */
};

/* `path` is absolute, and has no links in it. */
struct mount_point mounts_find(const char *path);
