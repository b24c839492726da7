#include "cluster/login.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/limiter.h"
#include "sys/file.h"

#define TOKEN_FILE_MAX_BYTES (16 * KIB)

/* The file is one line: a tag and then the token. The tag stands for the settings, so that a token
 * is never sent to another etcd or used for another user. */
static char *tag_of(const json_t *settings)
{
    static const char *const keys[] = {"id", "user", "password"};
    const json_t *urls = json_object_get(settings, "etcd");
    uint64_t hash = 0;

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        hash = hash_text(hash, json_text_at(settings, keys[i]));
    for (size_t i = 0; i < json_array_size(urls); i++)
        hash = hash_text(hash, json_string_value(json_array_get(urls, i)));
    return mem_printf("%016" PRIx64 " ", hash);
}

/* NULL unless the file has a token for this tag, other than `refused`. */
static char *read_token(int fd, const char *tag, const char *refused)
{
    char line[TOKEN_FILE_MAX_BYTES] = "";
    char *end = pread(fd, line, sizeof(line) - 1, 0) > 0 ? strchr(line, '\n') : NULL;

    if (!end || !text_starts_with(line, tag))
        return NULL;
    *end = '\0';
    const char *token = line + strlen(tag);
    return refused && strcmp(token, refused) == 0 ? NULL : mem_strdup(token);
}

static void write_token(int fd, const char *tag, const char *token)
{
    char *line = mem_printf("%s%s\n", tag, token);

    file_write_fd(fd, line, strlen(line));
    free(line);
}

static char *log_in(struct gateway *gateway, const json_t *settings)
{
    json_t *request = json_pack("{ssss}", "name", json_text_at(settings, "user"), "password",
                                json_text_at(settings, "password"));
    json_t *reply = gateway_call(gateway, "/v3/auth/authenticate", request, NULL);
    bool ok = reply || strstr(gateway->failure.text, "authentication is not enabled");
    char *token = ok ? mem_strdup(json_text_at(reply, "token")) : NULL;

    json_decref(request);
    json_decref(reply);
    return token;
}

bool login_renew(struct gateway *gateway, const json_t *settings, char **token)
{
    int fd =
        open(json_text_at(settings, "token_file"), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    bool is_locked = fd >= 0 && limiter_await_byte(fd, 0, GATEWAY_PATIENCE_MS / SECOND_MS);
    char *tag = tag_of(settings), *fresh = read_token(fd, tag, *token);

    if (!fresh && (fresh = log_in(gateway, settings)) && is_locked)
        write_token(fd, tag, fresh);
    file_close(&fd);
    free(tag);
    free(*token);
    *token = fresh;
    return fresh != NULL;
}
