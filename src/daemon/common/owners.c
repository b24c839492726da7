#include "daemon/common/owners.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/table.h"
#include "store/state.h"

struct known_owner {
    uint32_t uid;
    char *name;
    bool has_account;
    struct holdings holdings;
    UT_hash_handle hh;
};

struct owners {
    struct batch *deferred;
    uid_t own_uid;
    struct known_owner *by_uid;
};

static struct known_owner *need(struct owners *owners, uint32_t uid)
{
    struct known_owner *known;

    HASH_FIND(hh, owners->by_uid, &uid, sizeof(uid), known);
    if (!known) {
        known = mem_zalloc(sizeof(*known));
        known->uid = uid;
        known->name = mem_printf("%" PRIu32, uid);
        HASH_ADD(hh, owners->by_uid, uid, sizeof(uid), known);
    }
    return known;
}

static void set_name(void *context, uint32_t uid, const char *name)
{
    struct known_owner *known = need(context, uid);

    free(known->name);
    known->name = mem_strdup(name);
}

static void save_all(void *context, const struct event *event)
{
    struct owners *owners = context;

    (void)event;
    for (const struct known_owner *known = owners->by_uid; known; known = known->hh.next) {
        if (known->uid != OWNER_ADMIN)
            state_put_owner(owners->deferred, known->uid, known->name);
    }
}

struct owners *owners_new(struct batch *deferred, struct events *events)
{
    struct owners *owners = mem_zalloc(sizeof(*owners));

    *owners = (struct owners){.deferred = deferred, .own_uid = geteuid()};
    const struct passwd *self = owners->own_uid == 0 ? NULL : getpwuid(owners->own_uid);
    char *digits = mem_printf("%u", (unsigned)owners->own_uid);
    set_name(owners, OWNER_ADMIN, owners->own_uid == 0 ? "root" : self ? self->pw_name : digits);
    free(digits);
    events_subscribe(events, EVENT_BIT(EVENT_NEW_DATABASE), save_all, owners);
    return owners;
}

static void known_free(struct known_owner *known)
{
    free(known->name);
    free(known);
}

void owners_free(struct owners *owners)
{
    HASH_RELEASE_ALL(owners->by_uid, known_free);
    free(owners);
}

void owners_load(struct owners *owners, struct store *store)
{
    state_each_owner(store, set_name, owners);
}

uint32_t owners_owner_of(const struct owners *owners, uid_t uid)
{
    return uid == owners->own_uid ? OWNER_ADMIN : uid;
}

const char *owners_name(struct owners *owners, uint32_t owner)
{
    return need(owners, owner)->name;
}

bool owners_find(const struct owners *owners, const char *name, uint32_t *owner)
{
    for (const struct known_owner *known = owners->by_uid; known; known = known->hh.next) {
        if (strcmp(known->name, name) == 0) {
            *owner = known->uid;
            return true;
        }
    }
    return false;
}

struct holdings *owners_holdings(struct owners *owners, uint32_t owner)
{
    return &need(owners, owner)->holdings;
}

static void rename_owner(struct owners *owners, uint32_t owner, const char *name)
{
    if (owner == OWNER_ADMIN || strcmp(owners_name(owners, owner), name) == 0)
        return;
    set_name(owners, owner, name);
    state_put_owner(owners->deferred, owner, name);
}

void owners_learn(struct owners *owners, uint32_t owner, const char *name)
{
    need(owners, owner)->has_account = name != NULL;
    if (name)
        rename_owner(owners, owner, name);
}

bool owners_has_account(struct owners *owners, uint32_t owner)
{
    return need(owners, owner)->has_account;
}

void owners_suggest(struct owners *owners, uint32_t owner, const char *name)
{
    uint32_t holder;

    /* The name is that of a file in the spool, which may belong to somebody else. */
    if (!owners_has_account(owners, owner) && !owners_find(owners, name, &holder))
        rename_owner(owners, owner, name);
}

void owners_reference(struct owners *owners, uint32_t viewer, uint32_t owner, const char *name,
                      struct reference *reference)
{
    if (viewer == owner)
        *(char *)mempcpy(reference->text, name, strnlen(name, JOB_NAME_MAX)) = '\0';
    else
        snprintf(reference->text, sizeof(reference->text), "%.256s/%s", owners_name(owners, owner),
                 name);
}
