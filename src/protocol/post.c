#include "protocol/post.h"

#include <fnmatch.h>

#include "base/mem.h"
#include "base/text.h"

#define OPTION_PREFIX "--"

const char *const post_format_names[] = {
    [POST_JSON] = "json",   [POST_SLACK] = "slack", [POST_DISCORD] = "discord",
    [POST_TEAMS] = "teams", [POST_NTFY] = "ntfy",   NULL,
};

const char *const post_option_names[POST_OPTIONS] = {
    [POST_FORMAT] = "format",   [POST_HEADERS] = "headers",   [POST_PROXY] = "proxy",
    [POST_CA_FILE] = "ca_file", [POST_ENV_FILE] = "env_file", [POST_PATH] = "path",
    [POST_QUERY] = "query",     [POST_USER] = "user",
};

/* The first that matches counts. A * does not match a slash, and more path may follow. */
static const struct {
    const char *pattern;
    enum post_format format;
} known_urls[] = {
    {"https://hooks.slack.com/services/*", POST_SLACK},
    {"https://discord.com/api/webhooks/*/*/slack*", POST_SLACK},
    {"https://discord.com/api/webhooks/*", POST_DISCORD},
    {"https://discordapp.com/api/webhooks/*", POST_DISCORD},
    {"https://*.webhook.office.com/*", POST_TEAMS},
    {"https://ntfy.sh/?*", POST_NTFY},
};

enum post_format post_format_named(const char *name)
{
    enum post_format format = 0;

    while (format < POST_FORMATS && strcmp(name, post_format_names[format]) != 0)
        format++;
    return format;
}

enum post_format post_format_of_url(const char *url)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_urls); i++) {
        if (fnmatch(known_urls[i].pattern, url, FNM_PATHNAME | FNM_LEADING_DIR | FNM_CASEFOLD) == 0)
            return known_urls[i].format;
    }
    return POST_JSON;
}

void post_add_option(struct buf *out, enum post_option option, const char *value)
{
    if (value)
        buf_printf(out, OPTION_PREFIX "%s %s\n", post_option_names[option], value);
}

static size_t printable_size(const char *text)
{
    size_t size = 0;

    while ((unsigned char)text[size] >= ' ')
        size++;
    return size;
}

/* Cut the line at `*at` out of `input`; NULL if it has no end or holds a control character. */
static const char *take_line(struct buf *input, size_t *at)
{
    char *line = input->data + *at, *end = line + printable_size(line);
    size_t end_size = end[0] == '\n' ? 1 : end[0] == '\r' && end[1] == '\n' ? 2 : 0;

    if (end_size == 0)
        return NULL;
    *end = '\0';
    *at += (size_t)(end - line) + end_size;
    return line;
}

static bool take_option(struct post *post, const char *line)
{
    size_t size = strcspn(line, " ");

    for (enum post_option option = 0; line[size] && option < POST_OPTIONS; option++) {
        if (!text_is_among((const char *[]){post_option_names[option], NULL}, line, size))
            continue;
        if (option != POST_HEADERS)
            post->options[option] = line + size + 1;
        else if (post->header_count < POST_HEADERS_MAX)
            post->headers[post->header_count++] = line + size + 1;
        else
            return false;
        return true;
    }
    return false;
}

bool post_parse(struct buf *input, struct post *post, struct error *err)
{
    size_t at = 0;

    *post = (struct post){.url = input->len ? take_line(input, &at) : NULL};
    while (post->url && (post->type = take_line(input, &at)) &&
           text_starts_with(post->type, OPTION_PREFIX)) {
        if (!take_option(post, post->type + strlen(OPTION_PREFIX)))
            return error_set(err, "stdin has an unknown option; restart aecrond after an upgrade");
    }
    if (!post->type)
        return error_set(err, "stdin must hold a URL line, a content type line and the body");
    post->body = input->data + at;
    post->body_size = input->len - at;
    return true;
}

const char *post_find_variable(const char *text)
{
    for (; (text = strstr(text, "${")); text++) {
        size_t size = text_variable_size(text + 2);
        if (size > 0 && text[2 + size] == '}')
            break;
    }
    return text;
}

static const char *value_of(const char *name, size_t size, char *const *pairs, size_t count)
{
    while (count-- > 0) {
        if (strncmp(pairs[count], name, size) == 0 && pairs[count][size] == '=')
            return pairs[count] + size + 1;
    }
    return NULL;
}

bool post_fill(struct buf *out, const char *text, char *const *pairs, size_t count,
               struct error *err)
{
    for (const char *variable; (variable = post_find_variable(text));) {
        const char *name = variable + 2;
        size_t size = text_variable_size(name);
        const char *value = value_of(name, size, pairs, count);
        if (!value || !*value)
            return error_set(err, "the notifier's env_file does not set %.*s", (int)size, name);
        if (value[printable_size(value)])
            return error_set(err, "%.*s in the notifier's env_file holds a control character",
                             (int)size, name);
        buf_add(out, text, (size_t)(variable - text));
        buf_add_str(out, value);
        text = name + size + 1;
    }
    buf_add_str(out, text);
    return true;
}

static bool has_parameter(const char *query, const char *parameter)
{
    for (; *query == '?' || *query == '&'; query += strcspn(query, "&#")) {
        if (strncmp(++query, parameter, strcspn(parameter, "=") + 1) == 0)
            return true;
    }
    return false;
}

void post_extend_url(struct buf *out, const char *url, const char *path, const char *parameter)
{
    const char *query = url + strcspn(url, "?#");
    int kept = (int)(query - url) - (path && query > url && query[-1] == '/');

    buf_printf(out, "%.*s%s%.*s", kept, url, path ? path : "", (int)strcspn(query, "#"), query);
    if (parameter && !has_parameter(query, parameter))
        buf_printf(out, "%c%s", *query == '?' ? '&' : '?', parameter);
}
