/* A later setting overrides an earlier one, and an empty one clears a list. So the settings are
 * first reduced to those in force, and only these are converted or named in a warning. */
#include "config/systemd/convert.h"

#include <stdarg.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/common/report.h"
#include "config/systemd/values.h"
#include "job/check.h"
#include "job/unit.h"

/* What a template's job has for an instance, until the user names one. */
#define PLACEHOLDER "INSTANCE"

/* An empty value of any setting of a list clears that whole list. */
enum setting_kind {
    SETTING_LAST_WINS,
    SETTING_FIRST_WINS,
    SETTING_ADDS_UP,
    SETTING_IN_TRIGGERS,
    SETTING_IN_CONDITIONS,
    SETTING_IN_ASSERTIONS,
    SETTING_KINDS,
};

/* Of several delays with one key in the job, the shortest is taken. */
struct shortest_delay {
    const struct unit_setting *setting; /* or NULL */
    int64_t ms;
};

struct conversion {
    const struct timer_source *timer;
    char *name; /* the timer's, with an instance if it is a template */
    struct draft *job;
    struct problems *problems;
    bool ok;

    struct shortest_delay boot, repeat;
    const struct unit_setting *persistent;
    struct buf conditions;
};

struct timer_key {
    enum unit_section section;
    const char *name; /* with "*" at its end, the start of several */
    enum setting_kind kind;
    void (*take)(struct conversion *conversion, const struct unit_setting *setting);
};

PRINTF_LIKE(4, 5)
static void say(struct conversion *conversion, bool is_error, const struct unit_setting *setting,
                const char *format, ...)
{
    struct buf message = {0};
    va_list arguments;

    if (setting)
        buf_printf(&message, "%.60s=%.100s", setting->key, setting->value);
    va_start(arguments, format);
    buf_vprintf(&message, format, arguments);
    va_end(arguments);
    if (setting && strstr(message.data, NO_BREAK_SPACE))
        buf_add_str(&message, "; " REPORT_NO_BREAK_SPACE);
    problems_add(conversion->problems, is_error, setting ? setting->path : conversion->timer->path,
                 setting ? setting->line : 0, 0, "%s", message.data);
    conversion->ok &= !is_error;
    buf_destroy(&message);
}

static void add(struct conversion *conversion, const struct unit_setting *setting, enum field_id id,
                const char *value)
{
    struct error err;

    if (!draft_add(conversion->job, id, value, &err))
        say(conversion, true, setting, "%s%s", setting ? ": " : "", err.text);
}

static void add_expanded(struct conversion *conversion, const struct unit_setting *setting,
                         enum field_id id)
{
    struct buf value = {0}, repaired = {0};

    unit_expand(&value, setting->value, conversion->name, false);
    text_repair(&repaired, buf_str(&value), value.len);
    add(conversion, setting, id, buf_str(&repaired));
    buf_destroy(&repaired);
    buf_destroy(&value);
}

static bool read_span(struct conversion *conversion, const struct unit_setting *setting,
                      int64_t *ms)
{
    struct error err;
    bool ok = unit_parse_span(setting->value, ms, &err);

    if (!ok)
        say(conversion, true, setting, ": %s", err.text);
    return ok;
}

static bool is_true(struct conversion *conversion, const struct unit_setting *setting)
{
    bool value = false;

    if (!unit_parse_boolean(setting->value, &value))
        say(conversion, false, setting, " is neither true nor false, and systemd ignores it too");
    return value;
}

static void take_description(struct conversion *conversion, const struct unit_setting *setting)
{
    add_expanded(conversion, setting, FIELD_DESCRIPTION);
}

static void take_unit(struct conversion *conversion, const struct unit_setting *setting)
{
    add_expanded(conversion, setting, FIELD_UNIT);
}

static void take_calendar(struct conversion *conversion, const struct unit_setting *setting)
{
    add_expanded(conversion, setting, FIELD_ON_CALENDAR);
}

static void offer_delay(struct conversion *conversion, const struct unit_setting *setting,
                        struct shortest_delay *shortest, enum field_id id)
{
    struct shortest_delay offered = {.setting = setting};

    if (strcmp(setting->value, "infinity") == 0 || !read_span(conversion, setting, &offered.ms))
        return;
    bool wins = !shortest->setting || offered.ms < shortest->ms;
    if (shortest->setting)
        say(conversion, false, wins ? shortest->setting : setting,
            " is left out: a job has one %s, and this is not the shortest", fields[id].key);
    if (wins)
        *shortest = offered;
}

static void take_boot_delay(struct conversion *conversion, const struct unit_setting *setting)
{
    offer_delay(conversion, setting, &conversion->boot, FIELD_AFTER_BOOT);
}

static void take_repeat(struct conversion *conversion, const struct unit_setting *setting)
{
    offer_delay(conversion, setting, &conversion->repeat, FIELD_REPEAT_AFTER);
}

static void take_random_delay(struct conversion *conversion, const struct unit_setting *setting)
{
    int64_t ms;

    if (read_span(conversion, setting, &ms) && ms > 0)
        add(conversion, setting, FIELD_JITTER, duration_text(ms).text);
}

