#include "support/suite.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_SKIPPED 77

TCase *suite_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);

    tcase_set_timeout(tcase, 120);
    suite_add_tcase(suite, tcase);
    return tcase;
}

void suite_skip(const char *why)
{
    fprintf(stderr, "skipped: %s\n", why);
    /* Not exit(), at which LeakSanitizer would report the unused suite. */
    _exit(EXIT_SKIPPED);
}

int main(void)
{
    Suite *suite = suite_create(program_invocation_short_name);

    suite_fill(suite);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    /* A misspelt CK_RUN_CASE runs nothing, which must not count as a pass. */
    int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
