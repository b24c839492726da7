#include <inttypes.h>

#include "store/sql.h"
#include "store/state.h"
#include "support/random.h"
#include "unit/store/fixture.h"

#define JOBS 3
#define ROUNDS 60
#define QUERIES 12
#define OPEN_MAX 6

/* A stand-in for the engine: it makes changes at random, as the engine could. */
struct ledger_model {
    struct fixture fixture;
    struct random random;
    struct registry registry;
    const struct entry *entries[JOBS + 1];
    struct list saving, unsaved;
    struct history_pending pending;
    struct row open[OPEN_MAX];
    size_t open_count;
    uint32_t era;
    int64_t slot_ms;
};

struct transcript {
    struct buf text;
    int64_t page_size, visits;
};

static void model_init(struct ledger_model *model, uint64_t seed)
{
    static const char *const names[] = {NULL, "one", "two", "three"};

    *model = (struct ledger_model){.random = {seed}};
    fixture_init(&model->fixture);
    for (int job = 1; job <= JOBS; job++)
        model->entries[job] = registry_add(&model->registry, 0, named_def_new(names[job], ""));
    model->pending = (struct history_pending){&model->saving, &model->unsaved, 1};
    history_set_pending(model->fixture.store, &model->pending);
}

static void model_destroy(struct ledger_model *model)
{
    registry_destroy(&model->registry);
    fixture_destroy(&model->fixture);
}

static void add_change(struct ledger_model *model, struct list *list, int kind, struct row row)
{
    struct change change = {.kind = kind, .row = row, .entry = model->entries[row.job_id]};

    list_append(list, &((struct change *)mem_copy(&change, sizeof(change)))->link);
}

static struct row new_row(struct ledger_model *model)
{
    struct random *random = &model->random;
    bool manual = random_one_in(random, 8);

    if (random_one_in(random, 120)) {
        model->era++;
        model->slot_ms = 0;
    }
    struct row row =
        fixture_row(&model->fixture, (uint32_t)random_between(random, 1, JOBS), RESULT_CLAIMED,
                    manual ? random_between(random, 0, model->slot_ms) : ++model->slot_ms);
    row.era = model->era;
    row.trigger = manual ? TRIGGER_MANUAL : TRIGGER_SCHEDULE;
    return row;
}

static void change_something(struct ledger_model *model, struct list *list)
{
    static const enum result results[] = {RESULT_SKIPPED, RESULT_SKIPPED, RESULT_SKIPPED,
                                          RESULT_SKIPPED, RESULT_MISSED,  RESULT_OK,
                                          RESULT_FAILED,  RESULT_CLAIMED, RESULT_RUNNING};
    struct random *random = &model->random;
    bool old = model->open_count == OPEN_MAX || (model->open_count && random_one_in(random, 4));
    struct row row;

    if (old) {
        struct row *open = &model->open[random_between(random, 0, (int64_t)model->open_count - 1)];
        row = *open;
        *open = model->open[--model->open_count];
    } else {
        row = new_row(model);
    }
    if (old && random_one_in(random, 4)) {
        add_change(model, list, CHANGE_DROP, row);
        return;
    }
    row.result = results[random_between(random, 0, ARRAY_SIZE(results) - 1)];
    bool tally = result_is_idle(row.result) && trigger_is_scheduled(row.trigger);
    row.reason = !tally ? NULL : random_one_in(random, 6) ? "paused" : "busy";
    if (result_is_open(row.result))
        model->open[model->open_count++] = row;
    add_change(model, list, tally ? CHANGE_TALLY : CHANGE_PUT, row);
}

static void commit_list(struct ledger_model *model, const struct list *list, int64_t commits)
{
    LIST_EACH (change, list, struct change, link)
        history_apply(&model->fixture.batch, change);
    state_save(&model->fixture.batch, &(struct daemon_state){.commits = commits});
    fixture_commit_staging(&model->fixture);
}

static void clear_list(struct list *list)
{
    LIST_EACH (change, list, struct change, link)
        free(change);
    *list = (struct list){0};
}

static bool transcribe(void *context, const struct row *row, const char *job_name)
{
    struct transcript *transcript = context;

    buf_printf(&transcript->text, "%s#%" PRId64 " %d %" PRId64 "x..%" PRId64 " %s\n", job_name,
               row->id, row->result, row->count, row->last_slot.ms, row->reason ? row->reason : "");
    return ++transcript->visits % transcript->page_size != 0;
}

