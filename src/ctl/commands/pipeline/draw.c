/* aectl pipeline. */
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/steps.h"
#include "ctl/view/picture.h"
#include "ctl/view/table.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

#define USUAL_SLOTS 4
#define CELL_WIDTH 10
#define PATH_STEPS_NAMED 12

static struct wall slot_of(const struct tree *tree, size_t slot)
{
    return tree->by_job->cells[slot].slot;
}

static json_t *json_of_slot(struct ctl *ctl, struct wall slot)
{
    return slot.ms ? json_string(zone_rfc3339(ctl_zone(ctl), slot).text) : json_null();
}

/* NULL after a failure. */
static json_t *json_of_step(struct ctl *ctl, const struct tree_step *step, size_t slot)
{
    const struct tree_cell *cell = &step->cells[slot];
    json_t *object = json_pack("{s:o, s:s?, s:o, s:o, s:o, s:b}", "job", json_of_text(step->job),
                               "result", result_name(cell->result), "run",
                               cell->run ? json_integer(cell->run) : json_null(), "slot",
                               json_of_slot(ctl, cell->slot), "duration_ms",
                               cell->started.ms ? json_integer(cell->duration_ms) : json_null(),
                               "critical", cell->is_critical);

    if (ctl_flag(ctl, "slot") &&
        json_object_set_new(object, "values", steps_values(ctl, step, slot)) < 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

static bool print_json(struct ctl *ctl, const struct tree *tree)
{
    size_t printed = 0;

    for (size_t slot = 0; slot < tree->slot_count && console_spill(&ctl->console); slot++) {
        json_t *steps = json_array();
        for (size_t i = 0; i < tree->count; i++) {
            if (json_array_append_new(steps, json_of_step(ctl, tree->order[i], slot)) < 0) {
                json_decref(steps);
                return false;
            }
        }
        tojson_item(&ctl->console.out, &printed);
        tojson_add(&ctl->console.out,
                   json_pack("{s:o, s:s?, s:o}", "slot", json_of_slot(ctl, slot_of(tree, slot)),
                             "result", result_name(tree_result(tree, slot)), "steps", steps));
    }
    tojson_end(&ctl->console.out, printed);
    return true;
}

/* Fill the cell that began at `start`, unless it is the last. */
static void end_cell(struct buf *out, size_t start, size_t slot)
{
    size_t width = style_width(buf_str(out) + start);

    if (slot > 0)
        style_pad(out, width < CELL_WIDTH ? CELL_WIDTH - width : 1);
}

static void add_headings(struct ctl *ctl, struct buf *out, const struct tree *tree,
                         const char *format)
{
    for (size_t slot = tree->slot_count; slot-- > 0;) {
        size_t start = out->len;
        buf_add_str(out, times_format(ctl_zone(ctl), slot_of(tree, slot), format).text);
        end_cell(out, start, slot);
    }
}

static void add_cells(struct buf *out, const struct style *style, const struct tree *tree,
                      const struct tree_step *step)
{
    for (size_t slot = tree->slot_count; slot-- > 0;) {
        const struct tree_cell *cell = &step->cells[slot];
        size_t start = out->len;
        picture_mark(out, style, result_letter(cell->result));
        if (cell->started.ms)
            buf_printf(out, " %s%s", duration_rough(cell->duration_ms).text,
                       cell->is_critical && tree->count > 1 ? "*" : "");
        else if (cell->result != RESULT_NONE)
            buf_printf(out, " %s", result_name(cell->result));
        end_cell(out, start, slot);
    }
}

static void add_step(struct text_table *table, const struct tree *tree,
                     const struct tree_step *step)
{
    const struct tree_cell *newest = tree->slot_count ? step->cells : &(struct tree_cell){0};
    struct buf text = {0};

    tree_label(&text, table->style, step);
    table_add_styled(table, buf_str(&text));
    buf_clear(&text);
    add_cells(&text, table->style, tree, step);
    table_add_styled(table, buf_str(&text));
    buf_clear(&text);
    tree_note(&text, step);
    /* The tree itself shows what a step waits for, or was blocked by. */
    if (newest->detail && (result_is_failure(newest->result) || tree->slot_count == 1))
        buf_printf(&text, "%s%s", text.len ? "; " : "", newest->detail);
    table_add(table, COLOUR_NONE, buf_str(&text));
    buf_destroy(&text);
}

static void draw_tree(struct ctl *ctl, const struct tree *tree)
{
    struct buf days = {0}, times = {0};
    bool has_seconds = false;

    for (size_t slot = 0; slot < tree->slot_count; slot++)
        has_seconds |= slot_of(tree, slot).ms % MINUTE_MS != 0;
    add_headings(ctl, &days, tree, "%b %d");
    add_headings(ctl, &times, tree, has_seconds ? "%T" : "%R");
    const struct table_column columns[] = {
        {"STEP", COLUMN_LEFT}, {buf_str(&days), COLUMN_LEFT}, {"", COLUMN_LEFT}, {0}};
    struct text_table table = {.style = &ctl->console.style, .columns = columns};
    if (tree->slot_count > 0) {
        table_add(&table, COLOUR_NONE, "");
        table_add(&table, COLOUR_BOLD, times.data);
        table_add(&table, COLOUR_NONE, "");
    }
    for (size_t i = 0; i < tree->count; i++)
        add_step(&table, tree, tree->order[i]);
    table_print(&table, &ctl->console.out);
    buf_destroy(&days);
    buf_destroy(&times);
}

static void say_critical_path(struct ctl *ctl, const struct tree *tree)
{
    struct buf path = {0};
    struct wall first = {0}, last = {0};
    int64_t work_ms = 0;
    size_t count = 0;

    for (size_t i = 0; i < tree->count; i++) {
        const struct tree_cell *cell = tree->order[i]->cells;
        if (!cell->is_critical)
            continue;
        if (++count <= PATH_STEPS_NAMED)
            buf_printf(&path, "%s%s", count > 1 ? ", " : "", tree->order[i]->job);
        first = wall_earliest_set(first, cell->started);
        last = wall_latest(last, wall_add(cell->started, cell->duration_ms));
        work_ms += cell->duration_ms;
    }
    if (count > PATH_STEPS_NAMED)
        buf_printf(&path, " and %zu more", count - PATH_STEPS_NAMED);
    if (count > 0 && tree->count > 1)
        console_sentence(&ctl->console, "Critical path (*): %s; %s of work in %s.", path.data,
                         duration_rough(work_ms).text,
                         duration_rough(MAX(last.ms - first.ms, work_ms)).text);
    buf_destroy(&path);
}

static bool print_values(struct ctl *ctl, const struct tree *tree)
{
    static const struct table_column columns[] = {
        {"STEP", COLUMN_NAME}, {"GAVE", COLUMN_LEFT}, {0}};
    struct text_table table = {.style = &ctl->console.style, .columns = columns};
    const char *name;
    json_t *value;

    for (size_t i = 0; i < tree->count; i++) {
        json_t *values = steps_values(ctl, tree->order[i], 0);
        if (!values) {
            table_destroy(&table);
            return false;
        }
        json_object_foreach(values, name, value)
        {
            char *pair = mem_printf("%s=%s", name, json_string_value(value));
            table_add(&table, COLOUR_NONE, tree->order[i]->job);
            table_add(&table, COLOUR_NONE, pair);
            free(pair);
        }
        json_decref(values);
    }
    if (table.count > 0)
        buf_add_char(&ctl->console.out, '\n');
    table_print(&table, &ctl->console.out);
    return true;
}

static bool print_text(struct ctl *ctl, const struct tree *tree)
{
    draw_tree(ctl, tree);
    buf_add_char(&ctl->console.out, '\n');
    if (tree->slot_count == 0) {
        console_sentence(&ctl->console, "%s has no slot in the history%s.", tree->by_job->job,
                         ctl_flag(ctl, "slot") ? " by that time" : "");
        return true;
    }
    const char *result = result_name(tree_result(tree, 0));
    console_sentence(&ctl->console, "Slot %s: %s.",
                     zone_rfc3339(ctl_zone(ctl), slot_of(tree, 0)).text,
                     result ? result : "no result");
    say_critical_path(ctl, tree);
    return !ctl_flag(ctl, "slot") || print_values(ctl, tree);
}

static bool run_pipeline(struct ctl *ctl)
{
    int64_t count = ctl_flag(ctl, "slot") ? 1 : USUAL_SLOTS;
    struct wall until = {0};
    struct tree tree = {0};

    if (!ctl_number_flag(ctl, "count", PIPELINE_MAX_SLOTS, &count) ||
        !ctl_time_flag(ctl, "slot", ctl_zone(ctl), &until))
        return false;
    bool ok = steps_fetch(ctl, ctl->args.words[0], until, count, &tree) &&
              (ctl->json ? print_json : print_text)(ctl, &tree);
    tree_destroy(&tree);
    return ok;
}

const struct cmd cmd_pipeline = {
    .name = "pipeline",
    .usage = "JOB [--slot TIME] [-n N]",
    .summary = "Draw the steps of a job's pipeline against its latest slots",
    .details = "A join is drawn once, below its last parent. A star marks the critical path: the "
               "runs that the end of the slot waited for.",
    .example = "aectl pipeline load\naectl pipeline load --slot '2031-03-01 01:00'",
    .flags =
        CMD_FLAGS({.name = "slot",
                   .value = "TIME",
                   .help = "The latest slot by this time, with the values that its steps gave"},
                  {.name = "count",
                   .letter = 'n',
                   .value = "N",
                   .help = "How many slots, up to 100 (4, or 1 with --slot)"}),
    .least = 1,
    .most = 1,
    .operand = OPERAND_JOB,
    .run = run_pipeline,
};
