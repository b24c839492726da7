/* cases.h - the parts of the suite about reloading. */
#pragma once

#include "support/suite.h"

void add_admission_cases(Suite *suite);
void add_other_cron_cases(Suite *suite);
void add_files_cases(Suite *suite);
