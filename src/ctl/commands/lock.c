/* aectl lock. */
#include <inttypes.h>

#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/sorted.h"
#include "ctl/view/table.h"
#include "ctl/view/tojson.h"

/* In the order in which runs get the lock. */
static const struct queue_state {
    const char *name;
    enum colour colour;
    bool has_position;
} queue_states[] = {
    {"holding", COLOUR_CYAN, false},
    {"queued", COLOUR_NONE, true},
    {"paused", COLOUR_YELLOW, true},
    {"waiting", COLOUR_DIM, false},
};

static const struct queue_state *state_of(const json_t *item)
{
    const struct queue_state *state = queue_states;

    while (state + 1 < queue_states + ARRAY_SIZE(queue_states) &&
           strcmp(state->name, json_text_at(item, "state")) != 0)
        state++;
    return state;
}

static json_int_t number_of(const json_t *item, const char *key)
{
    return json_integer_value(json_object_get(item, key));
}

static int compare_items(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    json_int_t lead = state_of(a) - state_of(b);

    if (lead == 0)
        lead = number_of(b, "priority") - number_of(a, "priority");
    if (lead == 0)
        lead = number_of(a, "order") - number_of(b, "order");
    return (lead > 0) - (lead < 0);
}

/* Put the items in order, and give each its `position` in place of its `order`. */
static void order_items(json_t *array)
{
    size_t count = json_array_size(array);
    json_t **items = mem_zalloc((count + 1) * sizeof(json_t *));
    json_int_t position = 0;

    for (size_t i = 0; i < count; i++)
        items[i] = json_incref(json_array_get(array, i));
    qsort((void *)items, count, sizeof(json_t *), compare_items);
    for (size_t i = 0; i < count; i++) {
        json_object_del(items[i], "order");
        json_object_del(items[i], "lock");
        json_object_set_new(items[i], "position",
                            state_of(items[i])->has_position ? json_integer(++position)
                                                             : json_null());
        json_array_set_new(array, i, items[i]);
    }
    free((void *)items);
}

/* `locks` maps each name to the array of its items. */
static json_t *items_of(json_t *locks, const char *name)
{
    if (!json_object_get(locks, name))
        json_object_set_new_nocheck(locks, name, json_array());
    return json_object_get(locks, name);
}

/* `wanted` is NAME, OWNER/NAME, or NULL for all of the caller's locks. */
static bool fetch_items(struct ctl *ctl, const char *wanted, json_t *locks)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_LOCK_QUEUE)};
    const char *name = wanted ? basename(wanted) : NULL;

    query_add_option(&pager.query, "LOCK", name);
    if (name != wanted) {
        char *glob = mem_printf("%.*s*", (int)(name - wanted), wanted);
        query_add_option(&pager.query, "MATCH", glob);
        free(glob);
    }
    for (const struct reply *job; (job = pager_next(&pager));) {
        REPLY_EACH (item, job) {
            const char *lock = reply_member(item, "lock")->text;
            if (!wanted || strcmp(lock, name) == 0)
                json_array_append_new(items_of(locks, wanted ? wanted : lock), tojson_reply(item));
        }
    }
    return pager_finish(&pager);
}

static bool fetch_locks(struct ctl *ctl, const char *wanted, json_t *locks)
{
    if (wanted) {
        items_of(locks, wanted);
    } else {
        const struct reply *names = client_call(&ctl->client, COMMAND_LOCK_LIST, NULL);
        if (!names)
            return false;
        REPLY_EACH (name, names)
            items_of(locks, name->text);
    }
    return fetch_items(ctl, wanted, locks);
}

static void add_item(struct text_table *table, const json_t *item, struct buf *cell)
{
    buf_clear(cell);
    if (state_of(item)->has_position)
        buf_add_int(cell, number_of(item, "position"));
    table_add(table, COLOUR_NONE, cell->len ? cell->data : "-");
    table_add(table, COLOUR_NONE, json_text_at(item, "job"));
    table_add(table, state_of(item)->colour, state_of(item)->name);
    buf_clear(cell);
    buf_add_int(cell, number_of(item, "priority"));
    table_add(table, COLOUR_NONE, cell->data);
    table_add(table, COLOUR_NONE, json_text_at(item, "command"));
}

