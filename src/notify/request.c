#include "notify/request.h"

#include <grp.h>
#include <pwd.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/dotenv.h"
#include "sys/file.h"

#define CA_FILE_MAX_SIZE (4 * MIB)

struct notifier_variables {
    bool are_given;
    char **pairs;
    size_t count;
};

static void take_variable(void *context, struct dotenv_variable variable)
{
    struct notifier_variables *variables = context;

    *ARRAY_PUSH(variables->pairs, variables->count) = variable.pair;
}

static bool read_variables(struct notifier_variables *variables, const char *path,
                           struct error *err)
{
    struct buf file = {0};

    variables->are_given = path != NULL;
    bool ok = !path || ((file_read(path, DOTENV_MAX_SIZE, &file, err) ||
                         error_set(err, "env_file: %s", err->text)) &&
                        dotenv_load(&file, path, take_variable, variables, err));
    buf_destroy(&file);
    return ok;
}

static bool read_ca(struct buf *ca, const char *path, struct error *err)
{
    if (path && !file_read(path, CA_FILE_MAX_SIZE, ca, err))
        return error_set(err, "ca_file: %s", err->text);
    return !path || strstr(buf_str(ca), "-----BEGIN ") ||
           error_set(err, "ca_file: %s holds no certificate in PEM", path);
}

/* A change of user makes the process as dumpable as fs.suid_dumpable says. */
static bool become(const char *name, struct error *err)
{
    const struct passwd *user = name ? getpwnam(name) : NULL;

    if (!user)
        return !name || error_set(err, "there is no user \"%s\" to call a shared URL as", name);
    return (setgroups(0, NULL) == 0 && setresgid(user->pw_gid, user->pw_gid, user->pw_gid) == 0 &&
            setresuid(user->pw_uid, user->pw_uid, user->pw_uid) == 0 &&
            prctl(PR_SET_DUMPABLE, 0L) == 0) ||
           error_errno(err, "cannot become \"%s\"", name);
}

/* Without an env_file, a ${NAME} is ordinary text. */
static bool fill(struct buf *out, const char *text, const struct notifier_variables *variables,
                 struct error *err)
{
    if (variables->are_given)
        return post_fill(out, text, variables->pairs, variables->count, err);
    buf_add_str(out, text);
    return true;
}

/* `line` ends at an LF or a NUL. It is left out if there is a header of its name already. */
static void add_header(struct buf *headers, const char *line)
{
    for (const char *at = buf_str(headers); *at; at = strchr(at, '\n') + 1) {
        if (strncasecmp(at, line, strcspn(line, ":") + 1) == 0)
            return;
    }
    buf_printf(headers, "%.*s\n", (int)strcspn(line, "\n"), line);
}

static bool fill_headers(struct http_request *request, const struct post *post,
                         const struct notifier_variables *variables, struct error *err)
{
    struct buf line = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < post->header_count; i++) {
        buf_clear(&line);
        ok = fill(&line, post->headers[i], variables, err);
        add_header(&request->headers, buf_str(&line));
        buf_printf(&request->secrets, "%s ", strchrnul(buf_str(&line), ':'));
    }
    buf_destroy(&line);
    return ok;
}

/* Only an alert has a format; a ping is plain text. */
static bool compose(struct chat_message *message, const struct post *post, const char *url,
                    struct error *err)
{
    const char *name = post->options[POST_FORMAT];
    enum post_format format = name ? post_format_named(name) : post_format_of_url(url);

    if (format == POST_FORMATS)
        return error_set(err, "the format is unknown; restart aecrond after an upgrade");
    if (format != POST_JSON && strcmp(post->type, "application/json") == 0)
        return chat_compose(message, format, post->body, post->body_size, err);
    buf_add(&message->body, post->body, post->body_size);
    buf_printf(&message->headers, "Content-Type: %s\n", post->type);
    return true;
}

static bool address(struct http_request *request, const struct post *post, const char *url,
                    struct error *err)
{
    struct chat_message *message = &request->message;

    /* With redirects off, this check alone decides the protocol. */
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return error_set(err, "the URL must start with http:// or https://");
    if (!compose(message, post, url, err))
        return false;
    post_extend_url(&request->url, url, post->options[POST_PATH],
                    message->parameter ? message->parameter : post->options[POST_QUERY]);
    for (const char *at = buf_str(&message->headers); *at; at = strchr(at, '\n') + 1)
        add_header(&request->headers, at);
    /* Some servers never answer "Expect: 100-continue", which libcurl adds to a large body. */
    add_header(&request->headers, "Expect:");
    buf_printf(&request->secrets, "%s %s", request->url.data, buf_str(&request->proxy));
    return true;
}

bool request_prepare(struct http_request *request, const struct post *post, struct error *err)
{
    const char *proxy = post->options[POST_PROXY];
    struct notifier_variables variables = {0};
    struct buf url = {0};
    bool ok = read_variables(&variables, post->options[POST_ENV_FILE], err) &&
              read_ca(&request->ca, post->options[POST_CA_FILE], err) &&
              become(post->options[POST_USER], err) && fill(&url, post->url, &variables, err) &&
              (!proxy || fill(&request->proxy, proxy, &variables, err)) &&
              fill_headers(request, post, &variables, err) &&
              address(request, post, buf_str(&url), err);

    while (variables.count > 0)
        free(variables.pairs[--variables.count]);
    free(variables.pairs);
    buf_destroy(&url);
    return ok;
}

void request_destroy(struct http_request *request)
{
    buf_destroy(&request->url);
    buf_destroy(&request->proxy);
    buf_destroy(&request->ca);
    buf_destroy(&request->headers);
    buf_destroy(&request->secrets);
    chat_message_destroy(&request->message);
}
