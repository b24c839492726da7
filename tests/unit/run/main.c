#include "cases.h"
#include "rig.h"

void suite_fill(Suite *suite)
{
    static const struct {
        const char *name;
        void (*add)(TCase *);
    } cases[] = {
        {"lifecycle", add_lifecycle},     {"handover", add_handover},
        {"format", add_format},           {"surroundings", add_surroundings},
        {"output", add_output},           {"stopping", add_stopping},
        {"direct_exec", add_direct_exec}, {"containers", add_containers},
        {"probes", add_probes},           {"users", add_users},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        TCase *tcase = suite_case(suite, cases[i].name);
        tcase_add_checked_fixture(tcase, rig_set_up, rig_tear_down);
        cases[i].add(tcase);
    }
}
