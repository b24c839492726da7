#include "config/crontab/reader.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/crontab/anacrontab.h"
#include "config/crontab/entry.h"
#include "config/crontab/naming.h"

struct crontab_reader {
    struct job_set *set;
    bool is_anacron;
    const char *at, *end;
    uint32_t lines_read;
    struct buf text; /* of the current line, or of several that are continued */
    struct cron_variables variables;
    struct crontab_line line;

    struct buf comment;
    bool comment_ended; /* an empty comment line came, so more text starts a new comment */
    uint32_t *copies;   /* for each job, how many later lines got the same name */
    size_t copies_count;
    bool warned_of_bad_line;
};

struct crontab_reader *crontab_reader_new(struct job_set *set, const char *content, size_t size)
{
    struct crontab_reader *reader = mem_zalloc(sizeof(*reader));

    reader->set = set;
    reader->is_anacron = set->options->format == FORMAT_ANACRONTAB;
    reader->at = size ? content : "";
    reader->end = reader->at + size;
    reader->at += text_bom_size(content, size);
    cron_variables_init(&reader->variables, set->options->format, &set->report);
    reader->line = (struct crontab_line){
        .options = set->options, .report = &set->report, .variables = &reader->variables};
    return reader;
}

void crontab_reader_free(struct crontab_reader *reader)
{
    if (!reader)
        return;
    cron_variables_destroy(&reader->variables);
    draft_destroy(&reader->line.draft);
    buf_destroy(&reader->line.name);
    buf_destroy(&reader->line.label);
    buf_destroy(&reader->text);
    buf_destroy(&reader->comment);
    free(reader->copies);
    free(reader);
}

/* Append the next line to `text`, or enough of it to show that it is too long. True if a
 * backslash continues the line. */
static bool take_line(struct crontab_reader *reader)
{
    const char *start = reader->at, *newline = memchr(start, '\n', (size_t)(reader->end - start));
    const char *end = newline ? newline : reader->end;

    reader->at = end + (newline != NULL);
    reader->lines_read++;
    while (end > start && end[-1] == '\r')
        end--;
    bool continued = reader->is_anacron && end > start && end[-1] == '\\';
    buf_add(&reader->text, start,
            MIN((size_t)(end - start) - continued, CRONTAB_MAX_LINE_BYTES + 1 - reader->text.len));
    return continued && reader->at < reader->end;
}

/* Could this comment describe a job? A commented-out job and the usual column heading do not. */
static bool is_prose(const char *text)
{
    return !strchr("*@!", text[0]) && !strstr(text, "* *") && !strstr(text, "*\t*") &&
           !strstr(text, "dom mon") && !strcasestr(text, "job-identifier");
}

static void read_comment(struct crontab_reader *reader, const char *text)
{
    struct buf *comment = &reader->comment;
    bool has_words = false;

    text += strspn(text, "# \t");
    size_t len = strlen(text);
    while (len > 0 && isblank((unsigned char)text[len - 1]))
        len--;
    for (size_t i = 0; i < len; i++)
        has_words |= !isascii((unsigned char)text[i]) || isalnum((unsigned char)text[i]);
    if (has_words && (reader->comment_ended || !is_prose(text)))
        buf_clear(comment);
    reader->comment_ended = !has_words;
    if (has_words && is_prose(text) && comment->len + len < (size_t)fields[FIELD_DESCRIPTION].high)
        buf_printf(comment, "%s%.*s", comment->len ? " " : "", (int)len, text);
}

static void make_name_unique(struct crontab_reader *reader, struct buf *name)
{
    const struct file_job *first = job_set_find(reader->set, name->data);
    size_t len = name->len;

    for (bool taken = first; taken; taken = job_set_find(reader->set, name->data)) {
        buf_set_len(name, len);
        buf_printf(name, "-%" PRIu32, ++reader->copies[first - reader->set->file->jobs] + 1);
    }
    *ARRAY_PUSH(reader->copies, reader->copies_count) = 0;
}

