/* crontab(1). The messages that scripts look for are Debian's. */
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "config/spool.h"
#include "ctl/common/editor.h"
#include "ctl/common/inputs.h"
#include "ctl/compat/compat.h"
#include "sys/places.h"

static const char usage[] = "usage:\tcrontab [-u user] [-n] file\n"
                            "\tcrontab [-u user] [-i] { -e | -l | -r }\n"
                            "\tfile\tinstall this crontab; - is standard input\n"
                            "\t-e\tedit the crontab\n"
                            "\t-l\tprint the crontab\n"
                            "\t-r\tremove the crontab\n"
                            "\t-i\task before removing it\n"
                            "\t-n, -T\tonly check the file\n"
                            "\t-u user\tact on this user's crontab\n";

static const char first_crontab[] =
    "# Each line is a job: five fields that say when, and then a command for /bin/sh.\n"
    "# Output is mailed to you. See crontab(5); \"aectl history\" shows what ran.\n"
    "#\n"
    "# minute  hour  day-of-month  month  weekday  command\n"
    "# 30      2     *             *      mon-fri  $HOME/bin/backup\n";

struct crontab_command {
    struct ctl *ctl;
    int action; /* the flag that selects the action, or 0 to install */
    bool ask;
    const char *file;
    char *user;
    uid_t uid;
};

static const char *owner(const struct crontab_command *crontab)
{
    return crontab->uid == geteuid() ? "" : crontab->user;
}

/* Should root use the spool directly? That lets crontab work while an image is built, when no
 * daemon runs. A caller who named a socket meant that daemon, so the system's spool is left
 * alone. */
static bool goes_to_spool(const struct crontab_command *crontab)
{
    struct ctl_client *client = &crontab->ctl->client;
    bool direct = client->failure == CLIENT_DOWN && !client->path && geteuid() == 0 &&
                  !endpoint_named_socket(&client->endpoint);

    if (direct)
        client->failure = CLIENT_FINE;
    return direct;
}

static char *backup_directory(void)
{
    char *state = places_state_directory(true),
         *directory = mem_printf("%s/" PLACES_OLD_CRONTABS, state);

    free(state);
    return directory;
}

/* Scripts take status 1 to mean that there is no crontab, and then install a new one. A crontab
 * that cannot be read must therefore give another status. */
static bool fetch_crontab(const struct crontab_command *crontab, struct buf *content, bool *exists)
{
    struct ctl *ctl = crontab->ctl;
    const struct reply *reply = client_call(&ctl->client, COMMAND_CRONTAB_GET, owner(crontab));
    bool absent = client_refused_as(&ctl->client, "NOTFOUND");

    *exists = reply;
    if (reply)
        buf_add(content, reply->text, reply->size);
    else if (goes_to_spool(crontab))
        absent = !(*exists = spool_read(crontab->user, content, &ctl->err)) && errno == ENOENT;
    if (!*exists && !absent && !client_refused_as(&ctl->client, "NOPERM"))
        ctl->status = EXIT_NO_DAEMON;
    return *exists || absent;
}

static bool say_no_crontab(const struct crontab_command *crontab)
{
    console_aside(&crontab->ctl->console, "no crontab for %s", crontab->user);
    return ctl_fail_quietly(crontab->ctl, EXIT_FAILED);
}

static bool list_crontab(const struct crontab_command *crontab)
{
    struct buf content = {0};
    bool exists;
    bool ok = fetch_crontab(crontab, &content, &exists) && (exists || say_no_crontab(crontab));

    console_data(&crontab->ctl->console, buf_str(&content), content.len);
    buf_destroy(&content);
    return ok;
}

static bool remove_crontab(const struct crontab_command *crontab)
{
    struct ctl *ctl = crontab->ctl;
    char *question = mem_printf("crontab: really delete %s's crontab?", crontab->user);
    bool declined = crontab->ask && !console_confirm(&ctl->console, question);

    free(question);
    if (declined || client_call(&ctl->client, COMMAND_CRONTAB_DEL, owner(crontab)))
        return true;
    if (!goes_to_spool(crontab))
        return client_refused_as(&ctl->client, "NOTFOUND") && say_no_crontab(crontab);
    char *backups = backup_directory();
    bool ok = spool_remove(crontab->user, backups, &ctl->err) ||
              (errno == ENOENT && say_no_crontab(crontab));
    free(backups);
    return ok;
}

static bool has_trap(const struct problems *problems)
{
    for (size_t i = 0; i < problems->count; i++) {
        if (problems->items[i].is_trap)
            return true;
    }
    return false;
}

/* Some tools take anything on standard error for a failure, so they get warnings only about a
 * crontab that cannot do what it says. */
static bool check_crontab(const struct crontab_command *crontab, const char *path,
                          const struct buf *content)
{
    struct ctl *ctl = crontab->ctl;
    bool warn = crontab->action == 'n' || isatty(STDERR_FILENO);
    struct jobfile_options options = {
        .format = FORMAT_CRONTAB, .path = path, .zones = ctl->zones, .now = ctl->now};
    struct jobfile file = {0};

    jobfile_read(&options, buf_str(content), content->len, &file);
    bool ok = (!warn && !file.problems.errors && !has_trap(&file.problems)) ||
              inputs_print_problems(&ctl->console, &file.problems);
    jobfile_destroy(&file);
    return ok || error_set(&ctl->err, "errors in crontab file, can't install.");
}

