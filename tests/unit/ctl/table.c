#include "ctl/view/table.h"

#include "base/mem.h"
#include "cases.h"
#include "support/random.h"

static const struct table_column columns[] = {
    {"JOB", COLUMN_NAME}, {"N", COLUMN_RIGHT}, {"WHEN", COLUMN_CUT}, {"WHY", COLUMN_PROSE}, {0},
};

static const struct {
    struct style style;
    const char *cells[9];
    const char *printed;
} tables[] = {
    {{.width = 80}, {NULL}, ""},
    {{.width = 80},
     {"b", "100", "", "", "a", "2", "é\033\n", "x"},
     "JOB    N  WHEN     WHY\n"
     "a      2  é\\x1b\\n  x\n"
     "b    100\n"},
    {{.width = 30},
     {"a-name-that-is-far-too-long", "1", "0 0 1,2,3,4,5 * *", "as long as it likes"},
     "JOB                          N  WHEN               WHY\n"
     "a-name-that-is-far-too-long  1  0 0 1,2,3,4,5 * *  as long as it likes\n"},
    {{.width = 60, .terminal = true},
     {"a", "1", "b", "with room enough beside its row, a reason is wrapped there"},
     "JOB  N  WHEN  WHY\n"
     "a    1  b     with room enough beside its row, a reason is\n"
     "              wrapped there\n"},
    {{.width = 23},
     {"a", "1", "0 0 1,2,3,4,5 * *", "x"},
     "JOB  N  WHEN        WHY\n"
     "a    1  0 0 1,2,..  x\n"},
    {{.width = 32, .terminal = true, .utf8 = true},
     {"a-name-that-is-far-too-long", "1", "0 0 1,2,3,4,5 * *",
      "a reason that goes below, and is wrapped"},
     "JOB           N  WHEN        WHY\n"
     "a-name-that-is-far-too-long\n"
     "              1  0 0 1,2,3…\n"
     "    a reason that goes below,\n"
     "    and is wrapped\n"},
};

START_TEST(aligns_sorts_escapes_and_fits)
{
    struct text_table table = {.style = &tables[_i].style, .columns = columns};
    struct buf out = {0};

    for (const char *const *cell = tables[_i].cells; *cell; cell++)
        table_add(&table, COLOUR_RED, *cell);
    table_sort(&table);
    table_print(&table, &out);
    ck_assert_str_eq(buf_str(&out), tables[_i].printed);
    buf_destroy(&out);
}
END_TEST

static void add_random_cell(struct text_table *table, struct random *random)
{
    enum column_kind kind = columns[table->next_column].kind;
    int64_t size = random_between(random, 1,
                                  kind == COLUMN_RIGHT  ? 9
                                  : kind == COLUMN_NAME ? 70
                                                        : 200);
    struct buf cell = {0};

    for (int64_t i = 1; i <= size; i++)
        buf_add_str(&cell, i % 9 == 0 ? " " : random_one_in(random, 5) ? "é" : "x");
    table_add(table, kind < COLUMN_CUT ? COLOUR_GREEN : COLOUR_NONE, buf_str(&cell));
    buf_destroy(&cell);
}

START_TEST(no_line_is_wider_than_the_terminal)
{
    struct random random = {(uint64_t)_i + 1};
    struct style style = {.width = 80, .terminal = true, .colour = _i & 1, .utf8 = _i & 2};
    struct text_table table = {.style = &style, .columns = columns};
    struct buf out = {0};

    for (int cell = 1; cell <= 120; cell++) {
        add_random_cell(&table, &random);
        if (cell % 40 == 0)
            table_print(&table, &out);
    }
    ck_assert_ptr_null(strstr(strstr(buf_str(&out), "JOB") + 1, "JOB"));
    for (char *rest = out.data; rest;)
        ck_assert_uint_le(style_width(strsep(&rest, "\n")), 80);
    buf_destroy(&out);
}
END_TEST

void table_tests(TCase *tcase)
{
    suite_add_table(tcase, aligns_sorts_escapes_and_fits, tables);
    tcase_add_loop_test(tcase, no_line_is_wider_than_the_terminal, 0, 8);
}
