#include "daemon/common/reply_map.h"

#include <assert.h>
#include <inttypes.h>

#include "base/text.h"

static struct fact *add(struct reply_map *facts, const char *key, const char *text)
{
    assert(facts->count < REPLY_MAP_MAX);
    struct fact *fact = &facts->items[facts->count++];

    fact->key = key;
    fact->text = text;
    fact->is_number = false;
    return fact;
}

void reply_map_text(struct reply_map *facts, const char *key, const char *text)
{
    add(facts, key, text);
}

void reply_map_number(struct reply_map *facts, const char *key, int64_t number, bool known)
{
    struct fact *fact = add(facts, key, NULL);

    fact->is_number = known;
    fact->number = number;
}

void reply_map_time(struct reply_map *facts, const char *key, const struct zone *zone,
                    struct wall instant)
{
    struct fact *fact = add(facts, key, NULL);

    if (instant.ms) {
        fact->storage = zone_rfc3339(zone, instant);
        fact->text = fact->storage.text;
    }
}

void reply_map_of_row(struct reply_map *facts, struct daemon *daemon, uint32_t viewer,
                      const struct row *row, const char *job_name)
{
    const struct zone *zone = daemon_job_zone(daemon, row->owner, job_name);
    bool measured = row->finished.ms != 0;
    bool ended = row->started.ms && !result_is_open(row->result);

    facts->count = 0;
    owners_reference(daemon, viewer, row->owner, job_name, &facts->reference);
    reply_map_number(facts, "id", row->id, true);
    reply_map_text(facts, "job", facts->reference.text);
    reply_map_text(facts, "owner", owners_name(daemon, row->owner));
    reply_map_time(facts, "slot", zone, row->slot);
    reply_map_time(facts, "last_slot", zone, row->last_slot);
    reply_map_number(facts, "count", row->count, true);
    reply_map_text(facts, "trigger", trigger_name(row->trigger));
    reply_map_number(facts, "attempt", row->attempt, true);
    reply_map_number(facts, "retry_id", row->retry_id, row->retry_id != 0);
    reply_map_number(facts, "fence", row->fence, row->fence != 0);
    reply_map_text(facts, "result", result_name(row->result));
    reply_map_text(facts, "reason", row->reason);
    reply_map_number(facts, "exit_code", row->exit_code, row->exit_code >= 0);
    reply_map_number(facts, "signal", row->signal, row->signal != 0);
    reply_map_time(facts, "started", zone, row->started);
    reply_map_time(facts, "finished", zone, row->finished);
    reply_map_number(facts, "duration_ms", row->duration_ms, measured);
    reply_map_number(facts, "cpu_ms", row->cpu_ms, measured);
    reply_map_number(facts, "max_rss_kb", row->max_rss_kb, measured);
    reply_map_number(facts, "output_bytes", row->output_bytes, ended);
    reply_map_number(facts, "dropped_bytes", row->dropped_bytes, ended);
}

void reply_map_write_map(const struct reply_map *facts, size_t more, struct resp *out)
{
    resp_map(out, facts->count + more);
    reply_map_write_pairs(facts, out);
}

void reply_map_write_pairs(const struct reply_map *facts, struct resp *out)
{
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        resp_text(out, fact->key);
        if (fact->is_number)
            resp_int(out, fact->number);
        else
            resp_text(out, fact->text);
    }
}

void reply_map_write_lines(const struct reply_map *facts, struct buf *out)
{
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        buf_printf(out, "%s:", fact->key);
        if (fact->is_number)
            buf_add_int(out, fact->number);
        else if (fact->text)
            text_escape_line(out, fact->text, strlen(fact->text));
        buf_add_str(out, "\r\n");
    }
}

json_t *reply_map_json(const struct reply_map *facts)
{
    json_t *object = json_object();

    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++)
        json_object_set_new(object, fact->key,
                            fact->is_number ? json_integer(fact->number)
                                            : json_of_text(fact->text));
    return object;
}
