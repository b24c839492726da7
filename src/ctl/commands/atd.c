#include "ctl/commands/atd.h"

#include <ctype.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/directory.h"
#include "ctl/client/pager.h"
#include "ctl/common/oneshot.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"
#include "sys/file.h"

#define NAME_SIZE 14
#define TIME_DIGITS 8
#define DONE_PREFIX "imported-"
#define DESCRIPTION_PREFIX "Imported from atd: "

struct atd_import {
    struct ctl *ctl;
    const char *spool;
    json_t *known; /* "OWNER FILE" for each job that the daemon has from an earlier import */
    json_t *added;
};

bool atd_parse_name(const char *name, char *queue, struct wall *at)
{
    if (!isalpha((unsigned char)name[0]) || strlen(name) != NAME_SIZE ||
        strspn(name + 1, "0123456789abcdef") != NAME_SIZE - 1)
        return false;
    *queue = name[0];
    at->ms = strtoll(name + NAME_SIZE - TIME_DIGITS, NULL, 16) * MINUTE_MS;
    return true;
}

/* List the jobs that are already imported: an earlier import may have died between adding a job
 * and renaming its file. */
static bool fetch_known(struct atd_import *import)
{
    struct pager pager = {.client = &import->ctl->client, .query = query_start(COMMAND_JOB_LIST)};

    for (const struct reply *job; (job = pager_next(&pager));) {
        const char *description = reply_member(job, "description")->text,
                   *name = reply_member(job, "job")->text;
        if (!text_starts_with(description, DESCRIPTION_PREFIX))
            continue;
        char *key = mem_printf("%.*s %s", strchr(name, '/') ? (int)strcspn(name, "/") : 0, name,
                               description + strlen(DESCRIPTION_PREFIX));
        json_object_set_new(import->known, key, json_true());
        free(key);
    }
    return pager_finish(&pager);
}

/* The job will run as the file's owner, so nobody else must have been able to write the file or
 * link it into the spool. at(1) sets the execute bit when the file is complete, and atd adds a
 * link when it starts the job. */
static bool read_job(const char *path, struct buf *script, uid_t *owner, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat info = {0};
    bool ok =
        (fd < 0 ? errno == ELOOP : fstat(fd, &info) == 0) || error_errno(err, "cannot open it");

    if (ok && (!S_ISREG(info.st_mode) || (info.st_mode & (S_IWGRP | S_IWOTH))))
        ok = error_set(err, "it is not a regular file that only its owner can write");
    if (ok && (info.st_nlink != 1 || !(info.st_mode & S_IXUSR)))
        ok = error_set(err, "it is running, has another link, or is still being written");
    ok = ok && file_read_fd(fd, "the script", FIELD_COMMAND_MAX, script, err);
    *owner = info.st_uid;
    file_close(&fd);
    return ok;
}

/* The third line is "# mail USER 0", with 1 for always and -1 for never. */
static void read_mail(const char *script, struct oneshot *oneshot, char address[static 256])
{
    const char *line = strstr(script, "\n# mail ");
    char mode[3];

    if (!line || sscanf(line, "\n# mail %255s %2s", address, mode) != 2 || mode[0] == '-')
        return;
    oneshot->mail = mode[0] == '0' ? ONESHOT_MAIL_OUTPUT : ONESHOT_MAIL_ALWAYS;
    oneshot->mail_to = address;
}

static char *owner_name(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);

    if (uid == geteuid())
        return mem_strdup("");
    return user ? mem_strdup(user->pw_name) : mem_printf("%u", (unsigned)uid);
}

static bool add_job(struct atd_import *import, const char *name, const char *owner,
                    struct oneshot oneshot, const struct buf *script)
{
    struct ctl *ctl = import->ctl;
    char *description = mem_printf(DESCRIPTION_PREFIX "%s", name), address[256];
    struct draft draft = {0};
    int64_t number;

    read_mail(buf_str(script), &oneshot, address);
    draft_put(&draft, FIELD_DESCRIPTION, description);
    bool ok = oneshot_describe(ctl, &oneshot, &draft) &&
              oneshot_script(&draft, script, &ctl->err) &&
              oneshot_submit(ctl, owner, draft_def(&draft), &number);
    if (ok) {
        char *job =
            mem_printf("%s%s" AT_PREFIX "%lld", owner, *owner ? "/" : "", (long long)number);
        json_array_append_new(import->added,
                              json_pack("{s:s, s:o, s:s}", "file", name, "job", json_of_text(job),
                                        "at", zone_rfc3339(ctl_zone(ctl), oneshot.at).text));
        if (!ctl->json)
            console_line(&ctl->console, "%s is now %s, on %s", name, job,
                         times_full(ctl_zone(ctl), oneshot.at).text);
        free(job);
    }
    draft_destroy(&draft);
    free(description);
    return ok;
}

static bool retire(const char *spool, const char *name, const char *path, struct error *err)
{
    char *retired = mem_printf("%s/" DONE_PREFIX "%s", spool, name);
    bool ok = rename(path, retired) == 0 ||
              error_errno(err, "the daemon has this job, but atd may run it too; cannot rename it");

    free(retired);
    return ok && file_sync_parent(path, err);
}

static bool import_file(struct atd_import *import, const char *name, struct oneshot oneshot)
{
    struct error *err = &import->ctl->err;
    char *path = mem_printf("%s/%s", import->spool, name);
    struct buf script = {0};
    uid_t uid;
    bool ok = read_job(path, &script, &uid, err);

    if (ok) {
        char *owner = owner_name(uid), *key = mem_printf("%s %s", owner, name);
        ok = (json_object_get(import->known, key) ||
              add_job(import, name, owner, oneshot, &script)) &&
             retire(import->spool, name, path, err);
        free(owner);
        free(key);
    }
    if (!ok)
        error_format(err, 0, "%s: %s", path, err->text);
    buf_destroy(&script);
    free(path);
    return ok;
}

bool atd_import(struct ctl *ctl, const char *spool)
{
    struct atd_import import = {ctl, spool, json_object(), json_array()};
    struct directory directory = {0};
    bool ok = directory_list(spool, &directory, &ctl->err) && fetch_known(&import);

    for (size_t i = 0; ok && i < directory.count; i++) {
        struct oneshot oneshot = {0};
        if (atd_parse_name(directory.names[i], &oneshot.queue, &oneshot.at))
            ok = import_file(&import, directory.names[i], oneshot) || ctl_carry_on(ctl);
    }
    size_t count = json_array_size(import.added);
    if (ok && ctl->json)
        tojson_print(&ctl->console.out, json_incref(import.added));
    else if (ok)
        console_line(&ctl->console, "Imported %zu job%s.", count, style_plural((int64_t)count));
    json_decref(import.known);
    json_decref(import.added);
    directory_destroy(&directory);
    return ok;
}
