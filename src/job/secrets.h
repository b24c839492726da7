/* secrets.h - the values of a job's env_file that its supervisor masks in the output.
 *
 * Only the job's process, which has the user's rights, may open the file. It lists the secrets in
 * memory that it shares with the supervisor until exec. All output comes after exec, so the list is
 * complete when the supervisor first needs it. */
#pragma once

#include "base/mask.h"
#include "job/dotenv.h"

/* The pairs take no more room than their file and a NUL. The rest is for other forms of them. */
#define SECRETS_ROOM(file_limit) ((size_t)(file_limit) + (size_t)(64 * KIB))

/* Zeroed, it is empty. */
struct secret_list {
    size_t size, room;
    char pairs[SECRETS_ROOM(DOTENV_MAX_SIZE)];
};

/* `pairs` are the file's NAME=VALUE strings. `file_limit` is the size that the file may have, at
 * most DOTENV_MAX_SIZE. It bounds the list, and so the memory of the mask. */
void secrets_list(struct secret_list *secrets, size_t file_limit, const char *const *pairs,
                  size_t count);

/* NULL if nothing is to be masked. */
struct mask *secrets_mask(const struct secret_list *secrets, size_t file_limit);
