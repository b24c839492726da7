#include "cases.h"

void suite_fill(Suite *suite)
{
    reply_tests(suite_case(suite, "reply"));
    client_tests(suite_case(suite, "client"));
    args_tests(suite_case(suite, "args"));
    definition_tests(suite_case(suite, "definition"));
    table_tests(suite_case(suite, "table"));
    picture_tests(suite_case(suite, "picture"));
}
