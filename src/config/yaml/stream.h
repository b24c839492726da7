/* stream.h - a YAML file as a series of small trees, built from libyaml's events.
 *
 * A file may hold a million jobs, and one tree of them all would take too much memory. So the
 * caller names one top-level key, `long_key`, whose mapping may have any length. The entries of
 * that long mapping are handed over one by one and then freed. The tree of the document, which
 * comes last, holds everything else. */
#pragma once

#include "base/units.h"
#include "config/yaml/node.h"

#define STREAM_MAX_DEPTH 32

/* A tree's weight is the size of its text, plus STREAM_NODE_WEIGHT for each node. The limits on
 * weight bound the time and memory that aliases can cost. */
#define STREAM_NODE_WEIGHT 64
#define STREAM_MAX_TREE_WEIGHT (16 * MIB)
#define STREAM_MAX_ALIAS_WEIGHT (1024 * MIB)

enum stream_item {
    STREAM_MORE,     /* nothing yet */
    STREAM_ENTRY,    /* the node is a key in the long mapping, and its `next` the value */
    STREAM_DOCUMENT, /* the node is the root */
    STREAM_END,
    STREAM_FAILED, /* the cause has been reported, and the rest cannot be read */
};

struct yaml_stream;

/* The arguments must outlive the stream. `long_key` may be NULL. */
struct yaml_stream *stream_new(const char *content, size_t size, const char *long_key,
                               const struct report *report);
void stream_free(struct yaml_stream *stream);

/* Do a bounded amount of work. The node is valid until the next call. */
enum stream_item stream_next(struct yaml_stream *stream, const struct node **node);
