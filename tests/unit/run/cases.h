/* cases.h - each file adds its tests to a case that has the rig as its fixture. */
#pragma once

#include "support/suite.h"

void add_lifecycle(TCase *tcase);
void add_handover(TCase *tcase);
void add_format(TCase *tcase);
void add_surroundings(TCase *tcase);
void add_output(TCase *tcase);
void add_stopping(TCase *tcase);
void add_direct_exec(TCase *tcase);
void add_containers(TCase *tcase);
void add_probes(TCase *tcase);
