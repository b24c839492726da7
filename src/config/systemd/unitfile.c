#include "config/systemd/unitfile.h"

#include "base/mem.h"
#include "base/text.h"

#define BLANKS " \t"

struct unit_parser {
    struct unitfile *unit;
    struct problems *problems;
    const char *path;
    uint32_t line; /* on which the present statement starts */
    enum unit_section section;
};

void unitfile_destroy(struct unitfile *unit)
{
    for (size_t i = 0; i < unit->count; i++) {
        free(unit->settings[i].key);
        free(unit->settings[i].value);
        free(unit->settings[i].path);
    }
    free(unit->settings);
    *unit = (struct unitfile){0};
}

static bool complain(const struct unit_parser *parser, bool is_error, const char *message)
{
    problems_add(parser->problems, is_error, parser->path, parser->line, 0, "%s", message);
    return !is_error;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t len = strlen(text); len > 0 && strchr(BLANKS, text[len - 1]);)
        text[--len] = '\0';
    return text;
}

static bool take_header(struct unit_parser *parser, const char *header)
{
    static const char *const headers[] = {
        [SECTION_UNIT] = "[Unit]", [SECTION_TIMER] = "[Timer]", [SECTION_INSTALL] = "[Install]"};

    parser->section = 0;
    while (parser->section < SECTION_OTHER && strcmp(header, headers[parser->section]) != 0)
        parser->section++;
    return text_ends_with(header, "]") ||
           complain(parser, true, "a section's name lacks its \"]\"");
}

static bool take_statement(struct unit_parser *parser, char *statement)
{
    struct unitfile *unit = parser->unit;
    char *key = trim(statement), *equals = strchr(key, '=');

    if (!*key)
        return true;
    if (*key == '[')
        return take_header(parser, key);
    if (!equals || equals == key)
        return complain(parser, false, "this line is not KEY=VALUE, and systemd ignores it too");
    if (unit->count == UNITFILE_MAX_SETTINGS)
        return complain(parser, true, "the unit has too many settings");
    *equals = '\0';
    *ARRAY_PUSH(unit->settings, unit->count) = (struct unit_setting){
        .section = parser->section,
        .key = mem_strdup(trim(key)),
        .value = mem_strdup(trim(equals + 1)),
        .path = mem_strdup(parser->path),
        .line = parser->line,
    };
    return true;
}

/* Is the line's last backslash one that no other escapes? */
static bool is_continued(const char *line, size_t len)
{
    size_t backslashes = 0;

    while (backslashes < len && line[len - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2;
}

static bool take_lines(struct unit_parser *parser, const char *at)
{
    struct buf statement = {0};
    bool ok = true;

    for (uint32_t number = 1; ok && *at; number++) {
        const char *line = at, *first = at + strspn(at, BLANKS);
        size_t len = strcspn(line, "\r\n");
        at += len + (text_starts_with(line + len, "\r\n") ? 2 : line[len] != '\0');
        /* A comment may stand between continued lines. */
        if (*first == '#' || *first == ';')
            continue;
        if (statement.len == 0)
            parser->line = number;
        buf_add(&statement, line, len);
        if (is_continued(line, len)) {
            statement.data[statement.len - 1] = ' ';
            continue;
        }
        ok = take_statement(parser, statement.data);
        buf_clear(&statement);
    }
    ok = ok && (statement.len == 0 || take_statement(parser, statement.data));
    buf_destroy(&statement);
    return ok;
}

bool unitfile_parse(struct unitfile *unit, const char *path, const char *content, size_t size,
                    struct problems *problems)
{
    struct unit_parser parser = {unit, problems, path, 0, SECTION_OTHER};

    if (memchr(content, '\0', size))
        return complain(&parser, true, "the file has a NUL byte; save it as UTF-8, not UTF-16");
    char *text = mem_copy(content, size);
    bool ok = take_lines(&parser, text + text_bom_size(text, size));
    free(text);
    return ok;
}