static void take_fixed_delay(struct conversion *conversion, const struct unit_setting *setting)
{
    if (!is_true(conversion, setting))
        say(conversion, false, setting, " is left out: jitter is always the same for a job");
}

static void take_accuracy(struct conversion *conversion, const struct unit_setting *setting)
{
    int64_t ms;

    if (read_span(conversion, setting, &ms))
        say(conversion, false, setting, " is left out: a job starts on time");
}

static void take_persistent(struct conversion *conversion, const struct unit_setting *setting)
{
    if (is_true(conversion, setting))
        conversion->persistent = setting;
}

static void take_condition(struct conversion *conversion, const struct unit_setting *setting)
{
    struct buf word = {0};

    buf_printf(&word, "%s=", setting->key);
    unit_expand(&word, setting->value, conversion->name, true);
    buf_add_char(&conversion->conditions, ' ');
    text_shell_quote(&conversion->conditions, word.data);
    buf_destroy(&word);
}

static void take_switch(struct conversion *conversion, const struct unit_setting *setting)
{
    if (is_true(conversion, setting))
        say(conversion, false, setting, " has no equivalent, and is left out");
}

static void take_wanted_by(struct conversion *conversion, const struct unit_setting *setting)
{
    static const char *const at_boot[] = {"timers.target", "multi-user.target", "default.target",
                                          "basic.target", NULL};

    if (!text_is_among(at_boot, setting->value, strlen(setting->value)))
        say(conversion, false, setting,
            " is left out: the job has slots whether or not that unit is active");
}

/* A key with no `take` has no bearing on when the unit starts. */
static const struct timer_key timer_keys[] = {
    {SECTION_UNIT, "Description", SETTING_LAST_WINS, take_description},
    {SECTION_UNIT, "Documentation", SETTING_ADDS_UP, NULL},
    {SECTION_UNIT, "SourcePath", SETTING_LAST_WINS, NULL},
    {SECTION_UNIT, "Condition*", SETTING_IN_CONDITIONS, take_condition},
    {SECTION_UNIT, "Assert*", SETTING_IN_ASSERTIONS, take_condition},
    {SECTION_TIMER, "Unit", SETTING_FIRST_WINS, take_unit},
    {SECTION_TIMER, "OnCalendar", SETTING_IN_TRIGGERS, take_calendar},
    {SECTION_TIMER, "OnBootSec", SETTING_IN_TRIGGERS, take_boot_delay},
    {SECTION_TIMER, "OnStartupSec", SETTING_IN_TRIGGERS, take_boot_delay},
    {SECTION_TIMER, "OnActiveSec", SETTING_IN_TRIGGERS, take_boot_delay},
    {SECTION_TIMER, "OnUnitActiveSec", SETTING_IN_TRIGGERS, take_repeat},
    {SECTION_TIMER, "OnUnitInactiveSec", SETTING_IN_TRIGGERS, take_repeat},
    {SECTION_TIMER, "RandomizedDelaySec", SETTING_LAST_WINS, take_random_delay},
    {SECTION_TIMER, "FixedRandomDelay", SETTING_LAST_WINS, take_fixed_delay},
    {SECTION_TIMER, "AccuracySec", SETTING_LAST_WINS, take_accuracy},
    {SECTION_TIMER, "Persistent", SETTING_LAST_WINS, take_persistent},
    {SECTION_TIMER, "WakeSystem", SETTING_LAST_WINS, take_switch},
    {SECTION_TIMER, "OnClockChange", SETTING_LAST_WINS, take_switch},
    {SECTION_TIMER, "OnTimezoneChange", SETTING_LAST_WINS, take_switch},
    {SECTION_INSTALL, "WantedBy", SETTING_ADDS_UP, take_wanted_by},
    {SECTION_INSTALL, "RequiredBy", SETTING_ADDS_UP, take_wanted_by},
};

static const struct timer_key *find_key(const struct unit_setting *setting)
{
    for (const struct timer_key *key = timer_keys; key < timer_keys + ARRAY_SIZE(timer_keys);
         key++) {
        size_t len = strcspn(key->name, "*");
        if (key->section == setting->section &&
            strncmp(setting->key, key->name, key->name[len] ? len : len + 1) == 0)
            return key;
    }
    return NULL;
}

static void name_unknown(struct conversion *conversion, const struct unit_setting *setting)
{
    for (size_t i = 0; i < ARRAY_SIZE(timer_keys); i++) {
        if (strcasecmp(setting->key, timer_keys[i].name) == 0) {
            say(conversion, false, setting,
                " is ignored, by systemd too: the letter case of its key or its section is wrong, "
                "or it is in the wrong section");
            return;
        }
    }
    say(conversion, false, setting, " has no equivalent, and is left out");
}

