#include "ctl/common/oneshot.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/file.h"

/* These variables describe the terminal, shell or run that submitted the job, so the job does
 * not inherit them. */
static const char *const left_out[] = {
    "BASH_VERSINFO", "DISPLAY",    "EUID",          "GROUPS",      "PPID",
    "SHELLOPTS",     "TERM",       "UID",           "_",           "AECRON_ATTEMPT",
    "AECRON_FENCE",  "AECRON_JOB", "AECRON_RUN_ID", "AECRON_SLOT", NULL,
};

static bool add_mail(const struct oneshot *oneshot, struct draft *draft, struct error *err)
{
    /* The empty value cancels an address in the settings' defaults. */
    if (oneshot->mail == ONESHOT_MAIL_NEVER)
        return draft_add(draft, FIELD_NOTIFY_MAIL, "", err);
    const struct passwd *caller = oneshot->mail_to ? NULL : getpwuid(geteuid());
    const char *to = caller ? caller->pw_name : oneshot->mail_to;
    if (!to && oneshot->mail == ONESHOT_MAIL_ALWAYS)
        return error_set(err, "uid %u has no name to send mail to", (unsigned)geteuid());
    return !to ||
           (draft_add(draft, FIELD_NOTIFY_MAIL, to, err) &&
            draft_add(draft, FIELD_NOTIFY_WHEN,
                      oneshot->mail == ONESHOT_MAIL_ALWAYS ? "output,success,failure" : "output",
                      err));
}

bool oneshot_describe(struct ctl *ctl, const struct oneshot *oneshot, struct draft *draft)
{
    if (!draft_add(draft, FIELD_QUEUE, (char[]){oneshot->queue, '\0'}, &ctl->err))
        return false;
    draft_put(draft, FIELD_AT, zone_rfc3339(ctl_zone(ctl), oneshot->at).text);
    if (oneshot->queue != 'a') {
        char nice[16];
        snprintf(nice, sizeof(nice), "%d", MIN(2 * (tolower(oneshot->queue) - 'a' + 1), 19));
        draft_put(draft, FIELD_NICE, nice);
    }
    if (oneshot->queue == 'b' || isupper(oneshot->queue)) {
        draft_put(draft, FIELD_REQUIRE_MAX_LOAD, "1.5");
        draft_put(draft, FIELD_REQUIRE_WAIT, "3650d");
        draft_put(draft, FIELD_LOCK, "batch");
    }
    return add_mail(oneshot, draft, &ctl->err);
}

/* at(1) passes variables through a script, which can only have those with plain names. */
static bool is_passed_on(const char *pair)
{
    size_t size = text_variable_size(pair);

    return size > 0 && pair[size] == '=' && !text_is_among(left_out, pair, size);
}

bool oneshot_capture(struct draft *draft, struct error *err)
{
    char *directory = getcwd(NULL, 0), octal[8];
    mode_t mask = umask(0);

    umask(mask);
    if (!directory)
        return error_errno(err, "cannot get the current directory");
    bool ok = draft_add(draft, FIELD_WORKDIR, directory, err);
    free(directory);
    snprintf(octal, sizeof(octal), "%03o", (unsigned)mask & 0777);
    draft_put(draft, FIELD_UMASK, octal);
    for (char **pair = environ; ok && *pair; pair++)
        ok = !is_passed_on(*pair) || draft_add(draft, FIELD_ENV, *pair, err);
    return ok;
}

static bool refuse_long_script(struct error *err)
{
    return error_set(err,
                     "the script exceeds the maximum of %s; keep it in a file, and submit a line "
                     "that runs the file",
                     size_rough(FIELD_COMMAND_MAX).text);
}

bool oneshot_script(struct draft *draft, const struct buf *script, struct error *err)
{
    if (script->len > FIELD_COMMAND_MAX)
        return refuse_long_script(err);
    if (strlen(buf_str(script)) != script->len)
        return error_set(err, "the script holds a NUL byte; it must be text for /bin/sh");
    draft_put(draft, FIELD_SHELL, "/bin/sh");
    return draft_add(draft, FIELD_COMMAND, script->len ? script->data : ":", err);
}

static void prompt_for_script(struct buf *script)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size;

    while (fputs("at> ", stderr), (size = getline(&line, &capacity, stdin)) > 0)
        buf_add(script, line, (size_t)size);
    fputs("<EOT>\n", stderr);
    free(line);
}

bool oneshot_read_script(struct ctl *ctl, const char *path, struct draft *draft)
{
    struct buf script = {0};
    bool ok = true;

    if (path)
        ok = file_read(path, FIELD_COMMAND_MAX, &script, &ctl->err);
    else if (isatty(STDIN_FILENO))
        prompt_for_script(&script);
    else
        ok = file_read_fd(STDIN_FILENO, "standard input", FIELD_COMMAND_MAX, &script, &ctl->err);
    if (!ok && errno == EFBIG)
        refuse_long_script(&ctl->err);
    ok = ok && oneshot_script(draft, &script, &ctl->err);
    buf_destroy(&script);
    return ok;
}

bool oneshot_submit(struct ctl *ctl, const char *owner, const char *def, int64_t *number)
{
    struct ctl_request query = query_start(COMMAND_AT_ADD);

    query_add(&query, owner);
    query_add_definition(&query, def);
    const struct reply *reply = client_ask(&ctl->client, &query);
    *number = reply ? reply->number : 0;
    return reply;
}