static size_t read_job(struct crontab_reader *reader)
{
    struct crontab_line *line = &reader->line;

    buf_clear(&line->name);
    draft_clear(&line->draft);
    bool ok = reader->is_anacron ? anacrontab_read_line(line) : crontab_read_line(line);
    if (reader->comment.len)
        draft_put(&line->draft, FIELD_DESCRIPTION, reader->comment.data);
    make_name_unique(reader, &line->name);

    const char *def = draft_def(&line->draft);
    ok = ok && job_set_check(reader->set, line->name.data, def, NULL, line->place, false);
    job_set_add(reader->set, line->name.data, ok ? def : "", line->place.line, !ok);
    struct file_job *job = line->label.len ? job_set_find(reader->set, line->name.data) : NULL;
    if (job)
        job->is_labelled = true;
    return line->draft.def.len;
}

static bool check_bytes(const struct crontab_reader *reader)
{
    const struct crontab_line *line = &reader->line;

    if (reader->text.len > CRONTAB_MAX_LINE_BYTES)
        return report_error(line->report, line->place, "the line exceeds the maximum of %s",
                            size_rough(CRONTAB_MAX_LINE_BYTES).text);
    if (strlen(reader->text.data) != reader->text.len)
        return report_error(line->report, line->place,
                            "the line holds a NUL byte; if the file is UTF-16, save it as UTF-8");
    return true;
}

static void warn_of_debian(struct crontab_reader *reader, bool is_bad)
{
    const struct crontab_line *line = &reader->line;
    struct file_position place = {line->place.line, 0};

    if (reader->at == reader->end && reader->end[-1] != '\n')
        report_warning(line->report, place,
                       "there is no final newline; Debian's cron ignores such a file, so its jobs "
                       "may never have run before");
    if (is_bad && !reader->warned_of_bad_line)
        report_warning(line->report, place,
                       "Debian's cron ignores a whole file that has a bad line, so the other jobs "
                       "may never have run before");
    reader->warned_of_bad_line |= is_bad;
}

static size_t read_line(struct crontab_reader *reader)
{
    struct crontab_line *line = &reader->line;
    size_t errors = line->report->problems->errors, cost = 0;
    bool lone_return = memchr(reader->text.data, '\r', reader->text.len);

    /* If every line ends in a lone CR, the file is one line, and a leading comment would hide
     * every job. */
    if (lone_return && line->place.line == 1 && reader->at == reader->end) {
        report_add(line->report, true, line->place,
                   "the lines end in a lone carriage return; save the file with LF or CRLF");
        return 0;
    }
    if (line->text[0] == '#') {
        buf_clear(&line->label);
        naming_add_label(&line->label, line->text);
        if (line->options->comments)
            read_comment(reader, line->text);
        return 0;
    }
    if (line->text < reader->text.data + reader->text.len) {
        if (check_bytes(reader) &&
            !cron_variables_read(&reader->variables, line->text, line->place))
            cost = read_job(reader);
        if (!reader->is_anacron && !line->options->in_container)
            warn_of_debian(reader, line->report->problems->errors > errors && !reader->set->full);
    }
    buf_clear(&reader->comment);
    buf_clear(&line->label);
    return cost;
}

size_t crontab_reader_work(struct crontab_reader *reader)
{
    const char *start = reader->at;
    uint32_t number = reader->lines_read + 1;

    if (start == reader->end)
        return 0;
    buf_clear(&reader->text);
    buf_reserve(&reader->text, 0);
    while (take_line(reader))
        continue;

    size_t indent = strspn(reader->text.data, " \t");
    reader->line.text = reader->text.data + indent;
    reader->line.place = (struct file_position){number, (uint32_t)indent + 1};
    return STEP_PIECE_BYTES + (size_t)(reader->at - start) + read_line(reader);
}
