#include "daemon/common/reply_map.h"

#include <assert.h>
#include <inttypes.h>

#include "base/text.h"
#include "daemon/common/catalog.h"

static struct reply_pair *add(struct reply_map *map, const char *key, const char *text)
{
    assert(map->count < REPLY_MAP_MAX);
    struct reply_pair *pair = &map->items[map->count++];

    pair->key = key;
    pair->text = text;
    pair->is_number = false;
    return pair;
}

void reply_map_text(struct reply_map *map, const char *key, const char *text)
{
    add(map, key, text);
}

void reply_map_number(struct reply_map *map, const char *key, int64_t number, bool known)
{
    struct reply_pair *pair = add(map, key, NULL);

    pair->is_number = known;
    pair->number = number;
}

void reply_map_time(struct reply_map *map, const char *key, const struct zone *zone,
                    struct wall instant)
{
    struct reply_pair *pair = add(map, key, NULL);

    if (instant.ms) {
        pair->storage = zone_rfc3339(zone, instant);
        pair->text = pair->storage.text;
    }
}

void reply_map_of_row(struct reply_map *map, struct engine *engine, struct owners *owners,
                      uint32_t viewer, const struct row *row, const char *job_name)
{
    const struct zone *zone = catalog_zone(engine, row->owner, job_name);
    bool measured = row->finished.ms != 0;
    bool ended = row->started.ms && !result_is_open(row->result);

    map->count = 0;
    owners_reference(owners, viewer, row->owner, job_name, &map->reference);
    reply_map_number(map, "id", row->id, true);
    reply_map_text(map, "job", map->reference.text);
    reply_map_text(map, "owner", owners_name(owners, row->owner));
    reply_map_time(map, "slot", zone, row->slot);
    reply_map_time(map, "last_slot", zone, row->last_slot);
    reply_map_number(map, "count", row->count, true);
    reply_map_text(map, "trigger", trigger_name(row->trigger));
    reply_map_number(map, "attempt", row_attempt_number(row), true);
    reply_map_text(map, "caller", row->asked ? owners_name(owners, row->caller) : NULL);
    reply_map_number(map, "retry_id", row->retry_id, row->retry_id != 0);
    reply_map_number(map, "fence", row->fence, row->fence != 0);
    reply_map_text(map, "result", result_name(row->result));
    reply_map_text(map, "reason", row->reason);
    reply_map_number(map, "exit_code", row->exit_code, row->exit_code >= 0);
    reply_map_number(map, "signal", row->signal, row->signal != 0);
    reply_map_time(map, "started", zone, row->started);
    reply_map_time(map, "finished", zone, row->finished);
    reply_map_number(map, "duration_ms", row->duration_ms, measured);
    reply_map_number(map, "cpu_ms", row->cpu_ms, measured);
    reply_map_number(map, "max_rss_kb", row->max_rss_kb, measured);
    reply_map_number(map, "output_bytes", row->output_bytes, ended);
    reply_map_number(map, "dropped_bytes", row->dropped_bytes, ended);
}

void reply_map_write(const struct reply_map *map, size_t more, struct resp *out)
{
    resp_map(out, map->count + more);
    reply_map_write_pairs(map, out);
}

void reply_map_write_pairs(const struct reply_map *map, struct resp *out)
{
    for (const struct reply_pair *pair = map->items; pair < map->items + map->count; pair++) {
        resp_text(out, pair->key);
        if (pair->is_number)
            resp_int(out, pair->number);
        else
            resp_text(out, pair->text);
    }
}

void reply_map_write_lines(const struct reply_map *map, struct buf *out)
{
    for (const struct reply_pair *pair = map->items; pair < map->items + map->count; pair++) {
        buf_printf(out, "%s:", pair->key);
        if (pair->is_number)
            buf_add_int(out, pair->number);
        else if (pair->text)
            text_escape_line(out, pair->text, strlen(pair->text));
        buf_add_str(out, "\r\n");
    }
}

json_t *reply_map_json(const struct reply_map *map)
{
    json_t *object = json_object();

    for (const struct reply_pair *pair = map->items; pair < map->items + map->count; pair++)
        json_object_set_new(object, pair->key,
                            pair->is_number ? json_integer(pair->number)
                                            : json_of_text(pair->text));
    return object;
}
