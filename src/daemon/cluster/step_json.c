#include "daemon/cluster/step_json.h"

#include "base/base64.h"
#include "base/json.h"
#include "engine/pipeline/copies.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/turns.h"
#include "engine/pipeline/waits.h"
#include "job/variables.h"

/* A join of latest runs takes its slot from what this host has seen, so the mark must decide. */
static bool may_come_out_of_order(struct engine *engine, const struct run *run)
{
    const struct step_layout *layout = pairing_layout(engine, graph_find(engine, run->entry));

    return run->job.after.count > 0 && (layout->leader || !layout->follows);
}

void step_json_add(json_t *request, struct engine *engine, const struct run *run)
{
    const struct step_run *state = run->step_run;
    const struct row *row = &run->row;
    struct buf inherited = {0};

    if (!graph_find(engine, run->entry))
        return;
    if (run->variables)
        base64_encode(&inherited, run->variables, strlen(run->variables));
    json_t *step = json_pack(
        "{si si si sb sb sb sb ss}", "trigger", row->trigger, "attempt", row_attempt_number(row),
        "how_asked", row->asked, "follows", may_come_out_of_order(engine, run), "resumes",
        row->fence && (trigger_traits[row->trigger].shared || row->attempt > 1), "asked",
        state && state->asked, "in_order", state && state->order != ORDER_NONE, "inherited",
        buf_str(&inherited));
    json_object_update_new(
        request,
        json_pack("{so sb sb sI sI}", "step", step, "gives_way", turns_gives_way(run), "aside",
                  lookup_would_hide_trouble(engine, run->entry, row), "again_before",
                  (json_int_t)copies_again_before(engine, run), "retry_delay",
                  (json_int_t)results_retry_delay(&run->job, row->attempt + 1)));
    buf_destroy(&inherited);
}

static bool merge_values(struct variables *set, const json_t *step, const char *key)
{
    struct buf text = {0};
    bool ok = base64_decode(&text, json_text_at(step, key));

    variables_merge(set, ok && text.len ? buf_str(&text) : NULL, 0);
    buf_destroy(&text);
    return ok;
}

char *step_json_read(const json_t *step, struct shared *shared)
{
    int64_t trigger = json_number_at(step, "trigger"),
            how_asked = json_number_at(step, "how_asked");
    struct variables set = {0};

    if (trigger >= 0 && trigger < TRIGGER_COUNT)
        shared->trigger = (enum trigger)trigger;
    if (how_asked >= 0 && how_asked <= ASKED_STEP)
        shared->how_asked = (enum asked)how_asked;
    shared->attempt = (int)MIN(MAX(json_number_at(step, "attempt"), 1), INT32_MAX / 2);
    shared->asked = json_is_true(json_object_get(step, "asked"));
    shared->in_order = json_is_true(json_object_get(step, "in_order"));
    if (!merge_values(&set, step, "inherited") || !merge_values(&set, step, "given"))
        shared->lacks_variables = true;
    return variables_take_text(&set);
}
