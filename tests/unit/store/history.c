#include "store/sql.h"
#include "support/random.h"
#include "unit/store/fixture.h"

#define ROWS 300
#define LAST_ERA 2

/* Rows of a few ticks are long ones to the store, and rows of one tick are not. */
#define TICK_MS INT64_C(4000)

struct history_search {
    struct history_query query;
    int64_t page_size, visits;
    int64_t ids[ROWS];
    size_t count;
};

/* What a caller makes of the query's hints. */
static bool fits_hints(const struct history_query *query, const struct row *row)
{
    return history_row_reaches(row, query->since) &&
           (!query->trouble || result_is_trouble(row->result));
}

static bool note_row(void *context, const struct row *row, const char *job_name)
{
    struct history_search *search = context;

    (void)job_name;
    if (fits_hints(&search->query, row)) {
        ck_assert_uint_lt(search->count, ROWS);
        search->ids[search->count++] = row->id;
    }
    return ++search->visits % search->page_size != 0;
}

static void run_search(struct fixture *fixture, struct history_search *search)
{
    fixture_commit(fixture);
    while (!history_each(fixture->store, &search->query, note_row, search))
        continue;
    fixture_commit(fixture);
}

static int newest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int64_t order = a->era != b->era           ? (int64_t)b->era - a->era
                    : a->slot.ms != b->slot.ms ? b->slot.ms - a->slot.ms
                                               : b->id - a->id;

    return (order > 0) - (order < 0);
}

/* Each era starts the clock again. Manual runs fall anywhere, also within a tally. */
static void make_rows(struct fixture *fixture, struct random *random, struct row rows[ROWS])
{
    int64_t latest[LAST_ERA + 1][4] = {{0}};

    for (struct row *row = rows; row < rows + ROWS; row++) {
        uint32_t job = (uint32_t)random_between(random, 1, 3);
        uint32_t era = (uint32_t)random_between(random, 0, LAST_ERA);
        enum result result = (enum result)random_between(random, RESULT_OK, RESULT_FAILED);
        bool manual = random_one_in(random, 4);
        *row =
            fixture_row(fixture, job, result,
                        (manual ? random_between(random, 1, 100) : ++latest[era][job]) * TICK_MS);
        row->era = era;
        row->trigger = manual ? TRIGGER_MANUAL : TRIGGER_SCHEDULE;
        if (!manual && !row->started.ms) {
            row->count = random_between(random, 1, 12);
            row->last_slot.ms = (latest[era][job] += row->count - 1) * TICK_MS;
        }
        if (row->finished.ms && random_one_in(random, 3))
            row->finished.ms += random_between(random, 0, 50 * TICK_MS);
        fixture_put(fixture, *row);
    }
    qsort(rows, ROWS, sizeof(*rows), newest_first);
}

static struct history_query random_query(struct random *random)
{
    struct history_query query = history_everything(LAST_ERA);

    if (random_one_in(random, 2))
        query.job_id = (uint32_t)random_between(random, 1, 3);
    else if (random_one_in(random, 3))
        query.user = FIXTURE_USER;
    query.trouble = random_one_in(random, 3);
    if (random_one_in(random, 2))
        query.since.ms = random_between(random, 0, 100) * TICK_MS;
    if (random_one_in(random, 2))
        query.until.ms = random_between(random, 0, 100) * TICK_MS;
    return query;
}

START_TEST(paged_queries_agree_with_a_plain_filter)
{
    struct random random = {1};
    struct fixture fixture;
    struct row *rows = mem_resize(NULL, ROWS, sizeof(*rows));

    fixture_init(&fixture);
    make_rows(&fixture, &random, rows);
    for (int round = 0; round < 200; round++) {
        const struct history_query query = random_query(&random);
        struct history_search search = {.query = query,
                                        .page_size = random_between(&random, 1, 20)};
        size_t found = 0;
        run_search(&fixture, &search);
        for (const struct row *row = rows; row < rows + ROWS; row++) {
            if (fits_hints(&query, row) && row->slot.ms <= query.until.ms &&
                (!query.job_id || row->job_id == query.job_id) &&
                (query.user == OWNER_ADMIN || row->owner == query.user))
                ck_assert_int_eq(search.ids[found++], row->id);
        }
        ck_assert_uint_eq(search.count, found);
    }
    free(rows);
    fixture_destroy(&fixture);
}
END_TEST

static int count_step(void *steps)
{
    ++*(int64_t *)steps;
    return 0;
}

/* Each run takes half a minute, but for the first, which outlasts all the others, and the second,
 * which is still going. */
