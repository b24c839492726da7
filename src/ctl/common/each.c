#include "ctl/common/each.h"

#include "base/text.h"
#include "ctl/common/inputs.h"

#define EACH_MAX_BYTES (16 * MIB)

/* A request is sent once it has this much, and so stays far below the protocol's limits. */
#define REQUEST_BYTES (64 * KIB)

/* Take the next line off `*rest`, without its indentation and its CR. NULL at the end. */
static char *take_line(char **rest)
{
    char *line = strsep(rest, "\n");

    if (!line)
        return NULL;
    line += strspn(line, " \t");
    size_t size = strlen(line);
    line[size - (size > 0 && line[size - 1] == '\r')] = '\0';
    return line;
}

static bool stage(struct ctl *ctl, struct ctl_request *query)
{
    bool ok = client_ask(&ctl->client, query);

    *query = query_start(COMMAND_AT_STAGE);
    return ok;
}

static bool stage_lines(struct ctl *ctl, const char *name, char *rest)
{
    struct ctl_request query = query_start(COMMAND_AT_STAGE);
    size_t count = 0, number = 0, held = 0;
    bool ok = true;
    int64_t unused;

    for (const char *line; ok && (line = take_line(&rest));) {
        number++;
        if (strchr(line, '\r')) {
            ok = error_set(&ctl->err,
                           "%s:%zu: the line has a lone carriage return; save the file with LF or "
                           "CRLF",
                           name, number);
            break;
        }
        if (!*line || *line == '#')
            continue;
        ok = field_parse(FIELD_COMMAND, line, &unused, &ctl->err) ||
             error_set(&ctl->err, "%s:%zu: %s", name, number, ctl->err.text);
        query_add(&query, line);
        count++;
        held++;
        if (ok && query.words.buf.len >= REQUEST_BYTES) {
            ok = stage(ctl, &query);
            held = 0;
        }
    }
    ok = ok && (count > 0 || error_set(&ctl->err, "%s has no commands", name)) &&
         (held == 0 || stage(ctl, &query));
    buf_destroy(&query.words.buf);
    return ok;
}

const struct reply *each_submit(struct ctl *ctl, const char *path, const char *def)
{
    struct buf text = {0};
    bool ok = inputs_read(path, EACH_MAX_BYTES, &text, &ctl->err) &&
              (strlen(buf_str(&text)) == text.len ||
               error_set(&ctl->err, "%s holds a NUL byte; it must be text, with a command a line",
                         inputs_name(path))) &&
              stage_lines(ctl, inputs_name(path),
                          text.data ? text.data + text_bom_size(text.data, text.len) : NULL);

    buf_destroy(&text);
    if (!ok)
        return NULL;
    struct ctl_request query = query_start(COMMAND_AT_COMMIT);
    query_add(&query, "");
    query_add_definition(&query, def);
    return client_ask(&ctl->client, &query);
}
