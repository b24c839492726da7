#include "config/crontab/reader.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/crontab/anacrontab.h"
#include "config/crontab/entry.h"

struct table {
    struct roster *roster;
    bool is_anacron;
    const char *at, *end;
    uint32_t lines_read;
    struct buf text; /* of the current line, or of several that are continued */
    struct variables variables;
    struct table_line line;

    struct buf comment;
    bool comment_ended; /* by an empty comment line: more text starts a new one */
    uint32_t *copies;   /* for each job, how many more have wanted its name */
    size_t copies_count;
    bool warned_of_bad_line;
};

struct table *table_new(struct roster *roster, const char *content, size_t size)
{
    struct table *table = mem_zalloc(sizeof(*table));

    table->roster = roster;
    table->is_anacron = roster->options->format == FORMAT_ANACRONTAB;
    table->at = size ? content : "";
    table->end = table->at + size;
    table->at += text_bom_size(content, size);
    variables_init(&table->variables, roster->options->format, &roster->report);
    table->line = (struct table_line){
        .options = roster->options, .report = &roster->report, .variables = &table->variables};
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    variables_destroy(&table->variables);
    draft_destroy(&table->line.draft);
    buf_destroy(&table->line.name);
    buf_destroy(&table->text);
    buf_destroy(&table->comment);
    free(table->copies);
    free(table);
}

/* Append a line to the text, or enough of it to tell that it is too long. True if it goes on. */
static bool take_line(struct table *table)
{
    const char *start = table->at, *newline = memchr(start, '\n', (size_t)(table->end - start));
    const char *end = newline ? newline : table->end;

    table->at = end + (newline != NULL);
    table->lines_read++;
    while (end > start && end[-1] == '\r')
        end--;
    bool continued = table->is_anacron && end > start && end[-1] == '\\';
    buf_add(&table->text, start,
            MIN((size_t)(end - start) - continued, TABLE_MAX_LINE_BYTES + 1 - table->text.len));
    return continued && table->at < table->end;
}

/* A job that is commented out, or the usual heading of the columns, describes nothing. */
static bool is_prose(const char *text)
{
    return !strchr("*@!", text[0]) && !strstr(text, "* *") && !strstr(text, "*\t*") &&
           !strstr(text, "dom mon") && !strcasestr(text, "job-identifier");
}

static void read_comment(struct table *table, const char *text)
{
    struct buf *comment = &table->comment;
    bool has_words = false;

    text += strspn(text, "# \t");
    size_t len = strlen(text);
    while (len > 0 && isblank((unsigned char)text[len - 1]))
        len--;
    for (size_t i = 0; i < len; i++)
        has_words |= !isascii((unsigned char)text[i]) || isalnum((unsigned char)text[i]);
    if (has_words && (table->comment_ended || !is_prose(text)))
        buf_clear(comment);
    table->comment_ended = !has_words;
    if (has_words && is_prose(text) && comment->len + len < (size_t)fields[FIELD_DESCRIPTION].high)
        buf_printf(comment, "%s%.*s", comment->len ? " " : "", (int)len, text);
}

static void make_name_unique(struct table *table, struct buf *name)
{
    const struct file_job *first = roster_find(table->roster, name->data);
    size_t len = name->len;

    for (bool taken = first; taken; taken = roster_find(table->roster, name->data)) {
        buf_set_len(name, len);
        buf_printf(name, "-%" PRIu32, ++table->copies[first - table->roster->file->jobs] + 1);
    }
    *ARRAY_PUSH(table->copies, table->copies_count) = 0;
}

static size_t read_job(struct table *table)
{
    struct table_line *line = &table->line;

    buf_clear(&line->name);
    draft_clear(&line->draft);
    bool ok = table->is_anacron ? anacrontab_read_line(line) : crontab_read_line(line);
    if (table->comment.len)
        draft_put(&line->draft, FIELD_DESCRIPTION, table->comment.data);
    make_name_unique(table, &line->name);

    const char *def = draft_def(&line->draft);
    ok = ok && roster_check(table->roster, line->name.data, def, NULL, line->place, false);
    roster_add(table->roster, line->name.data, ok ? def : "", line->place.line, !ok);
    return line->draft.def.len;
}

static bool check_bytes(const struct table *table)
{
    const struct table_line *line = &table->line;

    if (table->text.len > TABLE_MAX_LINE_BYTES)
        return report_error(line->report, line->place, "the line is longer than the limit of %s",
                            size_rough(TABLE_MAX_LINE_BYTES).text);
    if (strlen(table->text.data) != table->text.len)
        return report_error(line->report, line->place,
                            "the line holds a NUL byte; if the file is UTF-16, save it as UTF-8");
    return true;
}

static void warn_of_debian(struct table *table, bool is_bad)
{
    const struct table_line *line = &table->line;
    struct place place = {line->place.line, 0};

    if (table->at == table->end && table->end[-1] != '\n')
        report_warning(line->report, place,
                       "there is no final newline; Debian's cron ignores such a file, so its jobs "
                       "may never have run before");
    if (is_bad && !table->warned_of_bad_line)
        report_warning(line->report, place,
                       "Debian's cron ignores a whole file that has a bad line, so the other jobs "
                       "may never have run before");
    table->warned_of_bad_line |= is_bad;
}

static size_t read_line(struct table *table)
{
    struct table_line *line = &table->line;
    size_t errors = line->report->problems->errors, cost = 0;
    bool lone_return = memchr(table->text.data, '\r', table->text.len);

    /* In a file whose lines end so, a first comment would hide every job. */
    if (lone_return && line->place.line == 1 && table->at == table->end) {
        report_add(line->report, true, line->place,
                   "the lines end in a lone carriage return; save the file with LF or CRLF");
        return 0;
    }
    if (line->text[0] == '#') {
        if (line->options->comments)
            read_comment(table, line->text);
        return 0;
    }
    if (line->text < table->text.data + table->text.len) {
        if (check_bytes(table) && !variables_read(&table->variables, line->text, line->place))
            cost = read_job(table);
        if (!table->is_anacron)
            warn_of_debian(table, line->report->problems->errors > errors && !table->roster->full);
    }
    buf_clear(&table->comment);
    return cost;
}

size_t table_work(struct table *table)
{
    const char *start = table->at;
    uint32_t number = table->lines_read + 1;

    if (start == table->end)
        return 0;
    buf_clear(&table->text);
    buf_reserve(&table->text, 0);
    while (take_line(table))
        continue;

    size_t indent = strspn(table->text.data, " \t");
    table->line.text = table->text.data + indent;
    table->line.place = (struct place){number, (uint32_t)indent + 1};
    return STEP_PIECE_BYTES + (size_t)(table->at - start) + read_line(table);
}
