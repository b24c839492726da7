#include "daemon/common/owners.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/table.h"
#include "daemon/exec/launcher.h"
#include "daemon/server/server.h"
#include "job/value.h"

#define FRESH_MS MINUTE_MS
#define FRESH_IF_UNKNOWN_MS SECOND_MS

struct user {
    uint32_t uid;
    char *name;
    bool has_account;
    struct usage usage;
    UT_hash_handle hh;
};

/* A look-up under way, or its recent answer. */
struct question {
    struct link link;
    char *def; /* asks for `user` */
    struct process *process;
    struct mono expires;
    bool found;
    uint32_t uid;
};

struct users {
    struct user *by_uid;
    struct list questions;
};

static struct user *user_of(struct users *users, uint32_t uid)
{
    struct user *user;

    HASH_FIND(hh, users->by_uid, &uid, sizeof(uid), user);
    if (!user) {
        user = mem_zalloc(sizeof(*user));
        user->uid = uid;
        user->name = mem_printf("%" PRIu32, uid);
        HASH_ADD(hh, users->by_uid, uid, sizeof(uid), user);
    }
    return user;
}

static void set_name(void *context, uint32_t uid, const char *name)
{
    struct user *user = user_of(context, uid);

    free(user->name);
    user->name = mem_strdup(name);
}

void owners_init(struct daemon *daemon)
{
    const struct passwd *self = daemon->is_root ? NULL : getpwuid(geteuid());
    char *uid = mem_printf("%u", (unsigned)geteuid());

    daemon->users = mem_zalloc(sizeof(*daemon->users));
    set_name(daemon->users, OWNER_ADMIN, daemon->is_root ? "root" : self ? self->pw_name : uid);
    free(uid);
}

static void question_free(struct users *users, struct question *question)
{
    list_remove(&users->questions, &question->link);
    free(question->def);
    free(question);
}

static void user_free(struct user *user)
{
    free(user->name);
    free(user);
}

void owners_destroy(struct daemon *daemon)
{
    struct users *users = daemon->users;

    LIST_EACH (question, &users->questions, struct question, link)
        question_free(users, question);
    HASH_RELEASE_ALL(users->by_uid, user_free);
    free(users);
}

void owners_load(struct daemon *daemon)
{
    state_each_owner(daemon->store, set_name, daemon->users);
}

void owners_save_all(struct daemon *daemon)
{
    for (struct user *user = daemon->users->by_uid; user; user = user->hh.next) {
        if (user->uid != OWNER_ADMIN)
            state_put_owner(daemon->store, user->uid, user->name);
    }
}

uint32_t owners_owner_of(const struct daemon *daemon, uid_t uid)
{
    return !daemon->is_root && uid == geteuid() ? OWNER_ADMIN : uid;
}

const char *owners_name(struct daemon *daemon, uint32_t owner)
{
    return user_of(daemon->users, owner)->name;
}

struct usage *owners_usage(struct daemon *daemon, uint32_t owner)
{
    return &user_of(daemon->users, owner)->usage;
}

bool owners_has_account(struct daemon *daemon, uint32_t owner)
{
    return user_of(daemon->users, owner)->has_account;
}

static void learn(struct daemon *daemon, uint32_t uid, const char *name)
{
    if (uid == OWNER_ADMIN || strcmp(owners_name(daemon, uid), name) == 0)
        return;
    set_name(daemon->users, uid, name);
    state_put_owner(daemon->store, uid, name);
}

void owners_suggest(struct daemon *daemon, uint32_t owner, const char *name)
{
    /* It comes from the name of a file, which may be somebody else's. */
    if (owners_has_account(daemon, owner))
        return;
    for (const struct user *user = daemon->users->by_uid; user; user = user->hh.next) {
        if (strcmp(user->name, name) == 0)
            return;
    }
    learn(daemon, owner, name);
}