static void take_settings(struct conversion *conversion)
{
    const struct unitfile *unit = conversion->timer->unit;
    /* Positions from 1: of the setting that wins, by key, and of the last to clear, by list. */
    size_t winners[ARRAY_SIZE(timer_keys)] = {0}, cleared[SETTING_KINDS] = {0};

    for (size_t i = 1; i <= unit->count; i++) {
        const struct timer_key *key = find_key(&unit->settings[i - 1]);
        if (key && key->kind > SETTING_ADDS_UP && !*unit->settings[i - 1].value)
            cleared[key->kind] = i;
        if (key && (key->kind == SETTING_LAST_WINS || !winners[key - timer_keys]))
            winners[key - timer_keys] = i;
    }
    for (size_t i = 1; i <= unit->count; i++) {
        const struct unit_setting *setting = &unit->settings[i - 1];
        const struct timer_key *key = find_key(setting);
        if (!key)
            name_unknown(conversion, setting);
        else if (key->kind == SETTING_FIRST_WINS && i != winners[key - timer_keys])
            say(conversion, false, setting, " is ignored, by systemd too: only the first counts");
        else if (key->take && *setting->value && i > cleared[key->kind] &&
                 (key->kind != SETTING_LAST_WINS || i == winners[key - timer_keys]))
            key->take(conversion, setting);
    }
}

static void add_delays(struct conversion *conversion)
{
    const struct unit_setting *boot = conversion->boot.setting,
                              *repeat = conversion->repeat.setting;

    if (boot)
        add(conversion, boot, FIELD_AFTER_BOOT, duration_text(conversion->boot.ms).text);
    if (boot && strcmp(boot->key, "OnBootSec") != 0)
        say(conversion, false, boot, " becomes after_boot, which counts from the boot");
    if (!repeat)
        return;
    add(conversion, repeat, FIELD_REPEAT_AFTER, duration_text(conversion->repeat.ms).text);
    if (strcmp(repeat->key, "OnUnitActiveSec") == 0)
        say(conversion, false, repeat,
            " becomes repeat_after, which counts from the end of a run, not from its start");
    if (conversion->ok && !boot && !draft_has(conversion->job, FIELD_ON_CALENDAR))
        say(conversion, false, repeat,
            " is the only trigger: after a boot the timer waits until something else has started "
            "the unit, and the job does not");
}

static void add_catchup(struct conversion *conversion)
{
    if (draft_has(conversion->job, FIELD_ON_CALENDAR))
        draft_put(conversion->job, FIELD_CATCHUP, "once");
    else if (conversion->ok)
        say(conversion, false, conversion->persistent,
            " is left out: without OnCalendar= it does nothing in systemd either");
}

static void add_last_run(struct conversion *conversion)
{
    const struct timer_source *timer = conversion->timer;
    struct error ignored;
    const struct zone *zone = zones_get(timer->zones, NULL, &ignored);

    /* Rounded down, the time could come before the very slot that the timer last ran. */
    if (timer->last_trigger.ms && zone)
        draft_put(
            conversion->job, FIELD_LAST_RUN,
            zone_rfc3339(zone, wall_floor(wall_add(timer->last_trigger, 999), SECOND_MS)).text);
}

/* systemd tests a timer's conditions once, as it starts the timer. The job tests them at each slot.
 */
static void add_conditions(struct conversion *conversion)
{
    char *command = mem_printf("systemd-analyze condition%s", conversion->conditions.data);

    add(conversion, NULL, FIELD_REQUIRE_COMMAND, command);
    add(conversion, NULL, FIELD_REQUIRE_WAIT, duration_text(0).text);
    free(command);
}

static void complete(struct conversion *conversion)
{
    struct draft *job = conversion->job;
    char *service = unit_sibling(conversion->name, ".service");

    add_delays(conversion);
    if (conversion->persistent)
        add_catchup(conversion);
    if (draft_has(job, FIELD_CATCHUP) || conversion->repeat.setting)
        add_last_run(conversion);
    if (conversion->conditions.len)
        add_conditions(conversion);
    add(conversion, NULL, FIELD_TIMER, conversion->name);
    if (!draft_has(job, FIELD_UNIT) && conversion->ok)
        add(conversion, NULL, FIELD_UNIT, service);
    if (conversion->ok && !draft_has(job, FIELD_ON_CALENDAR) && !conversion->boot.setting &&
        !conversion->repeat.setting)
        say(conversion, true, NULL,
            "the timer has no OnCalendar=, OnBootSec= or other time in its [Timer] section");
    free(service);
}

bool timer_convert(const struct timer_source *timer, struct draft *job, struct problems *problems)
{
    struct conversion conversion = {.timer = timer, .job = job, .problems = problems, .ok = true};
    bool is_template = text_ends_with(timer->name, "@.timer");
    struct error err;

    conversion.name = unit_sibling(timer->name, is_template ? PLACEHOLDER ".timer" : ".timer");
    take_settings(&conversion);
    complete(&conversion);
    if (is_template) {
        draft_put(job, FIELD_ENABLED, "false");
        say(&conversion, false, NULL,
            "this is a template, so its job is disabled and has " PLACEHOLDER " for the instance; "
            "to get a job that runs, import an instance by its name");
    }
    if (conversion.ok && !job_check_quietly(timer->zones, NULL, "timer", draft_def(job), &err))
        say(&conversion, true, NULL, "%s", err.text);
    buf_destroy(&conversion.conditions);
    free(conversion.name);
    return conversion.ok;
}
