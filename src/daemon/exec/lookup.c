#include "daemon/exec/lookup.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

#define FRESH_MS MINUTE_MS
#define FRESH_IF_UNKNOWN_MS SECOND_MS

/* A look-up that is under way, or its recent answer. */
struct user_query {
    struct link link;
    struct lookups *lookups;
    char *def; /* its `user` is what was asked for */
    enum lookup state;
    struct process *process; /* while it is pending */
    struct mono expires;
    uint64_t version; /* of what the answer depends on, when it was asked for */
    char *groups;     /* those that it asks about, each followed by a newline */
    uint32_t owner;   /* whose uid was asked for; OWNER_ADMIN if a name was */
    uint32_t uid;
};

struct lookups {
    aeEventLoop *loop;
    struct launcher *launcher;
    struct owners *owners;
    const struct events *events;
    struct list queries;
};

struct lookups *lookups_new(aeEventLoop *loop, struct launcher *launcher, struct owners *owners,
                            const struct events *events)
{
    struct lookups lookups = {loop, launcher, owners, events, {0}};

    return mem_copy(&lookups, sizeof(lookups));
}

static void query_free(struct lookups *lookups, struct user_query *query)
{
    if (query->process)
        launcher_forget(query->process);
    list_remove(&lookups->queries, &query->link);
    free(query->def);
    free(query->groups);
    free(query);
}

void lookups_free(struct lookups *lookups)
{
    LIST_EACH (query, &lookups->queries, struct user_query, link)
        query_free(lookups, query);
    free(lookups);
}

/* `members` has a bit for each of the query's groups. */
static void learn_groups(const struct user_query *query, uint64_t members)
{
    struct buf names = {0};

    buf_add_char(&names, '\n');
    for (const char *line = query->groups; *line; members >>= 1) {
        size_t size = strcspn(line, "\n") + 1;
        if (members & 1)
            buf_add(&names, line, size);
        line += size;
    }
    owners_learn_groups(query->lookups->owners, query->owner, names.data);
    buf_destroy(&names);
}

/* The answer is "UID NAME", or "UID:GROUPS NAME" with a set of groups in hexadecimal. */
static void on_answer(void *context, const struct run_status *status)
{
    struct user_query *query = context;
    struct lookups *lookups = query->lookups;
    char *name;

    query->uid = (uint32_t)strtoul(status->message, &name, 10);
    uint64_t members = *name == ':' ? strtoull(name + 1, &name, 16) : 0;
    bool found = launcher_succeeded(status) && *name == ' ';
    query->state = found ? LOOKUP_DONE : LOOKUP_UNKNOWN;
    query->expires.ms = aeMonoNow(lookups->loop).ms + (found ? FRESH_MS : FRESH_IF_UNKNOWN_MS);
    launcher_forget(query->process);
    query->process = NULL;
    /* Several names may share a uid, so the answer for a name does not say whose the uid is. */
    if (query->owner != OWNER_ADMIN) {
        learn_groups(query, found ? members : 0);
        owners_learn(lookups->owners, query->owner, found ? name + 1 : NULL);
    }
    events_raise_bare(lookups->events, EVENT_PROGRESS);
}

static uint64_t file_version(const char *path)
{
    struct stat info = {0};

    stat(path, &info);
    uint64_t file = hash_number(hash_number(1, info.st_ino), (uint64_t)info.st_size);
    return hash_bytes(file, &info.st_ctim, sizeof(info.st_ctim));
}

uint64_t lookups_passwd_version(void)
{
    return file_version("/etc/passwd");
}

static uint64_t current_version(const struct lookups *lookups)
{
    const struct access *access = owners_access(lookups->owners);
    uint64_t version = lookups_passwd_version();

    for (size_t i = 0; i < access->count; i++)
        version = hash_bytes(version, access->rules[i].group, strlen(access->rules[i].group) + 1);
    return access->count ? hash_number(version, file_version("/etc/group")) : version;
}

static char *groups_of_rules(const struct access *access)
{
    struct buf groups = {0};

    buf_add_str(&groups, "");
    for (size_t i = 0; i < access->count; i++)
        buf_printf(&groups, "%s\n", access->rules[i].group);
    return buf_take(&groups);
}

static void ask(struct lookups *lookups, const char *name, uint32_t owner, uint64_t version)
{
    struct user_query *query = mem_zalloc(sizeof(*query));
    struct draft draft = {0};

    draft_put(&draft, FIELD_USER, name);
    const char *def = draft_def(&draft);
    *query = (struct user_query){.lookups = lookups,
                                 .def = mem_copy(def, def_size(def)),
                                 .state = LOOKUP_PENDING,
                                 .version = version,
                                 .groups = groups_of_rules(owners_access(lookups->owners)),
                                 .owner = owner};
    draft_destroy(&draft);
    struct run_request request = {.task = TASK_LOOKUP,
                                  .name = "lookup",
                                  .def = query->def,
                                  .input = query->groups,
                                  .input_size = strlen(query->groups)};
    query->process = launcher_run(lookups->launcher, &request, on_answer, query);
    list_append(&lookups->queries, &query->link);
}

/* A script can remove one user and add the next within a second, so a change of /etc/passwd ends
 * every answer at once. So does a change of /etc/group, or of the groups that `access` names. */
static enum lookup find(struct lookups *lookups, const char *name, uint32_t owner, uint32_t *uid)
{
    uint64_t version = current_version(lookups);
    int64_t now_ms = aeMonoNow(lookups->loop).ms;

    LIST_EACH (query, &lookups->queries, struct user_query, link) {
        if (query->state != LOOKUP_PENDING &&
            (query->expires.ms < now_ms || query->version != version)) {
            query_free(lookups, query);
        } else if (strcmp(def_get(query->def, FIELD_USER), name) == 0) {
            *uid = query->uid;
            return query->state;
        }
    }
    ask(lookups, name, owner, version);
    return LOOKUP_PENDING;
}

enum lookup lookups_refresh(struct lookups *lookups, uint32_t owner)
{
    char digits[16];
    uint32_t uid;

    if (owner == OWNER_ADMIN || !lookups)
        return LOOKUP_DONE;
    snprintf(digits, sizeof(digits), "%" PRIu32, owner);
    return find(lookups, digits, owner, &uid) == LOOKUP_PENDING ? LOOKUP_PENDING : LOOKUP_DONE;
}

enum lookup lookups_find_owner(struct lookups *lookups, struct owners *owners, const char *user,
                               uint32_t *owner)
{
    struct error ignored;
    int64_t uid;

    *owner = OWNER_ADMIN;
    if (strcmp(user, owners_name(owners, OWNER_ADMIN)) == 0)
        return LOOKUP_DONE;
    bool is_number = number_parse(user, 0, UINT32_MAX - 1, &uid, &ignored);
    if (is_number && (*owner = owners_owner_of(owners, (uid_t)uid)) == OWNER_ADMIN)
        return LOOKUP_DONE;
    if (geteuid() != 0 || !*user || !field_parse(FIELD_USER, user, &uid, &ignored))
        return LOOKUP_UNKNOWN;
    if (is_number)
        return lookups_refresh(lookups, *owner);
    enum lookup lookup = lookups ? find(lookups, user, OWNER_ADMIN, owner) : LOOKUP_UNKNOWN;
    /* The jobs of a user who has been removed still answer to the name. */
    if (lookup == LOOKUP_DONE || (lookup == LOOKUP_UNKNOWN && owners_find(owners, user, owner)))
        return lookups_refresh(lookups, *owner);
    return lookup;
}