START_TEST(since_reads_only_the_earlier_runs_that_were_still_going)
{
    struct history_search search = {.query = history_everything(0), .page_size = ROWS};
    struct fixture fixture;
    int64_t steps = 0, count = 20000;

    fixture_init(&fixture);
    for (int64_t i = 1; i <= count; i++) {
        struct row row = fixture_row(&fixture, 1, i == 2 ? RESULT_RUNNING : RESULT_OK, i * HOUR_MS);
        if (i != 2)
            row.finished.ms = i == 1 ? count * HOUR_MS : row.slot.ms + 30 * SECOND_MS;
        fixture_put(&fixture, row);
    }
    fixture_commit(&fixture);
    search.query.job_id = (uint32_t)_i;
    search.query.since.ms = count / 2 * HOUR_MS + 20 * SECOND_MS;
    search.query.until = wall_add(search.query.since, 2 * HOUR_MS);
    sqlite3_progress_handler(fixture.store->db, 1, count_step, &steps);
    run_search(&fixture, &search);
    ck_assert_uint_eq(search.count, 5);
    ck_assert_int_eq(search.ids[3], 2);
    ck_assert_int_eq(search.ids[4], 1);
    ck_assert_int_lt(steps, count / 10);
    fixture_destroy(&fixture);
}
END_TEST

/* What comes before a slot of job 1 that was skipped as "busy". */
static const struct {
    const char *reason;
    uint32_t job, era;
    enum result result;
    enum trigger trigger;
    bool joins;
} previous_rows[] = {
    {"busy", 1, 0, RESULT_SKIPPED, TRIGGER_SCHEDULE, true},
    {"paused", 1, 0, RESULT_SKIPPED, TRIGGER_SCHEDULE, false},
    {"busy", 2, 0, RESULT_SKIPPED, TRIGGER_SCHEDULE, false},
    {"busy", 1, 1, RESULT_SKIPPED, TRIGGER_SCHEDULE, false},
    {"busy", 1, 0, RESULT_MISSED, TRIGGER_SCHEDULE, false},
    {"busy", 1, 0, RESULT_SKIPPED, TRIGGER_MANUAL, false},
};

START_TEST(a_tally_joins_only_its_like)
{
    struct fixture fixture;

    fixture_init(&fixture);
    struct row row = fixture_row(&fixture, previous_rows[_i].job, previous_rows[_i].result, 10);
    row.reason = previous_rows[_i].reason;
    row.era = previous_rows[_i].era;
    row.trigger = previous_rows[_i].trigger;
    fixture_put(&fixture, row);

    row = fixture_row(&fixture, 1, RESULT_CLAIMED, 20);
    fixture_put(&fixture, row);
    row.result = RESULT_SKIPPED;
    row.reason = "busy";
    history_apply(&fixture.batch,
                  &(struct change){.kind = CHANGE_TALLY, .row = row, .stored = true});
    ck_assert_int_eq(fixture_number(&fixture, "SELECT sum(count) FROM runs"), 2);
    ck_assert_int_eq(
        fixture_number(&fixture, "SELECT count = 2 AND last_slot = 20 FROM runs WHERE id = 1"),
        previous_rows[_i].joins);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_start_is_remembered_from_an_earlier_era)
{
    struct fixture fixture;

    fixture_init(&fixture);
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_FAILED, 10));
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_MISSED, 20));
    struct row manual = fixture_row(&fixture, 1, RESULT_OK, 30);
    manual.trigger = TRIGGER_MANUAL;
    fixture_put(&fixture, manual);
    (_i ? fixture_commit_staging : fixture_commit)(&fixture);
    for (int64_t slot = 10; slot <= 40; slot += 10) {
        ck_assert(history_was_started(fixture.store, 1, 2, (struct wall){slot}) == (slot == 10));
        ck_assert(!history_was_started(fixture.store, 2, 2, (struct wall){slot}));
    }
    fixture_destroy(&fixture);
}
END_TEST

static void put_run_awaiting_output(struct fixture *fixture, int64_t output_bytes)
{
    struct row row = fixture_row(fixture, 1, RESULT_OK, fixture->last_id + 1);

    row.output_bytes = output_bytes;
    history_apply(&fixture->batch, &(struct change){.kind = CHANGE_PUT, .row = row});
}

static void assert_output(struct fixture *fixture, int64_t id, int64_t offset, const char *want)
{
    struct buf data = {0};

    history_read_output(fixture->store, id, &offset, &data);
    ck_assert_str_eq(buf_str(&data), want);
    buf_destroy(&data);
}

START_TEST(output_can_be_put_again_and_dropped_and_leaves_no_orphans)
{
    void (*commit)(struct fixture *) = _i ? fixture_commit_staging : fixture_commit;
    struct fixture fixture;

    fixture_init(&fixture);
    put_run_awaiting_output(&fixture, 5);
    put_run_awaiting_output(&fixture, 5);
    for (int round = 0; round < 2; round++) {
        commit(&fixture);
        for (int64_t id = 1; id <= 3; id++)
            history_put_output(&fixture.batch, id, 0, 0, "hello", 5);
    }
    commit(&fixture);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT count(*) FROM latest_runs"), _i ? 2 : 0);
    assert_output(&fixture, 1, 2, "llo");
    assert_output(&fixture, 1, 5, "");
    assert_output(&fixture, 3, 0, "");

    history_drop_output(&fixture.batch, 2);
    history_drop_output(&fixture.batch, 2);
    history_put_output(&fixture.batch, 2, 0, 0, "hello", 5);
    commit(&fixture);
    assert_output(&fixture, 1, 0, "hello");
    ck_assert_int_eq(fixture_number(&fixture, "SELECT count(*) FROM output"), 1);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT dropped_bytes FROM runs WHERE id = 2"), 5);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT bytes FROM usage"),
                     2 * HISTORY_ROW_BYTES + 5);
    fixture_destroy(&fixture);
}
END_TEST

