#include "run/login/account.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "job/job.h"

static bool take_entry(const struct passwd *entry, struct account *account)
{
    *account = (struct account){
        .uid = entry->pw_uid,
        .gid = entry->pw_gid,
        .name = mem_strdup(entry->pw_name),
        .home = mem_strdup(entry->pw_dir && *entry->pw_dir ? entry->pw_dir : "/"),
        .foreign = entry->pw_uid != geteuid(),
    };
    return true;
}

static bool find_uid(uid_t uid, struct account *account, struct error *err)
{
    const struct passwd *entry = getpwuid(uid);

    if (entry)
        return take_entry(entry, account);
    if (uid != geteuid())
        return error_set(err, "no user has the uid %u on this host", uid);
    *account = (struct account){
        .uid = uid,
        .gid = getegid(),
        .name = mem_printf("%u", uid),
        .home = mem_strdup("/"),
    };
    return true;
}

bool account_find(const char *user, struct account *account, struct error *err)
{
    int64_t uid = geteuid();
    const struct passwd *entry = user ? getpwnam(user) : NULL;

    if (entry)
        return take_entry(entry, account);
    if (user && !number_parse(user, 0, UINT32_MAX - 1, &uid, err))
        return error_set(err, "there is no user \"%s\" on this host", user);
    return find_uid((uid_t)uid, account, err);
}

/* Does the account's uid still belong to the user called `name`? */
static bool has_uid_of(const struct account *account, const char *name, struct error *err)
{
    if (!name || !*name || strcmp(name, account->name) == 0)
        return true;
    /* The account may have been found by a second name for the same uid. */
    const struct passwd *entry = getpwuid(account->uid);
    return (entry && strcmp(name, entry->pw_name) == 0) ||
           error_set(err,
                     "uid %u was %s's and is now %s's; root can run aectl adopt or aectl purge",
                     account->uid, name, account->name);
}

bool account_for_job(uint32_t owner, const char *owner_name, const char *user,
                     struct account *account, struct error *err)
{
    bool admin = owner == OWNER_ADMIN;

    if (!(admin || user ? account_find(user, account, err) : find_uid(owner, account, err)))
        return false;
    if (!admin && account->uid != owner)
        return error_set(err, "a job of uid %u cannot run as \"%s\"; remove its user key", owner,
                         account->name);
    if (!admin && !has_uid_of(account, owner_name, err))
        return false;
    if (account->foreign && geteuid() != 0)
        return error_set(err, "cannot run as \"%s\", because aecrond does not run as root",
                         account->name);
    return true;
}

static bool is_among(const char *group, const gid_t *gids, int count)
{
    const struct group *entry = getgrnam(group);
    int64_t gid = entry ? entry->gr_gid : 0;
    struct error ignored;

    if (!entry && !number_parse(group, 0, UINT32_MAX - 1, &gid, &ignored))
        return false;
    while (count > 0 && gids[count - 1] != gid)
        count--;
    return count > 0;
}

uint64_t account_test_groups(const struct account *account, const char *groups)
{
    int count = NGROUPS_MAX;
    gid_t *gids = mem_resize(NULL, NGROUPS_MAX, sizeof(*gids));
    char *copy = mem_strdup(groups), *rest = copy;
    uint64_t members = 0;

    if (getgrouplist(account->name, account->gid, gids, &count) < 0)
        count = 0;
    for (uint64_t bit = 1; bit && rest && *rest; bit <<= 1)
        members |= is_among(strsep(&rest, "\n"), gids, count) ? bit : 0;
    free(copy);
    free(gids);
    return members;
}

bool account_join_groups(const struct account *account, struct error *err)
{
    return initgroups(account->name, account->gid) == 0 ||
           error_errno(err, "cannot join the groups of \"%s\"", account->name);
}

static bool has_only_ids_of(const struct account *account)
{
    uid_t uids[3];
    gid_t gids[3];
    bool same = getresuid(&uids[0], &uids[1], &uids[2]) == 0 &&
                getresgid(&gids[0], &gids[1], &gids[2]) == 0;

    for (size_t i = 0; same && i < ARRAY_SIZE(uids); i++)
        same = uids[i] == account->uid && gids[i] == account->gid;
    return same;
}

bool account_become(const struct account *account, struct error *err)
{
    uid_t uid = account->uid;
    gid_t gid = account->gid;

    /* A new effective uid makes the process as dumpable as fs.suid_dumpable says. The saved uid
     * keeps the user from tracing the process until it is undumpable again, and so changes last. */
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0L) < 0 || setresuid(uid, uid, uid) < 0)
        return error_errno(err, "cannot become the user \"%s\"", account->name);
    if (!has_only_ids_of(account) || setuid(0) == 0)
        return error_set(err, "cannot give up root's rights for the user \"%s\"", account->name);
    return true;
}