static void print_lock(struct ctl *ctl, const char *name, int64_t capacity, const json_t *items)
{
    static const struct table_column columns[] = {
        {"POS", COLUMN_RIGHT},      {"JOB", COLUMN_NAME},    {"STATE", COLUMN_LEFT},
        {"PRIORITY", COLUMN_RIGHT}, {"COMMAND", COLUMN_CUT}, {0},
    };
    struct text_table table = {.style = &ctl->console.style, .columns = columns};
    size_t holding = 0, count = json_array_size(items);
    struct buf cell = {0};

    for (size_t i = 0; i < count; i++) {
        holding += state_of(json_array_get(items, i)) == queue_states;
        add_item(&table, json_array_get(items, i), &cell);
    }
    console_line(&ctl->console, "Lock %s: capacity %" PRId64 ", %zu holding, %zu to come", name,
                 capacity, holding, count - holding);
    table_print(&table, &ctl->console.out);
    table_destroy(&table);
    buf_destroy(&cell);
}

static bool print_locks(struct ctl *ctl, json_t *locks)
{
    struct sorted names = {0};
    json_t *all = json_array();
    const struct reply *capacity = NULL;

    for (void *at = json_object_iter(locks); at; at = json_object_iter_next(locks, at))
        sorted_add(&names, json_object_iter_key(at), "", 0);
    sorted_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        client_send_simple(&ctl->client, COMMAND_LOCK_GET, names.keys[i]);
    for (size_t i = 0; i < names.count && (capacity = client_receive(&ctl->client)); i++) {
        json_t *items = items_of(locks, names.keys[i]);
        order_items(items);
        json_array_append_new(all, json_pack("{s:s, s:I, s:O}", "lock", names.keys[i], "capacity",
                                             (json_int_t)capacity->number, "runs", items));
        buf_add_str(&ctl->console.out, i > 0 && !ctl->json ? "\n" : "");
        if (!ctl->json)
            print_lock(ctl, names.keys[i], capacity->number, items);
    }
    bool ok = capacity || names.count == 0;
    if (ok && ctl->json)
        tojson_print(&ctl->console.out, json_incref(all));
    else if (names.count == 0)
        console_aside(&ctl->console, "No lock is in use.");
    json_decref(all);
    sorted_destroy(&names);
    return ok;
}

static bool set_capacity(struct ctl *ctl, const char *name, int64_t capacity)
{
    struct ctl_request query = query_start(COMMAND_LOCK_SET);

    query_add(&query, name);
    query_add_number(&query, capacity);
    if (!client_ask(&ctl->client, &query))
        return false;
    if (ctl->json)
        tojson_print(&ctl->console.out,
                     json_pack("{s:s, s:I}", "lock", name, "capacity", (json_int_t)capacity));
    else
        console_line(&ctl->console, "Lock %s has room for %" PRId64 " run%s.", name, capacity,
                     style_plural(capacity));
    return true;
}

static bool run_lock(struct ctl *ctl)
{
    const char *name = ctl->args.count ? ctl->args.words[0] : NULL;
    int64_t capacity = 0;

    if (!ctl_number_flag(ctl, "capacity", INT64_MAX, &capacity))
        return false;
    if (capacity)
        return name ? set_capacity(ctl, name, capacity)
                    : ctl_misuse(ctl, "--capacity needs the name of a lock");
    json_t *locks = json_object();
    bool ok = fetch_locks(ctl, name, locks) && print_locks(ctl, locks);
    json_decref(locks);
    return ok;
}

const struct cmd cmd_lock = {
    .name = "lock",
    .usage = "[NAME]\nNAME --capacity N",
    .summary = "Show locks with their holders and queues, or set a capacity",
    .details = "A lock is a queue: the jobs that name it take turns, by priority and then in order "
               "of arrival.",
    .example = "aectl lock encode --capacity 4\naectl at now --lock encode -- ./encode a.wav\n"
               "aectl lock encode",
    .flags = CMD_FLAGS(
        {.name = "capacity", .value = "N", .help = "How many runs may hold the lock at once (1)"}),
    .most = 1,
    .run = run_lock,
};
