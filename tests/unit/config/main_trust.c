#include "helpers.h"

void suite_fill(Suite *suite)
{
    add_trust_tests(suite);
}
