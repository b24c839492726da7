#include "helpers.h"

void suite_fill(Suite *suite)
{
    add_spool_tests(suite);
}
