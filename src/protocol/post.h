/* post.h - the request that the daemon gives aecron-notify on its standard input.
 *
 * It is a line with the URL, any number of lines "--OPTION VALUE", a line with the content type,
 * and the body. The URL, the headers and the proxy may hold ${NAME}. Only aecron-notify reads the
 * env_file that fills those in, so its values are never in the daemon or the database. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

#define POST_HEADERS_MAX 32

enum post_format {
    POST_JSON,
    POST_SLACK,
    POST_DISCORD,
    POST_TEAMS,
    POST_NTFY,
    POST_FORMATS,
};

/* Ended by NULL. */
extern const char *const post_format_names[];

/* POST_FORMATS if there is none of this name. */
enum post_format post_format_named(const char *name);

/* The format that the service at this URL needs; POST_JSON for a URL that is not known. */
enum post_format post_format_of_url(const char *url);

/* Those up to POST_PATH are keys of a notifier too. */
enum post_option {
    POST_FORMAT,
    POST_HEADERS, /* "Name: value"; the only one that may be repeated */
    POST_PROXY,
    POST_CA_FILE,
    POST_ENV_FILE,
    POST_PATH,  /* to append to the URL's path */
    POST_QUERY, /* NAME=VALUE, to add to the URL's query */
    POST_USER,  /* to become, once the files are read */
    POST_OPTIONS,
};

extern const char *const post_option_names[POST_OPTIONS];

/* Append an option's line, unless `value` is NULL. It must hold no control character. */
void post_add_option(struct buf *out, enum post_option option, const char *value);

struct post {
    const char *url, *type, *body;
    size_t body_size;
    const char *options[POST_OPTIONS]; /* NULL if absent */
    const char *headers[POST_HEADERS_MAX];
    size_t header_count;
};

/* `post` points into `input`, which is cut into lines. No message quotes the input. */
bool post_parse(struct buf *input, struct post *post, struct error *err);

/* The first ${NAME} in the text, or NULL. */
const char *post_find_variable(const char *text);

/* Append `text` with each ${NAME} replaced from the NAME=VALUE `pairs`, of which the last wins. */
bool post_fill(struct buf *out, const char *text, char *const *pairs, size_t count,
               struct error *err);

/* Append `url` with more path and a NAME=VALUE in its query; each may be NULL. A NAME that the
 * query has already is left as it is. */
void post_extend_url(struct buf *out, const char *url, const char *path, const char *parameter);
