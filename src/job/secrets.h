/* secrets.h - the values of a job's env_file that its supervisor masks in the output.
 *
 * Only the job's process, which has the user's rights, may open the file. It lists the secrets in
 * memory that it shares with the supervisor until exec. All output comes after exec, so the list is
 * complete when the supervisor first needs it. */
#pragma once

#include "base/mask.h"
#include "job/dotenv.h"

/* The pairs take no more room than their file and a NUL. The rest is for other forms of them. */
#define SECRETS_ROOM ((size_t)(DOTENV_MAX_SIZE + 64 * KIB))

/* Zeroed, it is empty. */
struct secret_list {
    size_t size;
    char pairs[SECRETS_ROOM];
};

/* `pairs` are the file's NAME=VALUE strings. */
void secrets_list(struct secret_list *secrets, const char *const *pairs, size_t count);

/* NULL if nothing is to be masked. */
struct mask *secrets_mask(const struct secret_list *secrets);
