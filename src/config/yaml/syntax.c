#include "config/yaml/syntax.h"

#include <ctype.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"

#define LINE_SEEN_MAX 4096
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* The line of the error, read as "KEY: VALUE" or "- VALUE". */
struct error_line {
    char *text;
    const char *start; /* after the indentation */
    const char *value; /* or NULL */
    bool in_env;
    size_t mark; /* the error's offset in `text` */
};

static void line_read(struct error_line *line, struct yamltext *source, struct file_position place)
{
    size_t start = yamltext_offset(source, (struct file_position){place.line, 1});

    *line = (struct error_line){
        .text = mem_copy(source->text + start, MIN(source->size - start, LINE_SEEN_MAX)),
        .mark = yamltext_offset(source, place) - start};
    size_t len = strcspn(line->text, "\r\n");
    while (len > 0 && line->text[len - 1] == ' ')
        len--;
    line->text[len] = '\0';
    line->start = line->text + strspn(line->text, " \t");

    const char *colon = line->start + strspn(line->start, KEY_CHARACTERS);
    if (text_starts_with(line->start, "- "))
        line->value = line->start + 2;
    else if (colon > line->start && colon[0] == ':' && isblank((unsigned char)colon[1]))
        line->value = colon + 2;
    if (line->value)
        line->value += strspn(line->value, " \t");
}

static bool is_schedule(const char *value)
{
    return strstr(value, " * ") || text_ends_with(value, " *") || text_starts_with(value, "@daily");
}

/* Was the value meant as a [] or {} collection, and not as a command such as `[ -f x ] && y`? */
static bool is_flow(const char *value)
{
    return (value[0] == '[' || value[0] == '{') && value[1] != ' ' && value[1] != '[';
}

static void advise_quotes(struct buf *advice, const struct error_line *line)
{
    const char *value = line->value;
    bool may_show =
        !line->in_env && (text_starts_with(line->start, "schedule:") ||
                          text_starts_with(line->start, "command:") || is_schedule(value));

    if (is_flow(value) || (value[0] == '{' && !text_starts_with(line->start, "command:")))
        buf_add_str(advice,
                    "inside [] and {}, put quotes around each value that starts with * or @ "
                    "or holds one of ,:[]{}, and close each bracket");
    else if (!may_show || strlen(value) > 200)
        buf_add_str(advice, "put quotes around the whole value");
    else if (!strpbrk(value, "\"\\"))
        buf_printf(advice, "put quotes around \"%s\"", value);
    else if (!strchr(value, '\''))
        buf_printf(advice, "put single quotes around the whole value: '%s'", value);
    else
        buf_add_str(advice, "write | after the key, and the value indented on the next line");
}

static void advise(struct buf *advice, const struct error_line *line, const char *problem)
{
    const char *marked = line->text + MIN(line->mark, strlen(line->text));

    if (memchr(line->text, '\t', (size_t)(line->start - line->text)) || *marked == '\t')
        buf_add_str(advice, "YAML is indented with spaces; replace the tab");
    else if (strstr(line->text, NO_BREAK_SPACE))
        buf_add_str(advice, REPORT_NO_BREAK_SPACE);
    else if (text_starts_with(line->start, "```"))
        buf_add_str(advice, "remove the lines of backticks, which are Markdown");
    else if (strstr(problem, "escape") || strstr(problem, "hexdecimal"))
        buf_add_str(advice,
                    "inside double quotes write \\\\ for a backslash, or use single quotes");
    else if (line->value && marked >= line->value)
        advise_quotes(advice, line);
    else if (!line->value && is_schedule(line->start))
        buf_add_str(advice, "this looks like a crontab, which aectl import turns into YAML");
    else if (strstr(problem, "expected ':'"))
        buf_add_str(advice, "a key needs a colon and a space after it");
    else
        buf_add_str(advice, "check that this line is indented like its neighbours, and that the "
                            "line above has its colon and closes its quotes");
}

static void explain_bytes(const char *problem, size_t offset, const struct yamltext *source,
                          const struct report *report)
{
    report_add(report, true, yamltext_place(source, offset), "%s; %s", problem,
               strstr(problem, "control") ? "remove it, or write it as \"\\xNN\" in quotes"
                                          : "save the file as UTF-8");
}

void syntax_explain(const yaml_parser_t *parser, struct yamltext *source, bool in_env,
                    const struct report *report)
{
    const char *problem = parser->problem ? parser->problem : "out of memory";
    const char *context = parser->context ? parser->context : "";
    bool unclosed_quote = strstr(context, "quoted scalar") && strstr(problem, "unexpected");
    bool unclosed_bracket =
        strstr(context, "flow") && parser->context_mark.line != parser->problem_mark.line;
    /* libyaml notices these errors long after their cause, whose position is in context_mark. */
    bool earlier = unclosed_quote || unclosed_bracket || strstr(context, "simple key");
    struct file_position place =
        syntax_place(earlier ? parser->context_mark : parser->problem_mark);
    struct buf advice = {0};
    struct error_line line;

    if (parser->error == YAML_READER_ERROR) {
        explain_bytes(problem, parser->problem_offset, source, report);
    } else if (unclosed_quote) {
        report_add(report, true, place, "this quote is never closed");
    } else {
        line_read(&line, source, place);
        line.in_env = in_env;
        advise(&advice, &line, problem);
        report_add(report, true, place, "not valid YAML (%s); %s", problem, advice.data);
        buf_destroy(&advice);
        free(line.text);
    }
}
