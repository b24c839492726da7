/* facts.h - a flat object on its way to a client, as a RESP map, as lines of text or as JSON. */
#pragma once

#include <jansson.h>

#include "base/json.h"
#include "daemon/daemon.h"
#include "daemon/users.h"
#include "protocol/resp.h"

#define FACTS_MAX 24

/* Set `count` to 0 to start. Keys and texts are borrowed. */
struct facts {
    size_t count;
    struct fact {
        const char *key;
        const char *text; /* NULL for a number or for nothing */
        bool is_number;
        int64_t number;
        struct phrase storage;
    } items[FACTS_MAX];
    struct reference reference;
};

/* NULL text, a number that is not `known`, and the instant 0 are all null. */
void facts_text(struct facts *facts, const char *key, const char *text);
void facts_number(struct facts *facts, const char *key, int64_t number, bool known);
void facts_time(struct facts *facts, const char *key, const struct zone *zone, struct wall instant);

/* Start with a row of the ledger, as `viewer` sees it. */
void facts_of_row(struct facts *facts, struct daemon *daemon, uint32_t viewer,
                  const struct row *row, const char *job_name);

/* The caller writes `more` further pairs of the map. */
void facts_write_map(const struct facts *facts, size_t more, struct resp *out);
void facts_write_pairs(const struct facts *facts, struct resp *out);
void facts_write_lines(const struct facts *facts, struct buf *out);
json_t *facts_json(const struct facts *facts);
