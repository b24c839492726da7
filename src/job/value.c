#include "job/value.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/field.h"
#include "schedule/oncalendar.h"
#include "schedule/schedule.h"

/* The kernel's least quota is 1 ms in a period of 100 ms. */
#define SHARE_MIN_PERCENT 1
#define SHARE_MAX_PERCENT 1000000

bool value_check_name(const char *value, struct error *err)
{
    size_t len = 0;

    while (isalnum((unsigned char)value[len]) || (value[len] && strchr("._-", value[len])))
        len++;
    if (len == 0 || value[len])
        return error_set(
            err, "\"%.60s\" is not a name; use letters, digits, \".\", \"_\" and \"-\"", value);
    if (len > JOB_NAME_MAX)
        return error_set(err, "\"%.30s...\" exceeds the maximum of %d characters for a name", value,
                         JOB_NAME_MAX);
    return true;
}

bool value_check_schedule(const char *value, struct error *err)
{
    struct schedule schedule;

    if (text_starts_with(value, "CRON_TZ=") || text_starts_with(value, "TZ="))
        return error_set(err, "a schedule holds no zone; move it to the key timezone");
    schedule_init(&schedule, NULL);
    if (schedule_add(&schedule, value, 0, err))
        return true;
    if (oncalendar_is_likely(value) && value_check_event(value, &(struct error){""}))
        error_format(err, 0, "%s; for a calendar event of systemd, use on_calendar", err->text);
    return false;
}

bool value_check_event(const char *value, struct error *err)
{
    struct schedule schedule;

    schedule_init(&schedule, NULL);
    return schedule_add_event(&schedule, value, NULL, err);
}

bool value_check_user(const char *value, struct error *err)
{
    if (strpbrk(value, ":/ ") || value[0] == '-')
        return error_set(err, "\"%.60s\" is not a user's name or number", value);
    return true;
}

bool value_check_pair(const char *value, struct error *err)
{
    size_t name_len = strcspn(value, "=");

    if (!value[name_len])
        return error_set(err, "a variable has no value; write NAME=VALUE");
    if (name_len == 0)
        return error_set(err, "a variable has no name");
    if (strcspn(value, "\n\r") < name_len)
        return error_set(err, "a variable's name holds a line break");
    return true;
}

bool value_parse_hours(const char *value, int *from, int *until, struct error *err)
{
    char *dash, *end;
    long first = strtol(value, &dash, 10);
    long last = *dash == '-' ? strtol(dash + 1, &end, 10) : -1;

    if (dash == value || last < 0 || end == dash + 1 || *end || first < 0 || first > 23 ||
        last > 24 || first == last)
        return error_set(err, "\"%.60s\" is not a range of hours such as 3-22", value);
    *from = (int)first;
    *until = (int)last;
    return true;
}

bool value_check_hours(const char *value, struct error *err)
{
    int from, until;

    return value_parse_hours(value, &from, &until, err);
}

bool value_parse_ionice(const char *value, int *class, int *level, struct error *err)
{
    static const char *const classes[] = {[1] = "realtime", [2] = "best-effort", [3] = "idle"};
    size_t len = strcspn(value, ":");
    const char *rest = value + len;
    bool level_ok = !rest[0] || (rest[1] >= '0' && rest[1] <= '7' && !rest[2]);

    for (int i = 1; level_ok && i < (int)ARRAY_SIZE(classes); i++) {
        if (strlen(classes[i]) == len && strncasecmp(classes[i], value, len) == 0) {
            *class = i;
            *level = rest[0] ? rest[1] - '0' : 4;
            return true;
        }
    }
    return error_set(err, "\"%.60s\" is not idle, best-effort[:0-7] or realtime[:0-7]", value);
}

bool value_check_ionice(const char *value, struct error *err)
{
    int class, level;

    return value_parse_ionice(value, &class, &level, err);
}

bool value_parse_share(const char *value, int64_t *millipercent, struct error *err)
{
    size_t len = strcspn(value, " %");
    char *number = mem_copy(value, len);
    bool ok = strcmp(value + len + strspn(value + len, " "), "%") == 0 &&
              decimal_parse(number, millipercent, err);

    free(number);
    if (!ok)
        return error_set(err, "\"%.60s\" is not a share of one CPU, such as 50%% or 200%%", value);
    if (*millipercent < SHARE_MIN_PERCENT * INT64_C(1000))
        return error_set(err, "%.60s is below the minimum of %d%%", value, SHARE_MIN_PERCENT);
    if (*millipercent > SHARE_MAX_PERCENT * INT64_C(1000))
        return error_set(err, "%.60s exceeds the maximum of %d%%", value, SHARE_MAX_PERCENT);
    return true;
}

bool value_check_share(const char *value, struct error *err)
{
    int64_t millipercent;

    return value_parse_share(value, &millipercent, err);
}

static bool is_within(const char *path, const char *directory)
{
    return text_starts_with(path, directory) && strchr("/", path[strlen(directory)]);
}

bool value_check_hidden(const char *value, struct error *err)
{
    if (value[0] != '/')
        return error_set(err, "\"%.60s\" is not an absolute path", value);
    if (!value[strspn(value, "/")])
        return error_set(err, "that cannot be all of /; list directories below it");
    return true;
}

bool value_check_writable(const char *value, struct error *err)
{
    if (is_within(value, "/proc") || is_within(value, "/sys") ||
        (is_within(value, "/dev") && !is_within(value, "/dev/shm")))
        return error_set(err, "%.60s would lead out of the sandbox", value);
    return value_check_hidden(value, err);
}

bool value_check_address(const char *value, struct error *err)
{
    /* To sendmail these characters start an option, a program, a file and an included list. */
    if (strchr("-|/:", value[0]) || strpbrk(value, "|`\t"))
        return error_set(err, "\"%.60s\" is not a mail address", value);
    return true;
}

bool value_check_queue(const char *value, struct error *err)
{
    if (!isalpha((unsigned char)value[0]) || value[1])
        return error_set(err, "\"%.60s\" is not a single letter", value);
    return true;
}

bool value_check_url(const char *value, struct error *err)
{
    if (strcmp(value, FIELD_HIDDEN) == 0)
        return error_set(err, "the URL is hidden from all but the job's owner; write it again");
    if ((strncasecmp(value, "http://", 7) != 0 && strncasecmp(value, "https://", 8) != 0) ||
        strchr(value, ' '))
        return error_set(err, "the URL must start with http:// or https://, and have no spaces");
    return true;
}
