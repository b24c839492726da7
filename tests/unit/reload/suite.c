#include "unit/reload/cases.h"

void suite_fill(Suite *suite)
{
    add_admission_cases(suite);
    add_other_cron_cases(suite);
    add_files_cases(suite);
}
