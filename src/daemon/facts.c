#include "daemon/facts.h"

#include <assert.h>
#include <inttypes.h>

#include "base/text.h"

static struct fact *add(struct facts *facts, const char *key, const char *text)
{
    assert(facts->count < FACTS_MAX);
    struct fact *fact = &facts->items[facts->count++];

    fact->key = key;
    fact->text = text;
    fact->is_number = false;
    return fact;
}

void facts_text(struct facts *facts, const char *key, const char *text)
{
    add(facts, key, text);
}

void facts_number(struct facts *facts, const char *key, int64_t number, bool known)
{
    struct fact *fact = add(facts, key, NULL);

    fact->is_number = known;
    fact->number = number;
}

void facts_time(struct facts *facts, const char *key, const struct zone *zone, struct wall instant)
{
    struct fact *fact = add(facts, key, NULL);

    if (instant.ms) {
        fact->storage = zone_rfc3339(zone, instant);
        fact->text = fact->storage.text;
    }
}

void facts_of_row(struct facts *facts, struct daemon *daemon, uint32_t viewer,
                  const struct row *row, const char *job_name)
{
    const struct zone *zone = daemon_job_zone(daemon, row->owner, job_name);
    bool measured = row->finished.ms != 0;
    bool ended = row->started.ms && !result_is_open(row->result);

    facts->count = 0;
    users_reference(daemon, viewer, row->owner, job_name, &facts->reference);
    facts_number(facts, "id", row->id, true);
    facts_text(facts, "job", facts->reference.text);
    facts_text(facts, "owner", users_name(daemon, row->owner));
    facts_time(facts, "slot", zone, row->slot);
    facts_time(facts, "last_slot", zone, row->last_slot);
    facts_number(facts, "count", row->count, true);
    facts_text(facts, "trigger", trigger_name(row->trigger));
    facts_number(facts, "attempt", row->attempt, true);
    facts_number(facts, "retry_id", row->retry_id, row->retry_id != 0);
    facts_number(facts, "fence", row->fence, row->fence != 0);
    facts_text(facts, "result", result_name(row->result));
    facts_text(facts, "reason", row->reason);
    facts_number(facts, "exit_code", row->exit_code, row->exit_code >= 0);
    facts_number(facts, "signal", row->signal, row->signal != 0);
    facts_time(facts, "started", zone, row->started);
    facts_time(facts, "finished", zone, row->finished);
    facts_number(facts, "duration_ms", row->duration_ms, measured);
    facts_number(facts, "cpu_ms", row->cpu_ms, measured);
    facts_number(facts, "max_rss_kb", row->max_rss_kb, measured);
    facts_number(facts, "output_bytes", row->output_bytes, ended);
    facts_number(facts, "dropped_bytes", row->dropped_bytes, ended);
}

void facts_write_map(const struct facts *facts, size_t more, struct resp *out)
{
    resp_map(out, facts->count + more);
    facts_write_pairs(facts, out);
}

void facts_write_pairs(const struct facts *facts, struct resp *out)
{
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        resp_text(out, fact->key);
        if (fact->is_number)
            resp_int(out, fact->number);
        else
            resp_text(out, fact->text);
    }
}

void facts_write_lines(const struct facts *facts, struct buf *out)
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

json_t *facts_json(const struct facts *facts)
{
    json_t *object = json_object();

    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++)
        json_object_set_new(object, fact->key,
                            fact->is_number ? json_integer(fact->number)
                                            : json_of_text(fact->text));
    return object;
}
