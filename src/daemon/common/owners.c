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
    bool is_bound;    /* only an account with this name is the owner */
    bool has_account; /* such an account had the uid at the last look-up */
    char *successor;  /* the other account that had it then, or NULL */
    char *groups;     /* see owners_learn_groups(); or NULL */
    struct holdings holdings;
    UT_hash_handle hh;
};

struct owners {
    struct batch *deferred;
    const struct events *events;
    uid_t own_uid;
    const struct access *access;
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

static void set_name(void *context, uint32_t uid, const char *name, bool is_bound)
{
    struct known_owner *known = need(context, uid);
    char *old = known->name;

    known->name = mem_strdup(name);
    known->is_bound = is_bound;
    free(old);
}

static void save_all(void *context, const struct event *event)
{
    struct owners *owners = context;

    (void)event;
    for (const struct known_owner *known = owners->by_uid; known; known = known->hh.next) {
        if (known->uid != OWNER_ADMIN)
            state_put_owner(owners->deferred, known->uid, known->name, known->is_bound);
    }
}

struct owners *owners_new(struct batch *deferred, struct events *events)
{
    struct owners *owners = mem_zalloc(sizeof(*owners));

    *owners = (struct owners){.deferred = deferred, .events = events, .own_uid = geteuid()};
    const struct passwd *self = owners->own_uid == 0 ? NULL : getpwuid(owners->own_uid);
    char *digits = mem_printf("%u", (unsigned)owners->own_uid);
    set_name(owners, OWNER_ADMIN,
             owners->own_uid == 0 ? "root"
             : self               ? self->pw_name
                                  : digits,
             false);
    free(digits);
    events_subscribe(events, EVENT_BIT(EVENT_NEW_DATABASE), save_all, owners);
    return owners;
}

static void known_free(struct known_owner *known)
{
    free(known->name);
    free(known->successor);
    free(known->groups);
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

static void rename_owner(struct owners *owners, uint32_t owner, const char *name, bool is_bound)
{
    struct known_owner *known = need(owners, owner);

    if (owner == OWNER_ADMIN || (known->is_bound == is_bound && strcmp(known->name, name) == 0))
        return;
    set_name(owners, owner, name, is_bound);
    state_put_owner(owners->deferred, owner, known->name, is_bound);
}

static void set_successor(struct owners *owners, struct known_owner *known, const char *name)
{
    if (name && known->successor ? strcmp(name, known->successor) == 0 : name == known->successor)
        return;
    free(known->successor);
    known->successor = mem_strdup(name);
    events_raise(owners->events, &(struct event){.kind = EVENT_SUCCESSOR, .number = known->uid});
}

void owners_learn(struct owners *owners, uint32_t owner, const char *name)
{
    struct known_owner *known = need(owners, owner);
    bool has_name = known->name[strspn(known->name, "0123456789")] != '\0';

    /* An account that went before the owner was bound is known by the name that it last had. */
    if (!known->is_bound && (name || has_name))
        rename_owner(owners, owner, name ? name : known->name, true);
    known->has_account = name && strcmp(name, known->name) == 0;
    set_successor(owners, known, known->has_account ? NULL : name);
}

void owners_set_access(struct owners *owners, const struct access *access)
{
    owners->access = access;
}

const struct access *owners_access(const struct owners *owners)
{
    static const struct access none;

    return owners->access ? owners->access : &none;
}

void owners_learn_groups(struct owners *owners, uint32_t owner, const char *groups)
{
    struct known_owner *known = need(owners, owner);

    free(known->groups);
    known->groups = mem_strdup(groups);
}

bool owners_is_in_group(struct owners *owners, uint32_t owner, const char *group)
{
    const struct known_owner *known = need(owners, owner);

    if (!known->has_account || !known->groups)
        return false;
    char *line = mem_printf("\n%s\n", group);
    bool found = strstr(known->groups, line);
    free(line);
    return found;
}

const char *owners_bound_name(struct owners *owners, uint32_t owner)
{
    const struct known_owner *known = need(owners, owner);

    return known->is_bound ? known->name : NULL;
}

const char *owners_successor(struct owners *owners, uint32_t owner)
{
    return need(owners, owner)->successor;
}

void owners_adopt(struct owners *owners, uint32_t owner)
{
    struct known_owner *known = need(owners, owner);

    rename_owner(owners, owner, known->successor, true);
    known->has_account = true;
    set_successor(owners, known, NULL);
}

void owners_forget(struct owners *owners, uint32_t owner)
{
    events_raise(owners->events, &(struct event){.kind = EVENT_OWNER_FORGOTTEN, .number = owner});
    if (owners_successor(owners, owner)) {
        owners_adopt(owners, owner);
        return;
    }
    char *digits = mem_printf("%" PRIu32, owner);
    rename_owner(owners, owner, digits, false);
    free(digits);
}

void owners_each(const struct owners *owners, void (*visit)(void *, uint32_t owner), void *context)
{
    for (const struct known_owner *known = owners->by_uid; known; known = known->hh.next) {
        if (known->uid != OWNER_ADMIN)
            visit(context, known->uid);
    }
}

bool owners_has_account(struct owners *owners, uint32_t owner)
{
    return need(owners, owner)->has_account;
}

void owners_suggest(struct owners *owners, uint32_t owner, const char *name)
{
    uint32_t holder;

    /* The name is that of a file in the spool, which may belong to somebody else. */
    if (!owners_bound_name(owners, owner) && !owners_find(owners, name, &holder))
        rename_owner(owners, owner, name, false);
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
