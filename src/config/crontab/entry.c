#include "config/crontab/entry.h"

#include <ctype.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/crontab/naming.h"

#define CRON_FIELDS 5
#define PREFIX_MAX_CHARS 60
#define HALF_YEAR_MS (182 * DAY_MS)
#define TIME_FIELD_BYTES "*?/,-0123456789"

#define SPLIT_FIELD "a blank has ended the weekday field early; write 2-5 or 1,3 without blanks"
#define NO_USER                                                                                    \
    "a system crontab needs a user before the command, and \"%.60s\" is a command; add a user "    \
    "such as root"

/* Commands start with these words, and accounts do not have them as names. */
static const char *const never_users[] = {
    ".",      "[",       "bash",  "cd",        "curl", "echo",   "env",   "exec",
    "export", "find",    "flock", "for",       "if",   "ionice", "nice",  "nohup",
    "perl",   "python3", "rm",    "run-parts", "set",  "sh",     "sleep", "source",
    "sudo",   "timeout", "touch", "umask",     "wget", "while",  NULL,
};

/* A line, cut into its parts. */
struct crontab_parts {
    bool quiet, mail_failures_only, single;
    const char *start; /* of the schedule */
    struct buf schedule;
    int missing_fields;
    const char *user_at, *command_at;
    char *user; /* in a system crontab */
    struct buf command, input;
    const char *percent;     /* the % that ended the command, or NULL */
    const char *backslashes; /* the first pair of backslashes, or NULL */
};

static const char *skip_word(const char *at)
{
    at += strcspn(at, " \t");
    return at + strspn(at, " \t");
}

static bool is_made_of(const char *word, const char *bytes)
{
    size_t len = strspn(word, bytes);

    return len > 0 && (!word[len] || isblank((unsigned char)word[len]));
}

/* Do a weekday and a year stand at `at`, after five fields? */
static bool is_weekday_and_year(const char *at)
{
    static const char *const days[] = {"sun", "mon", "tue", "wed", "thu", "fri", "sat"};
    bool is_weekday = (isdigit((unsigned char)*at) || *at == '*' || *at == '?') &&
                      is_made_of(at, TIME_FIELD_BYTES "L#");

    for (size_t i = 0; i < ARRAY_SIZE(days) && !is_weekday; i++)
        is_weekday = tolower((unsigned char)*at) == *days[i] && strncasecmp(at, days[i], 3) == 0 &&
                     at[3] && strchr(" \t,-#", at[3]);
    if (!is_weekday)
        return false;
    at = skip_word(at);
    return is_made_of(at, TIME_FIELD_BYTES) && (*at == '*' || strspn(at, "0123456789") == 4);
}

static const char *take_fields(struct crontab_parts *parts, const char *at, int count)
{
    for (; count > 0 && *at; count--) {
        char *word = line_take_word(&at);
        if (parts->schedule.len)
            buf_add_char(&parts->schedule, ' ');
        buf_add_str(&parts->schedule, word);
        free(word);
    }
    parts->missing_fields = count;
    return at;
}

static const char *split_schedule(struct crontab_parts *parts,
                                  const struct jobfile_options *options)
{
    const char *at = parts->start;

    if (*at == '@')
        return take_fields(parts, at, strncasecmp(at, "@every", 6) == 0 ? 2 : 1);
    at = take_fields(parts, at, CRON_FIELDS);
    if (options->seven_fields && options->format == FORMAT_CRONTAB && is_weekday_and_year(at))
        return take_fields(parts, at, 2);
    return at;
}

/* The flags of OpenBSD's cron, of which cronie has -n. They may be joined, as in -ns. */
static const char *split_flags(struct crontab_parts *parts, const char *at)
{
    for (; *at == '-' && is_made_of(at + 1, "nqs"); at = skip_word(at)) {
        size_t len = strcspn(at, " \t");
        parts->mail_failures_only |= memchr(at, 'n', len) != NULL;
        parts->quiet |= memchr(at, 'q', len) != NULL;
        parts->single |= memchr(at, 's', len) != NULL;
    }
    return at;
}

static void split_input(struct buf *input, const char *at)
{
    for (; *at; at++) {
        if (at[0] == '\\' && at[1] == '%')
            buf_add_char(input, *++at);
        else
            buf_add_char(input, *at == '%' ? '\n' : *at);
    }
    if (input->len && input->data[input->len - 1] != '\n')
        buf_add_char(input, '\n');
}

static void split_command(struct crontab_parts *parts, const char *at)
{
    for (;;) {
        size_t plain = strcspn(at, "%\\");
        buf_add(&parts->command, at, plain);
        at += plain;
        if (*at != '\\')
            break;
        if (at[1] == '\\' && !parts->backslashes)
            parts->backslashes = at;
        at += at[1] == '\\' || at[1] == '%';
        buf_add_char(&parts->command, *at++);
    }
    if (*at == '%') {
        parts->percent = at;
        split_input(&parts->input, at + 1);
    }
}

