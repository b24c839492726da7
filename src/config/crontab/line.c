#include "config/crontab/line.h"

#include <ctype.h>

#include "base/mem.h"

char *line_take_word(const char **at)
{
    size_t len = strcspn(*at, " \t");
    char *word = mem_copy(*at, len);

    *at += len + strspn(*at + len, " \t");
    return word;
}

struct file_position line_place(const struct crontab_line *line, const char *at)
{
    return (struct file_position){line->place.line,
                                  line->place.column + (uint32_t)(at - line->text)};
}

bool line_add(struct crontab_line *line, enum field_id id, const char *value, const char *at)
{
    struct error err;

    return draft_add(&line->draft, id, value, &err) ||
           report_error(line->report, line_place(line, at), "%s", err.text);
}

bool line_add_command(struct crontab_line *line, const char *command, const char *at)
{
    size_t len = strlen(command);

    while (len > 0 && isblank((unsigned char)command[len - 1]) &&
           (len < 2 || command[len - 2] != '\\'))
        len--;
    if (len == 0)
        return report_error(line->report, line_place(line, at), "the line has no command");

    char *trimmed = mem_copy(command, len);
    bool ok = line_add(line, FIELD_COMMAND, trimmed, at);
    free(trimmed);
    return ok;
}

void line_add_context(struct crontab_line *line, const char *user, const char *when)
{
    if (!user && line->options->user) {
        user = line->options->user;
        draft_put(&line->draft, FIELD_USER, user);
    }
    cron_variables_apply(line->variables, &line->draft, user ? user : line->options->owner, when);
}