/* Whatever queries of every shape see. The same seed asks the same queries. */
static char *ask(struct ledger_model *model, uint64_t seed)
{
    struct store *store = model->fixture.store;
    struct transcript transcript = {0};
    struct random random = {seed};
    struct error err;

    for (int i = 0; i < QUERIES; i++) {
        struct history_query query = history_everything(model->era);
        query.job_id = random_one_in(&random, 2) ? (uint32_t)random_between(&random, 1, JOBS) : 0;
        query.user = random_one_in(&random, 4) ? FIXTURE_USER : OWNER_ADMIN;
        query.trouble = random_one_in(&random, 3);
        if (random_one_in(&random, 2))
            query.since.ms = random_between(&random, 0, model->slot_ms);
        if (random_one_in(&random, 3))
            query.until.ms = random_between(&random, 0, model->slot_ms);
        transcript.page_size = random_between(&random, 1, 20);
        while (!history_each(store, &query, transcribe, &transcript))
            buf_add_str(&transcript.text, "page\n");
        ck_assert_msg(store_check(store, &err), "%s", err.text);
        store_release(store);
    }
    for (int64_t id = MAX(model->fixture.last_id - 40, 0); id <= model->fixture.last_id; id++) {
        buf_add_char(&transcript.text,
                     history_find(store, id, transcribe, &transcript) ? '+' : '-');
        store_release(store);
    }
    return buf_take(&transcript.text);
}

static void assert_sees(struct ledger_model *model, uint64_t seed, const char *want)
{
    char *got = ask(model, seed);

    ck_assert_msg(strcmp(got, want) == 0, "round %d differs", (int)seed);
    free(got);
}

START_TEST(a_query_sees_pending_changes_as_it_will_after_their_commit)
{
    struct ledger_model model;

    model_init(&model, (uint64_t)_i + 1);
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        int64_t most = random_one_in(&model.random, 3) ? 16 : 3;
        for (int64_t n = random_between(&model.random, 0, most); n > 0; n--)
            change_something(&model, &model.saving);
        for (int64_t n = random_between(&model.random, 0, most); n > 0; n--)
            change_something(&model, &model.unsaved);
        char *want = ask(&model, round);
        commit_list(&model, &model.saving, model.pending.saving_commit);
        assert_sees(&model, round, want);
        commit_list(&model, &model.unsaved, model.pending.saving_commit + 1);
        clear_list(&model.saving);
        clear_list(&model.unsaved);
        model.pending.saving_commit += 2;
        assert_sees(&model, round, want);
        if (random_one_in(&model.random, 3)) {
            fixture_commit(&model.fixture);
            assert_sees(&model, round, want);
        }
        free(want);
    }
    ck_assert_int_gt(fixture_number(&model.fixture, "SELECT count(*) FROM runs WHERE count > 1"),
                     10);
    model_destroy(&model);
}
END_TEST

static int count_statement(unsigned event, void *context, void *statement, void *text)
{
    (void)event, (void)statement, (void)text;
    ++*(int *)context;
    return 0;
}

START_TEST(many_pending_tallies_take_few_statements)
{
    struct history_query query = history_everything(0);
    struct transcript transcript = {.page_size = 10};
    struct ledger_model model;
    int statements = 0;

    model_init(&model, 1);
    for (int64_t slot = 1; slot <= LEDGER_MAX_ROWS; slot++) {
        struct row row = fixture_row(&model.fixture, 1 + slot % 2, RESULT_SKIPPED, slot);
        row.reason = "busy";
        add_change(&model, &model.unsaved, CHANGE_TALLY, row);
    }
    sqlite3_trace_v2(model.fixture.store->db, SQLITE_TRACE_STMT, count_statement, &statements);
    ck_assert(history_each(model.fixture.store, &query, transcribe, &transcript));
    ck_assert_str_eq(transcript.text.data,
                     "one#2 6 10000x..20000 busy\ntwo#1 6 10000x..19999 busy\n");
    ck_assert_int_lt(statements, 10);
    buf_destroy(&transcript.text);
    clear_list(&model.unsaved);
    model_destroy(&model);
}
END_TEST

void overlay_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "overlay");

    tcase_add_loop_test(tcase, a_query_sees_pending_changes_as_it_will_after_their_commit, 0, 4);
    tcase_add_test(tcase, many_pending_tallies_take_few_statements);
}