static void split(struct crontab_parts *parts, const struct crontab_line *line)
{
    const char *at = line->text;

    parts->quiet = *at == '-';
    parts->start = at + parts->quiet + strspn(at + parts->quiet, " \t");
    parts->user_at = at = split_schedule(parts, line->options);
    if (line->options->format == FORMAT_SYSTEM_CRONTAB)
        parts->user = line_take_word(&at);
    parts->command_at = split_flags(parts, at);
    split_command(parts, parts->command_at);
}

static void name_line(struct crontab_line *line, const struct crontab_parts *parts)
{
    const char *path = line->options->path, *slash = strrchr(path, '/');
    const char *base = line->options->user ? "" : slash ? slash + 1 : path;

    naming_add_legal(&line->name, base, strlen(base), PREFIX_MAX_CHARS, "cron");
    buf_add_char(&line->name, '.');
    if (line->label.len) {
        buf_add_str(&line->name, line->label.data);
        return;
    }
    naming_add_program(&line->name, buf_str(&parts->command));
    naming_add_hash(&line->name, parts->start);
}

/* Debian's cron ignores what follows a valid weekday, and so takes 5#2 for 5. */
static void drop_week_numbers(const struct crontab_line *line, struct crontab_parts *parts)
{
    struct buf *schedule = &parts->schedule;
    char *weekdays = strrchr(schedule->data, ' ');

    for (char *hash; weekdays && (hash = strchr(weekdays, '#'));) {
        size_t len = 1 + strspn(hash + 1, "0123456789");
        if (len == 1)
            return;
        memmove(hash, hash + len, strlen(hash + len) + 1);
        buf_set_len(schedule, schedule->len - len);
        report_warning(line->report, line->place,
                       "in a crontab the weekday N#K means every such weekday; for the Kth "
                       "of the month, use a YAML file");
    }
}

static bool add_schedule(struct crontab_line *line, struct crontab_parts *parts)
{
    const char *rest = parts->user_at;

    if (strstr(buf_str(&parts->schedule), "{{"))
        return report_error(line->report, line->place, REPORT_TEMPLATE);
    /* Such a line is often a mistyped variable, which may hold a secret, so the message must not
     * quote it. */
    if (!*parts->start || !strchr("0123456789*@Hh~?", *parts->start) ||
        strchr(buf_str(&parts->schedule), '='))
        return report_error(line->report, line->place, "%s",
                            text_starts_with(line->text, "export ")
                                ? "a setting is written NAME=VALUE; remove \"export\""
                                : "the line is neither NAME=VALUE nor a schedule and a command");
    if (parts->missing_fields && strstr(line->text, NO_BREAK_SPACE))
        return report_error(line->report, line->place, REPORT_NO_BREAK_SPACE);
    if (parts->missing_fields)
        return report_error(line->report, line->place,
                            "the line is too short: a job has five time fields or a macro, %s",
                            parts->user ? "a user and a command" : "and a command");
    if (*parts->start != '@' && !parts->user && is_weekday_and_year(rest))
        return report_error(line->report, line_place(line, rest),
                            "a crontab has five time fields; seven are read by aectl import, and "
                            "with --container");
    if ((*rest == '*' || *rest == '?' || isdigit((unsigned char)*rest)) && *parts->start != '@' &&
        is_made_of(rest, parts->user ? "*?/" : TIME_FIELD_BYTES))
        return report_error(
            line->report, line_place(line, rest),
            "a crontab has five time fields; for seconds or years, use a YAML file");
    if (parts->schedule.len <= (size_t)fields[FIELD_SCHEDULE].high)
        drop_week_numbers(line, parts);
    return line_add(line, FIELD_SCHEDULE, parts->schedule.data, parts->start);
}

/* Does the command start with the rest of a time field, as in "2 - 5" or "1 ,3"? */
static bool continues_schedule(const char *at)
{
    return *at == ',' || (*at == '-' && (!at[1] || isblank((unsigned char)at[1]) ||
                                         isdigit((unsigned char)at[1])));
}

