#include "config/crontab/entry.h"

#include <ctype.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/crontab/naming.h"

#define CRON_FIELDS 5
#define PREFIX_MAX_CHARS 60

/* A line, cut into its parts. */
struct crontab_parts {
    bool quiet, mail_failures_only;
    const char *start; /* of the schedule */
    struct buf schedule;
    int missing_fields;
    const char *user_at, *command_at;
    char *user; /* in a system crontab */
    struct buf command, input;
    const char *percent;     /* the % that ended the command, or NULL */
    const char *backslashes; /* the first pair of backslashes, or NULL */
};

static const char *split_schedule(struct crontab_parts *parts, const char *at)
{
    int count = *at != '@' ? CRON_FIELDS : strncasecmp(at, "@every", 6) == 0 ? 2 : 1;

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
    parts->user_at = at = split_schedule(parts, parts->start);
    if (line->options->format == FORMAT_SYSTEM_CRONTAB)
        parts->user = line_take_word(&at);
    parts->mail_failures_only = text_starts_with(at, "-n") && isblank((unsigned char)at[2]);
    if (parts->mail_failures_only)
        free(line_take_word(&at));
    parts->command_at = at;
    split_command(parts, at);
}

static void name_line(struct crontab_line *line, const struct crontab_parts *parts)
{
    const char *path = line->options->path, *slash = strrchr(path, '/');
    const char *base = line->options->user ? "" : slash ? slash + 1 : path;

    naming_add_legal(&line->name, base, strlen(base), PREFIX_MAX_CHARS, "cron");
    buf_add_char(&line->name, '.');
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
                       "in a crontab the weekday N#K means every such weekday, as in Debian's "
                       "cron; for the Kth of the month, use a YAML file");
    }
}

static bool add_schedule(struct crontab_line *line, struct crontab_parts *parts)
{
    const char *rest = parts->user_at;
    size_t rest_len = strcspn(rest, " \t");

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
    if (parts->missing_fields)
        return report_error(line->report, line->place,
                            "the line is too short: a job has five time fields or a macro, %s",
                            parts->user ? "a user and a command" : "and a command");
    if ((*rest == '*' || *rest == '?' || isdigit((unsigned char)*rest)) && *parts->start != '@' &&
        strspn(rest, parts->user ? "*?/" : "*?/,-0123456789") >= rest_len)
        return report_error(
            line->report, line_place(line, rest),
            "a crontab has five time fields; for seconds or years, use a YAML file");
    if (parts->schedule.len <= (size_t)fields[FIELD_SCHEDULE].high)
        drop_week_numbers(line, parts);
    return line_add(line, FIELD_SCHEDULE, parts->schedule.data, parts->start);
}

static bool add_user(struct crontab_line *line, const struct crontab_parts *parts)
{
    if (!parts->user) {
        if (text_starts_with(parts->user_at, "root") && isblank((unsigned char)parts->user_at[4]))
            report_warning(line->report, line_place(line, parts->user_at),
                           "only a system crontab has a user field, so \"root\" is the command");
        return true;
    }
    if (!*parts->command_at || strpbrk(parts->user, "/="))
        return report_error(line->report, line_place(line, parts->user_at),
                            "a system crontab needs a user, such as root, and then a command");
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
    if (parts->percent && is_stray_percent(parts))
        report_warning(line->report, line_place(line, parts->percent),
                       "the command ends at this %%, and the rest is its input; write \\%% for a "
                       "percent sign");
    if (parts->backslashes)
        report_warning(line->report, line_place(line, parts->backslashes),
                       "\\\\ becomes one backslash, as in Debian's cron; cronie keeps both");
    return line_add_command(line, buf_str(&parts->command), parts->command_at) &&
           (!parts->input.len || line_add(line, FIELD_STDIN, parts->input.data, parts->percent));
}

bool crontab_read_line(struct crontab_line *line)
{
    struct crontab_parts parts = {0};

    split(&parts, line);
    name_line(line, &parts);
    bool ok = add_schedule(line, &parts) && add_user(line, &parts) && add_command(line, &parts);
    if (ok) {
        draft_put(&line->draft, FIELD_OVERLAP, "allow");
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
