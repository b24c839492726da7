/* cases.h - the parts of the engine's suite. */
#pragma once

#include "support/suite.h"

void clocks_add(Suite *suite);
void faults_add(Suite *suite);
void graphs_add(TCase *tcase);
void lives_add(Suite *suite);
void pauses_add(Suite *suite);
void pipelines_add(Suite *suite);
void reruns_add(Suite *suite);
void runs_add(Suite *suite);
void slow_disk_add(Suite *suite);
void triggers_add(Suite *suite);
