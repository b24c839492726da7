/* permission.h - who may have jobs at all, by the account and by cron's and at's lists. */
#pragma once

#include "daemon/common/owners.h"
#include "engine/admission/batch.h"

/* May this user have jobs like this one? A NULL `def` stands for a recurring job. */
bool permission_check(struct owners *owners, uint32_t caller, const char *def,
                      struct refusal *refusal);

/* Is the account that has this uid now the one that owns what is stored under it? */
bool permission_check_identity(struct owners *owners, uint32_t caller, struct refusal *refusal);