static bool install_crontab(const struct crontab_command *crontab, const struct buf *content)
{
    struct ctl *ctl = crontab->ctl;
    struct ctl_request query = query_start(COMMAND_CRONTAB_SET);

    query_add(&query, owner(crontab));
    query_add_bytes(&query, buf_str(content), content->len);
    if (client_ask(&ctl->client, &query))
        return true;
    if (!goes_to_spool(crontab))
        return false;
    char *backups = backup_directory();
    bool ok = spool_install(crontab->user, crontab->uid, buf_str(content), content->len, backups,
                            &ctl->err);
    free(backups);
    return ok;
}

static bool replace_crontab(const struct crontab_command *crontab)
{
    struct ctl *ctl = crontab->ctl;
    struct buf content = {0};
    bool ok = inputs_read(crontab->file, SPOOL_MAX_BYTES, &content, &ctl->err) &&
              check_crontab(crontab, inputs_name(crontab->file), &content) &&
              (crontab->action == 'n' || install_crontab(crontab, &content));

    if (ok && crontab->action == 'n')
        console_aside(&ctl->console, "The syntax of the crontab file was successfully checked.");
    buf_destroy(&content);
    return ok;
}

static bool save_edit(struct ctl *ctl, const char *path, const struct buf *content, void *crontab)
{
    console_note(&ctl->console, "installing new crontab");
    return check_crontab(crontab, path, content) && install_crontab(crontab, content);
}

static bool edit_crontab(struct crontab_command *crontab)
{
    struct console *console = &crontab->ctl->console;
    struct buf content = {0};
    bool exists, changed;

    if (!fetch_crontab(crontab, &content, &exists))
        return false;
    if (!exists) {
        console_aside(console, "no crontab for %s - using an empty one", crontab->user);
        buf_add_str(&content, first_crontab);
    }
    struct editor editor = {"crontab",       buf_str(&content), content.len,
                            SPOOL_MAX_BYTES, save_edit,         crontab};
    bool ok = editor_run(crontab->ctl, &editor, &changed);
    if (ok && !changed)
        console_aside(console, "No modification made");
    buf_destroy(&content);
    return ok;
}

static bool misuse(struct ctl *ctl, const char *cause)
{
    if (cause)
        console_note(&ctl->console, "usage error: %s", cause);
    fputs(usage, stderr);
    return ctl_fail_quietly(ctl, EXIT_FAILED);
}

static bool find_user(struct crontab_command *crontab, const char *name)
{
    const struct passwd *user = name ? getpwnam(name) : getpwuid(geteuid());
    struct error *err = &crontab->ctl->err;

    if (!user)
        return name ? error_set(err, "user `%.200s' unknown", name)
                    : error_set(err, "your UID isn't in the passwd file.");
    if (geteuid() != 0 && user->pw_uid != geteuid())
        return error_set(err, "must be privileged to use -u");
    crontab->user = mem_strdup(user->pw_name);
    crontab->uid = user->pw_uid;
    return true;
}

static bool read_command_line(struct crontab_command *crontab, int argc, char **argv)
{
    const char *name = NULL;

    for (int flag; (flag = getopt(argc, argv, "u:hnTleri")) != -1;) {
        if (flag == '?' || flag == 'h')
            return misuse(crontab->ctl, flag == 'h' ? NULL : "unrecognized option");
        if (flag == 'u')
            name = optarg;
        else if (flag == 'i')
            crontab->ask = true;
        else if (crontab->action)
            return misuse(crontab->ctl, "only one operation permitted");
        else
            crontab->action = flag == 'T' ? 'n' : flag;
    }
    bool takes_file = !crontab->action || crontab->action == 'n';
    if (argc - optind > takes_file)
        return misuse(crontab->ctl, takes_file ? "only one file permitted"
                                               : "no arguments permitted after this option");
    /* On a terminal, one Ctrl-D too many would install an empty crontab. */
    if (takes_file && optind == argc && isatty(STDIN_FILENO))
        return misuse(crontab->ctl, "file name or - (for stdin) must be specified");
    crontab->file = optind < argc ? argv[optind] : "-";
    return find_user(crontab, name);
}

bool compat_crontab(struct ctl *ctl, int argc, char **argv)
{
    struct crontab_command crontab = {.ctl = ctl};
    bool ok = read_command_line(&crontab, argc, argv);

    if (ok && crontab.action == 'l')
        ok = list_crontab(&crontab);
    else if (ok && crontab.action == 'r')
        ok = remove_crontab(&crontab);
    else if (ok && crontab.action == 'e')
        ok = edit_crontab(&crontab);
    else if (ok)
        ok = replace_crontab(&crontab);
    free(crontab.user);
    return ok;
}
