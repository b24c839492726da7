#include "helpers.h"

void suite_fill(Suite *suite)
{
    add_yaml_tests(suite);
    add_limit_tests(suite);
    add_crontab_tests(suite);
    add_settings_tests(suite);
    add_round_trip_tests(suite);
    add_file_tests(suite);
}
