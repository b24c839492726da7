#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/directory.h"
#include "config/spool.h"
#include "config/trust.h"
#include "helpers.h"
#include "sys/file.h"

#define STRANGER 12345

static char scratch[] = "/tmp/aecron-config-XXXXXX";

static void enter_scratch(void)
{
    memset(scratch + strlen(scratch) - 6, 'X', 6); /* for CK_FORK=no */
    umask(022);
    ck_assert(mkdtemp(scratch) && chdir(scratch) == 0);
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void leave_scratch(void)
{
    ck_assert_int_eq(nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void put(const char *path, const char *text)
{
    struct error err;

    ck_assert(file_replace(path, text, strlen(text), (struct file_owner){0644, -1, -1}, &err));
}

static void assert_file(const char *path, const char *text)
{
    char line[100];

    ck_assert_msg(file_read_line(path, line, sizeof(line)), "no %s", path);
    ck_assert_str_eq(line, text);
}

static const struct {
    enum file_format format;
    const char *read[3], *ignored[4];
} directories[] = {
    {FORMAT_YAML, {"example.com.yaml", "a.Yml"}, {"a.yaml.dpkg-old", "notes.txt", ".#a.yaml"}},
    {FORMAT_SYSTEM_CRONTAB, {"e2_scrub-A"}, {"a.dpkg-old", "a~", ".placeholder"}},
    {FORMAT_CRONTAB, {"ann.lee", "host$"}, {"tmp.Xy12", "ann~", "crontabs", ".aecron-x"}},
};

START_TEST(directories_ignore_leftovers)
{
    for (size_t i = 0; i < 3 && directories[_i].read[i]; i++)
        ck_assert_ptr_null(directory_why_ignored(directories[_i].format, directories[_i].read[i]));
    for (size_t i = 0; i < 4 && directories[_i].ignored[i]; i++)
        ck_assert_ptr_nonnull(
            directory_why_ignored(directories[_i].format, directories[_i].ignored[i]));
}
END_TEST

START_TEST(directories_are_listed_in_order)
{
    struct directory directory;
    struct error err;

    put("b", "");
    put("c", "");
    put(".a", "");
    ck_assert(directory_list(".", &directory, &err) && directory.count == 3);
    ck_assert(directory.names[0][0] == '.' && directory.names[1][0] == 'b' &&
              directory.names[2][0] == 'c');
    directory_destroy(&directory);
    ck_assert(!directory_list("none", &directory, &err) && errno == ENOENT);
}
END_TEST

/* `refusal` is NULL if it must open. */
static void assert_trust(const char *path, enum trust trust, const char *refusal)
{
    struct error err = {""};
    struct stat info;
    int fd = trust_open(path, trust, &info, &err);
    int cause = errno;

    ck_assert_msg((fd >= 0) == !refusal, "%s: %s", path, err.text);
    if (refusal) {
        assert_holds(err.text, refusal);
        ck_assert((cause == ENOENT) == (strcmp(refusal, "No such") == 0));
    }
    file_close(&fd);
}

START_TEST(only_regular_files_open)
{
    ck_assert(mkfifo("fifo", 0600) == 0);
    assert_trust("fifo", TRUST_ANY, "not a regular file");
    assert_trust(".", TRUST_ANY, "not a regular file");
    assert_trust("none", TRUST_ANY, "No such");
}
END_TEST

START_TEST(a_spooled_crontab_has_one_name_and_one_writer)
{
    put("a", "");
    assert_trust("a", TRUST_SPOOL, NULL);
    ck_assert(chmod(".", 0770) == 0);
    assert_trust("a", TRUST_SPOOL, "chmod go-w");
    ck_assert(chmod(".", 01730) == 0);
    assert_trust("a", TRUST_SPOOL, NULL);
    ck_assert(symlink("a", "soft") == 0);
    assert_trust("soft", TRUST_ANY, NULL);
    assert_trust("soft", TRUST_SPOOL, "symbolic link");
    ck_assert(chmod("a", 0620) == 0);
    assert_trust("a", TRUST_SPOOL, "chmod go-w");
    ck_assert(chmod("a", 0600) == 0 && link("a", "hard") == 0);
    assert_trust("a", TRUST_SPOOL, "hard link");
}
END_TEST

START_TEST(root_trusts_what_only_root_can_change)
{
    struct error err;

    ck_assert(mkdir("d", 0755) == 0 && symlink("d/../d/a", "link") == 0);
    assert_trust("link", TRUST_ROOT, "No such");
    put("d/a", "");
    assert_trust("link", TRUST_ROOT, NULL);
    ck_assert(trust_root_directory("d/", &err) && !trust_root_directory("d/a", &err));
    ck_assert(chmod("d/a", 0664) == 0);
    assert_trust("link", TRUST_ROOT, "chmod go-w");
    ck_assert(chmod("d/a", 0644) == 0 && chown("d/a", STRANGER, 0) == 0);
    assert_trust("link", TRUST_ROOT, "uid 12345");
    ck_assert(chown("d/a", 0, 0) == 0 && chown("d", STRANGER, 0) == 0);
    assert_trust("link", TRUST_ROOT, "/d belongs to uid 12345");
    ck_assert(chown("d", 0, 0) == 0 && chmod("d", 0775) == 0);
    assert_trust("link", TRUST_ROOT, "can write to");
    ck_assert(!trust_root_directory("d", &err));
    ck_assert(symlink("loop", "loop") == 0);
    assert_trust("loop", TRUST_ROOT, "link");
}
END_TEST

START_TEST(a_sticky_directory_protects_only_roots_entries)
{
    struct error err;

    ck_assert(mkdir("s", 0) == 0 && chmod("s", 01777) == 0 && symlink("a", "s/link") == 0);
    put("s/a", "");
    assert_trust("s/link", TRUST_ROOT, NULL);
    ck_assert(!trust_root_directory("s", &err));
    ck_assert(lchown("s/link", STRANGER, 0) == 0);
    assert_trust("s/link", TRUST_ROOT, "uid 12345");
    put("elsewhere", "");
    ck_assert(link("elsewhere", "s/planted") == 0);
    assert_trust("s/planted", TRUST_ROOT, "hard link");
}
END_TEST

START_TEST(allow_goes_before_deny_and_doubt_denies)
{
    struct error err;

    ck_assert(spool_user_allowed(".", "cron", "ann", &err));
    put("cron.deny", "\xef\xbb\xbf"
                     "ann\r\n#bob\nbobby\n cy");
    ck_assert(!spool_user_allowed(".", "cron", "ann", &err));
    ck_assert(!spool_user_allowed(".", "cron", "cy", &err));
    ck_assert(spool_user_allowed(".", "cron", "bob", &err));
    ck_assert(!spool_user_allowed(".", "at", "ann", &err));
    ck_assert(spool_user_allowed(".", "at", "bob", &err));
    put("cron.allow", "ann\n");
    ck_assert(spool_user_allowed(".", "cron", "ann", &err));
    ck_assert(!spool_user_allowed(".", "cron", "bob", &err));
    ck_assert(symlink("gone", "at.deny") == 0);
    ck_assert(!spool_user_allowed(".", "at", "ann", &err));
    assert_holds(err.text, "cannot be read");
}
END_TEST

/* Give this process an empty /var/spool of its own. */
static bool hide_spool(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", "/var/spool", "tmpfs", 0, "mode=755") == 0;
}

static bool can_hide_spool(void)
{
    pid_t child = fork();
    int status = 1;

    if (child == 0)
        _exit(!hide_spool());
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool install(const char *user, const char *text)
{
    struct error err;

    return spool_install(user, STRANGER, text, strlen(text), "backups", &err);
}

START_TEST(crontabs_are_installed_and_backed_up)
{
    struct buf content = {0};
    struct error err;
    struct stat info;

    ck_assert(hide_spool());
    ck_assert(!spool_read("ann", &content, &err) && errno == ENOENT);
    ck_assert(!spool_remove("ann", "backups", &err) && errno == ENOENT);
    ck_assert(install("ann", "one") && install("ann", "two") && install("ann", "two"));
    ck_assert(stat(SPOOL_DEBIAN "/ann", &info) == 0);
    ck_assert(info.st_uid == STRANGER && (info.st_mode & 07777) == 0600);
    ck_assert(spool_read("ann", &content, &err));
    ck_assert_str_eq(content.data, "two");
    ck_assert(spool_remove("ann", "backups", &err) && access(SPOOL_DEBIAN "/ann", F_OK) < 0);
    assert_file("backups/ann.1", "two");
    assert_file("backups/ann.2", "one");
    buf_clear(&content);
    add_repeated(&content, "#", SPOOL_MAX_BYTES);
    ck_assert(install("ann", content.data));
    buf_add_char(&content, '#');
    ck_assert(!install("ann", content.data));
    buf_destroy(&content);
}
END_TEST

START_TEST(the_spool_is_never_left)
{
    struct buf content = {0};
    struct error err;

    ck_assert(hide_spool() && mkdir(SPOOL_RED_HAT, 0700) == 0);
    ck_assert(install("ann", "one"));
    assert_file(SPOOL_RED_HAT "/ann", "one");
    ck_assert(!install("../x", "") && !install("", "") && !install("..", ""));
    put("/var/spool/private", "private");
    ck_assert(symlink("../private", SPOOL_RED_HAT "/bob") == 0);
    ck_assert(!spool_read("bob", &content, &err) && !install("bob", "changed"));
    assert_file("/var/spool/private", "private");
}
END_TEST

static TCase *scratch_case(Suite *suite, const char *name)
{
    TCase *tcase = suite_case(suite, name);

    tcase_add_checked_fixture(tcase, enter_scratch, leave_scratch);
    return tcase;
}

void add_file_tests(Suite *suite)
{
    TCase *tcase = scratch_case(suite, "files");

    suite_add_table(tcase, directories_ignore_leftovers, directories);
    tcase_add_test(tcase, directories_are_listed_in_order);
    tcase_add_test(tcase, only_regular_files_open);
    tcase_add_test(tcase, allow_goes_before_deny_and_doubt_denies);
}

void add_trust_tests(Suite *suite)
{
    TCase *tcase = scratch_case(suite, "trust");

    if (geteuid() != 0)
        suite_skip("files of other owners need root");
    tcase_add_test(tcase, a_spooled_crontab_has_one_name_and_one_writer);
    tcase_add_test(tcase, root_trusts_what_only_root_can_change);
    tcase_add_test(tcase, a_sticky_directory_protects_only_roots_entries);
}

void add_spool_tests(Suite *suite)
{
    TCase *tcase = scratch_case(suite, "spool");

    if (geteuid() != 0 || !can_hide_spool())
        suite_skip("a private spool needs root and mount namespaces");
    tcase_add_test(tcase, crontabs_are_installed_and_backed_up);
    tcase_add_test(tcase, the_spool_is_never_left);
}
