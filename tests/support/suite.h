/* suite.h - the main() of every Check program. */
#pragma once

#include <check.h>

/* Each program defines this, and adds its cases to the suite. */
void suite_fill(Suite *suite);

/* Add a case whose time limit leaves room for sanitizers and busy machines. */
TCase *suite_case(Suite *suite, const char *name);

/* For suite_fill(): end the program, and have automake report it as skipped. */
_Noreturn void suite_skip(const char *why);

/* Run `test` once for each row of `table`, with the row's index in _i. */
#define suite_add_table(tcase, test, table)                                                        \
    tcase_add_loop_test(tcase, test, 0, (int)(sizeof(table) / sizeof((table)[0])))