static bool add_user(struct crontab_line *line, const struct crontab_parts *parts)
{
    if (!parts->user) {
        if (text_starts_with(parts->user_at, "root") && isblank((unsigned char)parts->user_at[4]))
            report_trap(line->report, line_place(line, parts->user_at),
                        "only a system crontab has a user field, so \"root\" is the command");
        return true;
    }
    struct file_position place = line_place(line, parts->user_at);
    if (continues_schedule(parts->user))
        return report_error(line->report, place, SPLIT_FIELD);
    if (!*parts->command_at || strpbrk(parts->user, "/=") || strchr("$({", *parts->user))
        return report_error(line->report, place,
                            "a system crontab needs a user, such as root, and then a command");
    if (text_is_among(never_users, parts->user, strlen(parts->user)))
        return report_error(line->report, place, NO_USER, parts->user);
    if (line->options->is_program_not_user && line->options->is_program_not_user(parts->user))
        report_warning(line->report, place, NO_USER, parts->user);
    return line_add(line, FIELD_USER, parts->user, parts->user_at);
}

/* Is the % in the middle of something: date +%F, a URL's %20, or an open quote or bracket? */
static bool is_stray_percent(const struct crontab_parts *parts)
{
    const char *command = buf_str(&parts->command);
    size_t quotes = 0, apostrophes = 0, ticks = 0, opened = 0, closed = 0;

    for (const char *at = command; *at; at++) {
        quotes += *at == '"';
        apostrophes += *at == '\'';
        ticks += *at == '`';
        opened += *at == '(' || *at == '{';
        closed += *at == ')' || *at == '}';
    }
    return (quotes | apostrophes | ticks) % 2 || opened > closed || strstr(command, " +") ||
           strstr(command, "printf") || strstr(command, "://") ||
           (parts->command.len && isdigit((unsigned char)parts->percent[-1]));
}

static bool add_command(struct crontab_line *line, const struct crontab_parts *parts)
{
    if (*parts->command_at == '-' || *parts->command_at == ',')
        report_trap(line->report, line_place(line, parts->command_at),
                    continues_schedule(parts->command_at)
                        ? SPLIT_FIELD
                        : "the command starts with -, so it cannot run; the flags are -n, -q and "
                          "-s, and a time field has no blanks");
    if (parts->percent && is_stray_percent(parts))
        report_warning(line->report, line_place(line, parts->percent),
                       "the command ends at this %%, and the rest is its input; write \\%% for a "
                       "percent sign");
    if (parts->backslashes)
        report_warning(line->report, line_place(line, parts->backslashes),
                       "\\\\ becomes one backslash; to keep both, write four");
    return line_add_command(line, buf_str(&parts->command), parts->command_at) &&
           (!parts->input.len || line_add(line, FIELD_STDIN, parts->input.data, parts->percent));
}

/* Would the schedule have other slots in a zone that is some hours away? */
static bool depends_on_zone(const char *schedule)
{
    if (*schedule == '@')
        return !strcasestr("@hourly @reboot @manual", schedule) &&
               strncasecmp(schedule, "@every", 6) != 0;
    const char *hour = skip_word(schedule);
    return hour[strspn(hour, "* ")];
}

static bool offsets_differ(const struct zone *a, const struct zone *b, struct wall now)
{
    struct wall later = wall_add(now, HALF_YEAR_MS);

    return zone_offset(a, now) != zone_offset(b, now) ||
           zone_offset(a, later) != zone_offset(b, later);
}

/* Each TZ is reported once, at the first job for which it looks as if it set the zone. */
static void check_zone(struct crontab_line *line, const struct crontab_parts *parts)
{
    struct cron_variables *variables = line->variables;
    struct zones *zones = line->options->zones;
    struct error ignored;

    if (!variables->unchecked_zone || variables->keys[FIELD_TIMEZONE] || !line->report->warnings ||
        !depends_on_zone(parts->schedule.data))
        return;
    const struct zone *zone = zones_get(zones, variables->unchecked_zone, &ignored);
    if (*variables->unchecked_zone &&
        (!zone || offsets_differ(zone, zones_get(zones, NULL, &ignored), line->options->now)))
        report_trap(line->report, line->place,
                    "TZ only reaches the command, and this schedule is in the host's zone; set "
                    "CRON_TZ to the zone that the schedule is meant in");
    free(variables->unchecked_zone);
    variables->unchecked_zone = NULL;
}

bool crontab_read_line(struct crontab_line *line)
{
    struct crontab_parts parts = {0};

    split(&parts, line);
    name_line(line, &parts);
    bool ok = add_schedule(line, &parts) && add_user(line, &parts) && add_command(line, &parts);
    if (ok) {
        check_zone(line, &parts);
        draft_put(&line->draft, FIELD_OVERLAP, parts.single ? "skip" : "allow");
        if (parts.quiet)
            draft_put(&line->draft, FIELD_QUIET, "true");
        line_add_context(line, parts.user, parts.mail_failures_only ? "failed_output" : "output");
    }
    buf_destroy(&parts.schedule);
    buf_destroy(&parts.command);
    buf_destroy(&parts.input);
    free(parts.user);
    return ok;
}
