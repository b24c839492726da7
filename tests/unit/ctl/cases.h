/* cases.h - each file of this program adds its tests to a case. */
#pragma once

#include "support/suite.h"

void args_tests(TCase *tcase);
void client_tests(TCase *tcase);
void definition_tests(TCase *tcase);
void picture_tests(TCase *tcase);
void reply_tests(TCase *tcase);
void table_tests(TCase *tcase);
