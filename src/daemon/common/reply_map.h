/* reply_map.h - a flat object on its way to a client, as a RESP map, as lines of text or as JSON.
 */
#pragma once

#include <jansson.h>

#include "base/json.h"
#include "daemon/common/owners.h"
#include "protocol/resp.h"

#define REPLY_MAP_MAX 28

/* Set `count` to 0 to start. Keys and texts are borrowed. */
struct reply_map {
    size_t count;
    struct reply_pair {
        const char *key;
        const char *text; /* NULL for a number or for nothing */
        bool is_number;
        int64_t number;
        struct phrase storage;
    } items[REPLY_MAP_MAX];
    struct reference reference;
};

/* NULL text, a number that is not `known`, and the instant 0 are all null. */
void reply_map_text(struct reply_map *map, const char *key, const char *text);
void reply_map_number(struct reply_map *map, const char *key, int64_t number, bool known);
void reply_map_time(struct reply_map *map, const char *key, const struct zone *zone,
                    struct wall instant);

/* Start with a history entry, as `viewer` sees it. */
void reply_map_of_row(struct reply_map *map, struct engine *engine, struct owners *owners,
                      uint32_t viewer, const struct row *row, const char *job_name);

/* The caller writes `more` further pairs of the map. */
void reply_map_write(const struct reply_map *map, size_t more, struct resp *out);
void reply_map_write_pairs(const struct reply_map *map, struct resp *out);
void reply_map_write_lines(const struct reply_map *map, struct buf *out);
json_t *reply_map_json(const struct reply_map *map);
