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
        {"probes", add_probes},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        cases[i].add(rig_case(suite, cases[i].name));
    add_lifecycle(rig_plain_case(suite, "plain_lifecycle"));
    add_surroundings(rig_plain_case(suite, "plain_surroundings"));
    add_stopping(rig_plain_case(suite, "plain_stopping"));
    add_direct_exec(rig_plain_case(suite, "plain_direct_exec"));
}