static void on_answer(struct daemon *daemon, void *context, const struct run_status *progress)
{
    struct question *question = context;
    char *name;

    question->uid = (uint32_t)strtoul(progress->message, &name, 10);
    question->found = progress->phase == PHASE_ENDED && progress->ending == ENDING_EXITED &&
                      progress->exit_code == 0 && *name == ' ';
    question->expires.ms =
        aeMonoNow(daemon->loop).ms + (question->found ? FRESH_MS : FRESH_IF_UNKNOWN_MS);
    if (question->found) {
        learn(daemon, question->uid, name + 1);
        user_of(daemon->users, question->uid)->has_account = true;
    }
    launcher_free(question->process, false);
    question->process = NULL;
    server_wake(daemon);
}

static enum lookup ask(struct daemon *daemon, const char *user, uint32_t *uid)
{
    struct users *users = daemon->users;
    struct draft draft = {0};

    LIST_EACH (question, &users->questions, struct question, link) {
        if (!question->process && question->expires.ms < aeMonoNow(daemon->loop).ms) {
            question_free(users, question);
        } else if (strcmp(def_get(question->def, FIELD_USER), user) == 0) {
            *uid = question->uid;
            return question->process ? LOOKUP_PENDING
                   : question->found ? LOOKUP_DONE
                                     : LOOKUP_UNKNOWN;
        }
    }
    struct question *question = mem_zalloc(sizeof(*question));
    draft_put(&draft, FIELD_USER, user);
    const char *def = draft_def(&draft);
    question->def = mem_copy(def, def_size(def));
    draft_destroy(&draft);
    question->process = launcher_run(
        daemon, &(struct run_request){.task = TASK_LOOKUP, .name = "lookup", .def = question->def},
        on_answer, question);
    list_append(&users->questions, &question->link);
    return LOOKUP_PENDING;
}

enum lookup owners_refresh(struct daemon *daemon, uint32_t owner)
{
    char digits[16];
    uint32_t uid;

    if (owner == OWNER_ADMIN || daemon->options.inspect)
        return LOOKUP_DONE;
    snprintf(digits, sizeof(digits), "%" PRIu32, owner);
    enum lookup lookup = ask(daemon, digits, &uid);
    if (lookup == LOOKUP_UNKNOWN)
        user_of(daemon->users, owner)->has_account = false;
    return lookup == LOOKUP_PENDING ? LOOKUP_PENDING : LOOKUP_DONE;
}

enum lookup owners_find(struct daemon *daemon, const char *name, uint32_t *owner)
{
    struct error ignored;
    int64_t uid;

    *owner = OWNER_ADMIN;
    if (strcmp(name, owners_name(daemon, OWNER_ADMIN)) == 0)
        return LOOKUP_DONE;
    if (number_parse(name, 0, UINT32_MAX - 1, &uid, &ignored)) {
        *owner = owners_owner_of(daemon, (uid_t)uid);
        return daemon->is_root || *owner == OWNER_ADMIN ? owners_refresh(daemon, *owner)
                                                        : LOOKUP_UNKNOWN;
    }
    if (!daemon->is_root || !field_parse(FIELD_USER, name, &uid, &ignored) || !*name)
        return LOOKUP_UNKNOWN;
    enum lookup lookup = daemon->options.inspect ? LOOKUP_UNKNOWN : ask(daemon, name, owner);
    /* The jobs of a user who has been removed still answer to the name. */
    for (struct user *user = daemon->users->by_uid; user && lookup == LOOKUP_UNKNOWN;
         user = user->hh.next) {
        *owner = user->uid;
        lookup = strcmp(user->name, name) == 0 ? LOOKUP_DONE : LOOKUP_UNKNOWN;
    }
    return lookup;
}

void owners_reference(struct daemon *daemon, uint32_t viewer, uint32_t owner, const char *name,
                      struct reference *reference)
{
    if (viewer == owner)
        *(char *)mempcpy(reference->text, name, strnlen(name, JOB_NAME_MAX)) = '\0';
    else
        snprintf(reference->text, sizeof(reference->text), "%.256s/%s", owners_name(daemon, owner),
                 name);
}
