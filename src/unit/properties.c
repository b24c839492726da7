#include "unit/properties.h"

#include <signal.h>
#include <stdio.h>

#include "base/mem.h"
#include "base/text.h"

/* Each reader gives a negative number for a message that it cannot read. */
static int read_text(sd_bus_message *message, void *member)
{
    const char *text;
    int result = sd_bus_message_read(message, "s", &text);

    if (result > 0)
        snprintf(member, PROPERTY_TEXT_SIZE, "%s", text);
    return result;
}

static int read_word(sd_bus_message *message, void *member)
{
    char type;
    int result = sd_bus_message_peek_type(message, &type, NULL);

    return result > 0 ? sd_bus_message_read_basic(message, type, member) : result;
}

static int read_amount(sd_bus_message *message, void *member)
{
    uint64_t *amount = member;
    int result = sd_bus_message_read(message, "t", amount);

    if (*amount == UINT64_MAX)
        *amount = 0;
    return result;
}

static int read_invocation(sd_bus_message *message, void *member)
{
    const void *bytes;
    size_t size = 0;
    int result = sd_bus_message_read_array(message, 'y', &bytes, &size);

    memset(member, 0, sizeof(sd_id128_t));
    if (result >= 0 && size == sizeof(sd_id128_t))
        memcpy(member, bytes, size);
    return result;
}

static int read_job(sd_bus_message *message, void *member)
{
    return sd_bus_message_read(message, "(uo)", member, NULL);
}

/* The rest read one item of an array. */

static int read_condition(sd_bus_message *message, void *member)
{
    const char *type, *value;
    int is_trigger, is_negated, state;
    int result =
        sd_bus_message_read(message, "(sbbsi)", &type, &is_trigger, &is_negated, &value, &state);

    if (result > 0 && state < 0)
        snprintf(member, PROPERTY_TEXT_SIZE, "%s=%s%s%s", type, is_trigger ? "|" : "",
                 is_negated ? "!" : "", value);
    return result;
}

static int read_timer(sd_bus_message *message, void *member)
{
    char(*timers)[PROPERTY_TEXT_SIZE] = member;
    const char *name;
    int result = sd_bus_message_read(message, "s", &name);
    size_t count = 0;

    while (count < PROPERTY_TIMERS_MAX && timers[count][0])
        count++;
    if (result > 0 && count < PROPERTY_TIMERS_MAX && text_ends_with(name, ".timer"))
        snprintf(timers[count], PROPERTY_TEXT_SIZE, "%s", name);
    return result;
}

static int read_command(sd_bus_message *message, void *member)
{
    struct process_exit *failed = member, ended;
    int may_fail, result = sd_bus_message_enter_container(message, 'r', "sasbttttuii");

    if (result <= 0)
        return result;
    if (sd_bus_message_skip(message, "sas") < 0 ||
        sd_bus_message_read(message, "bttttuii", &may_fail, NULL, NULL, NULL, NULL, NULL,
                            &ended.code, &ended.status) <= 0)
        return -EBADMSG;
    if (!failed->code && !may_fail && (ended.code != CLD_EXITED || ended.status != 0))
        *failed = ended;
    return sd_bus_message_exit_container(message);
}

static int read_calendar(sd_bus_message *message, void *member)
{
    uint64_t *earliest = member, next;
    int result = sd_bus_message_read(message, "(sst)", NULL, NULL, &next);

    if (result > 0 && next && (!*earliest || next < *earliest))
        *earliest = next;
    return result;
}

static int read_delay(sd_bus_message *message, void *member)
{
    struct first_delay *first = member, delay = {.exists = true};
    const char *base;
    int result = sd_bus_message_read(message, "(stt)", &base, &delay.length_us, &delay.ends_us);

    if (result <= 0 || text_starts_with(base, "OnUnit") || delay.length_us == UINT64_MAX)
        return result;
    delay.is_from_activation = text_starts_with(base, "OnActive");
    if (!first->exists || delay.length_us < first->length_us)
        *first = delay;
    return result;
}

#define MEMBER(name) offsetof(struct unit_properties, name)
#define COMMANDS "a(sasbttttuii)"

