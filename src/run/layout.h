/* layout.h - what each version of the run file provides, so that one reader serves them all.
 *
 * Every version is a header of a fixed size, then the request, and then the output. */
#pragma once

#include "run/runfile.h"

#define LAYOUT_MAGIC_SIZE 8

/* Where a run's output goes: its head in order, and the rest into a ring. */
struct capture {
    struct extent extent;
    int64_t start; /* in the file */
    int64_t head_room, ring_room;
};

/* The functions get the file from its first byte, with at least the whole header. */
struct runfile_layout {
    char magic[LAYOUT_MAGIC_SIZE];
    size_t header_size;

    /* Set what the header has, but for `status->output`. False if a checksum is wrong. */
    bool (*read_header)(const char *file, struct run_status *status, struct capture *capture);

    /* Where the request ends, if the header is to be believed; or -1. */
    int64_t (*request_end)(const char *file);

    /* Set what the request has. `size` is its end. False if the request is damaged. */
    bool (*read_request)(const char *file, size_t size, struct run_request *request);
};

extern const struct runfile_layout runfile_v1, runfile_v2;

/* runfile_read_status(), which also says where the output lies. */
bool runfile_read_header(int fd, struct run_status *status, struct capture *capture);
