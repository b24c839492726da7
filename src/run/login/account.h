/* account.h - whom a run runs as. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct account {
    uid_t uid;
    gid_t gid;
    char *name, *home;
    bool foreign; /* not the daemon's own user */
};

/* Find a user by name or else by number. NULL is the daemon's own user, who is the only one that
 * needs no passwd entry. */
bool account_find(const char *user, struct account *account, struct error *err);

/* The account for a job of `owner` with the key `user`, which may be NULL; fails unless it is one
 * that the owner may use and the daemon can become. Unless `owner_name` is NULL or empty, the
 * account with the owner's uid must have that name. */
bool account_for_job(uint32_t owner, const char *owner_name, const char *user,
                     struct account *account, struct error *err);

/* `groups` has up to 64 names or gids, each followed by a newline. Gives a bit for each that the
 * account is in. */
uint64_t account_test_groups(const struct account *account, const char *groups);

bool account_join_groups(const struct account *account, struct error *err);

/* Take the account's gid and uid for good. The user cannot inspect the process before its exec. */
bool account_become(const struct account *account, struct error *err);