static const struct property {
    const char *name, *signature;
    int (*read)(sd_bus_message *message, void *member);
    size_t offset;
    bool is_by_item;
} known[] = {
    {"Id", "s", read_text, MEMBER(id), false},
    {"LoadState", "s", read_text, MEMBER(load_state), false},
    {"ActiveState", "s", read_text, MEMBER(active_state), false},
    {"SubState", "s", read_text, MEMBER(sub_state), false},
    {"InvocationID", "ay", read_invocation, MEMBER(invocation), false},
    {"Job", "(uo)", read_job, MEMBER(job_id), false},
    {"ActiveEnterTimestamp", "t", read_amount, MEMBER(activated_us), false},
    {"InactiveEnterTimestamp", "t", read_amount, MEMBER(ended_us), false},
    {"Conditions", "a(sbbsi)", read_condition, MEMBER(false_condition), true},
    {"TriggeredBy", "as", read_timer, MEMBER(timers), true},
    {"Result", "s", read_text, MEMBER(result), false},
    {"ExecMainPID", "u", read_word, MEMBER(main_pid), false},
    {"ExecMainCode", "i", read_word, MEMBER(main_exit.code), false},
    {"ExecMainStatus", "i", read_word, MEMBER(main_exit.status), false},
    {"ExecStartPre", COMMANDS, read_command, MEMBER(failed_command), true},
    {"ExecStart", COMMANDS, read_command, MEMBER(failed_command), true},
    {"ExecStartPost", COMMANDS, read_command, MEMBER(failed_command), true},
    {"ExecStop", COMMANDS, read_command, MEMBER(failed_command), true},
    {"ExecStopPost", COMMANDS, read_command, MEMBER(failed_command), true},
    {"NRestarts", "u", read_word, MEMBER(restarts), false},
    {"CPUUsageNSec", "t", read_amount, MEMBER(cpu_ns), false},
    {"MemoryCurrent", "t", read_amount, MEMBER(memory_bytes), false},
    {"MemoryPeak", "t", read_amount, MEMBER(memory_peak_bytes), false},
    {"ControlGroup", "s", read_text, MEMBER(control_group), false},
    {"LogNamespace", "s", read_text, MEMBER(log_namespace), false},
    {"LastTriggerUSec", "t", read_amount, MEMBER(last_trigger_us), false},
    {"TimersCalendar", "a(sst)", read_calendar, MEMBER(next_calendar_us), true},
    {"LastTriggerUSecMonotonic", "t", read_amount, MEMBER(last_trigger_mono_us), false},
    {"NextElapseUSecMonotonic", "t", read_amount, MEMBER(next_mono_us), false},
    {"RandomizedDelayUSec", "t", read_amount, MEMBER(random_us), false},
    {"AccuracyUSec", "t", read_amount, MEMBER(accuracy_us), false},
    {"TimersMonotonic", "a(stt)", read_delay, MEMBER(first_delay), true},
};

static bool read_value(sd_bus_message *message, const struct property *property, void *member)
{
    int result = 1;

    if (!property->is_by_item)
        return property->read(message, member) >= 0;
    if (sd_bus_message_enter_container(message, 'a', property->signature + 1) < 0)
        return false;
    while (result > 0)
        result = property->read(message, member);
    return result == 0 && sd_bus_message_exit_container(message) >= 0;
}

static bool read_entry(sd_bus_message *message, struct unit_properties *out)
{
    const char *name;

    if (sd_bus_message_read(message, "s", &name) <= 0)
        return false;
    for (const struct property *property = known; property < known + ARRAY_SIZE(known);
         property++) {
        if (strcmp(property->name, name) == 0 &&
            sd_bus_message_enter_container(message, 'v', property->signature) > 0)
            return read_value(message, property, (char *)out + property->offset) &&
                   sd_bus_message_exit_container(message) >= 0;
    }
    return sd_bus_message_skip(message, "v") >= 0;
}

bool properties_read(sd_bus_message *message, struct unit_properties *out)
{
    int result = sd_bus_message_enter_container(message, 'a', "{sv}");

    while (result > 0 && (result = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
        if (!read_entry(message, out) || sd_bus_message_exit_container(message) < 0)
            return false;
    }
    return result == 0;
}

char *properties_path(const char *unit)
{
    char *path;

    if (sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &path) < 0)
        abort();
    return path;
}

bool properties_is_stopped(const struct unit_properties *unit)
{
    return strcmp(unit->active_state, "inactive") == 0 || strcmp(unit->active_state, "failed") == 0;
}

bool properties_stays_active(const struct unit_properties *unit)
{
    return strcmp(unit->active_state, "active") == 0 &&
           (!text_ends_with(unit->id, ".service") || strcmp(unit->sub_state, "exited") == 0);
}
