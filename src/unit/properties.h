/* properties.h - what systemd says about a unit, in a reply or in a signal of changes. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-bus.h>

#define PROPERTY_TEXT_SIZE 512
#define PROPERTY_TIMERS_MAX 8

/* As in siginfo_t. `code` is 0 for a process that has not ended. */
struct process_exit {
    int32_t code, status;
};

/* The shortest of a timer's OnBootSec=, OnStartupSec= and OnActiveSec=. */
struct first_delay {
    bool exists;
    bool is_from_activation; /* of the timer: it is OnActiveSec= */
    uint64_t length_us;
    uint64_t ends_us; /* by the monotonic clock, while the timer is active */
};

/* A number that systemd does not know is 0. */
struct unit_properties {
    char id[PROPERTY_TEXT_SIZE]; /* the name, which an alias is not */
    char load_state[PROPERTY_TEXT_SIZE];
    char active_state[PROPERTY_TEXT_SIZE];
    char sub_state[PROPERTY_TEXT_SIZE];
    sd_id128_t invocation;
    uint32_t job_id;
    uint64_t activated_us, ended_us; /* by the wall clock */
    char false_condition[PROPERTY_TEXT_SIZE];
    char timers[PROPERTY_TIMERS_MAX][PROPERTY_TEXT_SIZE]; /* those in memory that trigger it */

    /* Of a service: */
    char result[PROPERTY_TEXT_SIZE];
    struct process_exit main_exit;
    struct process_exit failed_command; /* the first of ExecStartPre= and its like to fail */
    uint32_t main_pid, restarts;
    uint64_t cpu_ns, memory_bytes, memory_peak_bytes;
    char control_group[PROPERTY_TEXT_SIZE];
    char log_namespace[PROPERTY_TEXT_SIZE];

    /* Of a timer, by the wall clock: */
    uint64_t last_trigger_us;
    uint64_t next_calendar_us; /* without the delays for randomness and accuracy */

    /* And by the monotonic clock: */
    uint64_t last_trigger_mono_us, next_mono_us;
    uint64_t random_us, accuracy_us;
    struct first_delay first_delay;
};

/* The unit's object on the bus. The caller frees it. */
char *properties_path(const char *unit);

/* Read a dictionary of properties. Those that it lacks keep their values. */
bool properties_read(sd_bus_message *message, struct unit_properties *out);

/* Is the unit inactive or failed? */
bool properties_is_stopped(const struct unit_properties *unit);

/* Is it active with nothing to wait for, as a target or a service with RemainAfterExit= is? */
bool properties_stays_active(const struct unit_properties *unit);
