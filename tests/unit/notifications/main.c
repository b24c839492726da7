#include "unit/notifications/rig.h"

void suite_fill(Suite *suite)
{
    add_backoff_cases(suite);
    add_queue_cases(suite);
    add_alert_cases(suite);
    add_observer_cases(suite);
}