static bool note_id(void *context, const struct row *row, const char *job_name)
{
    buf_printf(context, "%s#%d ", job_name, (int)row->id);
    return true;
}

START_TEST(open_rows_come_by_id_whether_staged_or_not)
{
    struct fixture fixture;
    struct buf ids = {0};

    fixture_init(&fixture);
    struct row first = fixture_row(&fixture, 2, RESULT_WAITING, 10);
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_RUNNING, 10));
    fixture_commit(&fixture);
    fixture_put(&fixture, first);
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_OK, 20));
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_CLAIMED, 30));
    fixture_commit_staging(&fixture);
    history_each_open(fixture.store, note_id, &ids);
    ck_assert_str_eq(buf_str(&ids), "two#1 one#2 one#4 ");
    buf_destroy(&ids);
    fixture_destroy(&fixture);
}
END_TEST

static const struct {
    int64_t asked, given;
    const char *data;
} reads[] = {{0, 0, "head"}, {3, 3, "d"}, {4, 100, "tail"}, {102, 102, "il"}, {104, 104, ""}};

START_TEST(output_is_read_from_any_offset_and_over_the_gap)
{
    int64_t offset = reads[_i].asked;
    struct fixture fixture;
    struct buf data = {0};

    fixture_init(&fixture);
    put_run_awaiting_output(&fixture, 104);
    put_run_awaiting_output(&fixture, 209);
    history_put_output(&fixture.batch, 1, 0, 0, "head", 4);
    history_put_output(&fixture.batch, 1, 1, 100, "tail", 4);
    history_put_output(&fixture.batch, 2, 0, 200, "another's", 9);
    fixture_commit_staging(&fixture);
    history_read_output(fixture.store, 1, &offset, &data);
    ck_assert_str_eq(buf_str(&data), reads[_i].data);
    ck_assert_int_eq(offset, reads[_i].given);
    buf_destroy(&data);
    fixture_destroy(&fixture);
}
END_TEST

static bool count_down(void *context, int64_t id, struct wall time, const char *kind,
                       const char *text)
{
    int64_t *next = context;

    ck_assert(id == *next && time.ms == id && strcmp(kind, "step") == 0 && strcmp(text, "'") == 0);
    --*next;
    return true;
}

START_TEST(only_the_latest_events_are_kept)
{
    struct fixture fixture;
    int64_t next = 99;

    fixture_init(&fixture);
    for (int64_t ms = 1; ms <= 10010; ms++)
        history_put_event(&fixture.batch, (struct wall){ms}, "step", "'");
    fixture_commit(&fixture);
    ck_assert(history_each_event(fixture.store, 100, count_down, &next));
    ck_assert_int_eq(next, 10);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_user_pushes_out_only_their_own_events)
{
    struct fixture fixture;

    fixture_init(&fixture);
    for (int commit = 0; commit < 2; commit++) {
        for (int64_t ms = 0; ms < 700; ms++)
            history_put_audit(&fixture.batch, (struct wall){ms}, ms % 100 ? 1000 : 1001, "add");
        fixture_commit(&fixture);
    }
    const char *count = "SELECT count(*) FROM events WHERE actor = ?";
    ck_assert_int_eq(sql_number(fixture.store, count, VALUES(sql_int(1000))), 1000);
    ck_assert_int_eq(sql_number(fixture.store, count, VALUES(sql_int(1001))), 14);
    fixture_destroy(&fixture);
}
END_TEST

void history_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "history");

    tcase_add_test(tcase, paged_queries_agree_with_a_plain_filter);
    tcase_add_loop_test(tcase, since_reads_only_the_earlier_runs_that_were_still_going, 0, 2);
    suite_add_table(tcase, a_tally_joins_only_its_like, previous_rows);
    tcase_add_loop_test(tcase, a_start_is_remembered_from_an_earlier_era, 0, 2);
    suite_add_table(tcase, output_is_read_from_any_offset_and_over_the_gap, reads);
    tcase_add_loop_test(tcase, output_can_be_put_again_and_dropped_and_leaves_no_orphans, 0, 2);
    tcase_add_test(tcase, open_rows_come_by_id_whether_staged_or_not);
    tcase_add_test(tcase, only_the_latest_events_are_kept);
    tcase_add_test(tcase, a_user_pushes_out_only_their_own_events);
}
